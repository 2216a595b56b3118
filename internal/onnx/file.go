package onnx

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strconv"
)

// ReadFile reads a model, and any weights that it keeps in other files. Those
// must lie within the model's folder.
func ReadFile(path string) (*Model, error) {
	data, err := readLimited(path)
	if err != nil {
		return nil, err
	}
	m, err := decode(data)
	if err == nil {
		err = m.readExternal(filepath.Dir(path), MaxFileSize-len(data))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

func readLimited(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file: name an .onnx model", path)
	case info.Size() > MaxFileSize:
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	}
	return os.ReadFile(path)
}

// Tensors yields every stored tensor, those in attributes too.
func (m *Model) Tensors() iter.Seq[*Tensor] {
	return func(yield func(*Tensor) bool) {
		for i := range m.Graph.Initializers {
			if !yield(&m.Graph.Initializers[i]) {
				return
			}
		}
		for _, n := range m.Graph.Nodes {
			for _, a := range n.Attributes {
				if a.Tensor != nil && !yield(a.Tensor) {
					return
				}
			}
		}
	}
}

func (m *Model) readExternal(dir string, room int) error {
	for t := range m.Tensors() {
		if t.external == nil {
			continue
		}
		if room -= t.Len() * t.Type.Size(); room < 0 {
			return errTooLarge
		}
		where := map[string]string{"offset": "0"}
		for _, e := range t.external {
			where[e.Key] = e.Value
		}
		if err := t.readFrom(dir, where); err != nil {
			return fmt.Errorf("the weights of %q must be in %q, within the model's folder: %w", t.Name, where["location"], err)
		}
		t.external = nil
	}
	return nil
}

func (t *Tensor) readFrom(dir string, where map[string]string) error {
	size := t.Len() * t.Type.Size()
	offset, err := strconv.ParseInt(where["offset"], 10, 64)
	if err != nil {
		return err
	}
	if length, given := where["length"]; given && t.Type.Size() > 0 && length != strconv.Itoa(size) {
		return fmt.Errorf("their length is given as %s bytes, and their shape needs %d", length, size)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	// Stat comes first because opening a pipe would wait for ever.
	info, err := root.Stat(where["location"])
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || offset < 0 || offset > info.Size()-int64(size) {
		return errors.New("that file is too short")
	}
	file, err := root.Open(where["location"])
	if err != nil {
		return err
	}
	defer file.Close()
	t.Data = make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, offset, int64(size)), t.Data)
	return err
}
