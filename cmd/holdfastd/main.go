// Holdfastd is the device agent: live sensors in, judged predictions out.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/holdfast/holdfast/firmware/agent"
	"github.com/holdfast/holdfast/internal/version"
)

const usage = `holdfastd runs Holdfast models on live sensors, and says when not to trust them.

Usage:
  holdfastd --config FILE           run until stopped
  holdfastd --config FILE --check   check the settings, and print one reading from each source
  holdfastd --config FILE --safe    put the GPIO lines at their safe levels, as after a crash
  holdfastd --version

Options:
  --config FILE   the settings, in TOML (default /etc/holdfast/holdfast.toml)
  --wait TIME     how long --check waits for a reading (default 5s)

The smallest settings:
  model = "model.int8.onnx"
  state = "state"

  [[source]]
  url = "stdin:"
`

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "holdfastd:", err)
		os.Exit(1)
	}
}

func run() error {
	flags := flag.NewFlagSet("holdfastd", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	file := flags.String("config", "/etc/holdfast/holdfast.toml", "")
	check := flags.Bool("check", false, "")
	safe := flags.Bool("safe", false, "")
	wait := flags.Duration("wait", 5*time.Second, "")
	showVersion := flags.Bool("version", false, "")
	switch err := flags.Parse(os.Args[1:]); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
		return nil
	case err != nil:
		return fmt.Errorf("%w: see holdfastd --help", err)
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected %q: name the settings with --config FILE", flags.Arg(0))
	case *showVersion:
		fmt.Println("holdfastd version", version.String())
		return nil
	case *safe:
		return agent.MakeSafe(*file)
	}
	// The heap is small and so cheap to collect, and a Pi Zero has little to spare.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	options := agent.Options{Stdin: os.Stdin, Stdout: os.Stdout, Log: slog.Default()}
	if *check {
		return agent.Check(ctx, *file, options, *wait)
	}
	return agent.Run(ctx, *file, options)
}
