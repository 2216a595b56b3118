// Package ort runs ONNX Runtime at its fastest from Go: one thread, all
// optimisations, and tensors bound once.
package ort

import (
	"errors"
	"os"

	binding "github.com/yalue/onnxruntime_go"
)

// Start loads the shared library.
func Start(library string) error {
	binding.SetSharedLibraryPath(library)
	return errors.Join(os.Setenv("ORT_DISABLE_TELEMETRY", "1"), binding.InitializeEnvironment())
}

// Tensor is a named input or output and its memory.
type Tensor struct {
	Name  string
	Shape []int64
	Data  []float32
}

// Bind returns a session that reads and writes the given tensors.
func Bind(path string, input, output Tensor) (*binding.AdvancedSession, error) {
	options, err := binding.NewSessionOptions()
	if err != nil {
		return nil, err
	}
	in, inErr := binding.NewTensor(input.Shape, input.Data)
	out, outErr := binding.NewTensor(output.Shape, output.Data)
	if err := errors.Join(inErr, outErr, options.SetIntraOpNumThreads(1), options.SetInterOpNumThreads(1)); err != nil {
		return nil, err
	}
	return binding.NewAdvancedSession(path, []string{input.Name}, []string{output.Name}, []binding.Value{in}, []binding.Value{out}, options)
}
