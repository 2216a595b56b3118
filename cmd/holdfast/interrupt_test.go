//go:build unix

package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAnInterruptEndsAWaitForInput(t *testing.T) {
	for _, args := range [][]string{{"eval", "polarity-daily", "-"}, {"predict", "polarity-daily"}, {"train", "-", "--out", filepath.Join(t.TempDir(), "run")}} {
		cmd := exec.Command("holdfast", args...)
		var stderr bytes.Buffer
		cmd.Stderr = &stderr
		input, err := cmd.StdinPipe()
		if err != nil {
			t.Fatal(err)
		}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		watchdog := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
		// This is more than a pipe holds, so it returns only once the command reads.
		_, _ = io.WriteString(input, strings.Repeat(" ", 1<<18))
		_ = cmd.Process.Signal(os.Interrupt)
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || stderr.String() != "holdfast: interrupted\n" {
			t.Errorf("%s: %v, with the message %q", args[0], err, stderr.String())
		}
		watchdog.Stop()
	}
}
