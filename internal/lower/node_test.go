package lower_test

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/onnx"
	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/runtime"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// run loads a model as the runtime does, and returns every output for some rows.
// Passing through Encode gives the writer the same tests.
func run(t *testing.T, m *onnx.Model, rows int, input []float32) (*runtime.Model, [][]float32) {
	t.Helper()
	model, err := runtime.Load(onnx.Encode(m))
	if err != nil {
		t.Fatal(err)
	}
	outputs := outputsFor(model, rows)
	if err := model.NewSession().RunAll(outputs, input); err != nil {
		t.Fatal(err)
	}
	return model, outputs
}

func outputsFor(model *runtime.Model, rows int) (outputs [][]float32) {
	for _, output := range model.Outputs() {
		outputs = append(outputs, make([]float32, rows*output.Size))
	}
	return outputs
}

func checkClose(t *testing.T, got, want []float32, absolute, relative float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d values, want %d", len(got), len(want))
	}
	for i := range got {
		g, w := float64(got[i]), float64(want[i])
		if g != w && !(math.IsNaN(g) && math.IsNaN(w)) && !(math.Abs(g-w) <= absolute+relative*math.Abs(w)) {
			t.Fatalf("value %d is %v, want %v", i, g, w)
		}
	}
}

// nodeTests returns the files of ONNX's own operator tests, by path.
func nodeTests(tb testing.TB) map[string][]byte {
	file := must(os.Open(testenv.Data(tb, "onnx", "node-tests.tar.gz")))
	defer file.Close()
	archive, files := tar.NewReader(must(gzip.NewReader(file))), map[string][]byte{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		files[must(header, err).Name] = must(io.ReadAll(archive))
	}
}

// frozen returns a test's model with all inputs but the first as constants,
// and the tensor for that first one.
func frozen(files map[string][]byte, dir string) (*onnx.Model, onnx.Tensor) {
	m := must(onnx.Decode(files[dir+"/model.onnx"]))
	var inputs []onnx.Tensor
	for i, info := range m.Graph.Inputs {
		tensor := must(onnx.DecodeTensor(files[fmt.Sprintf("%s/test_data_set_0/input_%d.pb", dir, i)]))
		tensor.Name = info.Name
		inputs = append(inputs, tensor)
	}
	m.Graph.Inputs, m.Graph.Initializers = m.Graph.Inputs[:1], append(m.Graph.Initializers, inputs[1:]...)
	return m, inputs[0]
}

func TestONNXNodeTests(t *testing.T) {
	files, count := nodeTests(t), 0
	for name := range files {
		dir, found := strings.CutSuffix(name, "/model.onnx")
		if !found {
			continue
		}
		count++
		t.Run(path.Base(dir), func(t *testing.T) {
			m, input := frozen(files, dir)
			if input.Len() == 0 || path.Base(dir) == "test_slice_start_out_of_bounds" {
				if _, err := runtime.Load(onnx.Encode(m)); err == nil || !strings.Contains(err.Error(), m.Graph.Nodes[0].String()) {
					t.Errorf("an empty tensor must be refused by operator, and got %v", err)
				}
				return
			}
			// One row and a batch take different paths through the engine.
			for _, rows := range []int{1, 70} {
				model, outputs := run(t, m, rows, slices.Repeat(input.Floats(), rows))
				for i, got := range outputs {
					want := must(onnx.DecodeTensor(files[fmt.Sprintf("%s/test_data_set_0/output_%d.pb", dir, i)]))
					if shape := model.Outputs()[i].Shape; !slices.Equal(shape, want.Dims) {
						t.Fatalf("output %d has shape %v, want %v", i, shape, want.Dims)
					}
					checkClose(t, got, slices.Repeat(want.Floats(), rows), 1e-6, 1e-3)
				}
			}
		})
	}
	if count != 235 {
		t.Errorf("found %d cases, want 235", count)
	}
}
