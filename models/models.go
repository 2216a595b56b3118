// Package models holds the built-in models, and opens a model by name or path.
package models

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/holdfast/holdfast/runtime"
)

const extension = ".onnx"

//go:embed *.onnx
var files embed.FS

// Names lists the built-in models.
func Names() []string {
	names, _ := fs.Glob(files, "*"+extension) // the pattern is well formed
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, extension)
	}
	return names
}

// Read returns the ONNX file at a path, or else the built-in model of that name.
func Read(name string) ([]byte, error) {
	if isFile(name) {
		return os.ReadFile(name)
	}
	data, err := files.ReadFile(name + extension)
	if err != nil {
		return nil, notFound(name)
	}
	return data, nil
}

// Open loads the model at a path, or else the built-in model of that name.
func Open(name string) (*runtime.Model, error) {
	if isFile(name) {
		return runtime.Open(name)
	}
	data, err := Read(name)
	if err != nil {
		return nil, err
	}
	return runtime.Load(data)
}

// isFile is true also of a file that cannot be examined, so that opening it says why.
func isFile(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	return !info.IsDir()
}

func notFound(name string) error {
	return fmt.Errorf("%s is neither a model file nor a built-in model (%s)", name, strings.Join(Names(), ", "))
}
