// Package testenv finds what tests need from outside the repository. A test
// skips, saying why, when that is absent; under HOLDFAST_STRICT it fails.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Data returns the path of a file in the public data folder.
func Data(tb testing.TB, path ...string) string {
	tb.Helper()
	return filepath.Join(variable(tb, "HOLDFAST_DATA", "the public data folder"), filepath.Join(path...))
}

// Python returns a command that runs a Python with the reference
// implementations: PyTorch, ONNX and ONNX Runtime.
func Python(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	python := variable(tb, "HOLDFAST_PYTHON", "a Python with torch, onnx and onnxruntime")
	cmd := exec.CommandContext(tb.Context(), python, args...)
	cmd.Env = append(os.Environ(), "ORT_DISABLE_TELEMETRY=1", "OMP_NUM_THREADS=1")
	return cmd
}

// Program returns the path of an installed program.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		absent(tb, name+" is not installed")
	}
	return path
}

func variable(tb testing.TB, name, meaning string) string {
	tb.Helper()
	value := os.Getenv(name)
	if value == "" {
		absent(tb, "set "+name+" to "+meaning)
	}
	return value
}

func absent(tb testing.TB, why string) {
	tb.Helper()
	if os.Getenv("HOLDFAST_STRICT") != "" {
		tb.Fatal(why)
	}
	tb.Skip(why)
}
