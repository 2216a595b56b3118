package stream_test

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/export/calibrate"
	"github.com/holdfast/holdfast/internal/onnx"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// linear returns a model with an output for each matrix, of inputs × outputs weights.
func linear(tb testing.TB, m *schema.Manifest, shape []int, matrices ...[]float32) *runtime.Model {
	tb.Helper()
	size, dims := 1, []onnx.Dim{{Size: onnx.Free, Name: "N"}}
	for _, n := range shape {
		size, dims = size*n, append(dims, onnx.Dim{Size: n})
	}
	g := onnx.Graph{
		Inputs: []onnx.ValueInfo{{Name: "x", Type: onnx.Float, Shape: dims}},
		Nodes:  []onnx.Node{{Op: "Flatten", Inputs: []string{"x"}, Outputs: []string{"flat"}}},
	}
	for i, weights := range matrices {
		name, width := string(rune('a'+i)), len(weights)/size
		g.Initializers = append(g.Initializers, onnx.FloatTensor("w"+name, []int{size, width}, weights))
		g.Nodes = append(g.Nodes, onnx.Node{Op: "MatMul", Inputs: []string{"flat", "w" + name}, Outputs: []string{name}})
		g.Outputs = append(g.Outputs, onnx.ValueInfo{Name: name, Type: onnx.Float, Shape: []onnx.Dim{dims[0], {Size: width}}})
	}
	file := &onnx.Model{IRVersion: 8, Opset: 17, Graph: g}
	if m != nil {
		m.Format, m.Task = schema.Format, m.Task+"test"
		text, err := json.Marshal(m)
		check(tb, err)
		file.Set(schema.Key, string(text))
	}
	model, err := runtime.Load(onnx.Encode(file))
	check(tb, err)
	return model
}

func features(names ...string) (list []schema.Feature) {
	for _, name := range names {
		list = append(list, schema.Feature{Name: name})
	}
	return list
}

// echo returns a model of one column, n, that predicts its own window.
func echo(tb testing.TB, reads schema.Schema) *runtime.Model {
	reads.Features = features("n")
	identity := make([]float32, reads.Window*reads.Window)
	for i := range reads.Window {
		identity[i*reads.Window+i] = 1
	}
	return linear(tb, &schema.Manifest{Schema: reads}, reads.InputShape(), identity)
}

// plant returns a monitored model of y = a + 2b, calibrated on standard normal
// readings and on labels with a noise of 0.1.
func plant(tb testing.TB, seed uint64, window int) *runtime.Model {
	r := rand.New(rand.NewPCG(seed, 0))
	var env calibrate.Environment
	for range 3000 {
		a, b := float32(r.NormFloat64()), float32(r.NormFloat64())
		env.Readings, env.Predictions = append(env.Readings, a, b), append(env.Predictions, a+2*b)
		env.Labels = append(env.Labels, a+2*b+0.1*float32(r.NormFloat64()))
	}
	calibration, err := calibrate.Fit(calibrate.Data{Reading: 2, Window: window, Targets: 1, Environments: []calibrate.Environment{env}}, 0)
	check(tb, err)
	m := &schema.Manifest{Schema: schema.Schema{Features: features("a", "b"), Targets: []string{"y"}, Window: window}}
	m.Monitor, err = json.Marshal(calibration)
	check(tb, err)
	return linear(tb, m, m.InputShape(), append(make([]float32, 2*max(0, window-1)), 1, 2))
}

func start(tb testing.TB, model *runtime.Model, options stream.Options) *stream.Stream {
	tb.Helper()
	s, err := stream.New(model, options)
	check(tb, err)
	return s
}

func write(tb testing.TB, text string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "readings.csv")
	check(tb, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// replay returns a file's records, as lines.
func replay(tb testing.TB, s *stream.Stream, file stream.File, format stream.Format) ([]string, error) {
	source, err := s.Open(file)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	encoder := s.NewEncoder(format)
	encoder.Dated, encoder.Grouped = source.Dated, source.Grouped
	text := encoder.AppendHeader(nil)
	err = s.Replay(tb.Context(), source, func(r *stream.Record) error {
		text = encoder.Append(text, r)
		return nil
	}, nil)
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n"), err
}

// push returns the readings' records as JSON, flushing after every few.
func push(tb testing.TB, s *stream.Stream, readings []stream.Reading, flushEvery int) (lines []string) {
	tb.Helper()
	encoder := s.NewEncoder(stream.JSONLines)
	var emit stream.Emit = func(r *stream.Record) error {
		lines = append(lines, string(encoder.Append(nil, r)))
		return nil
	}
	for batch := range slices.Chunk(readings, flushEvery) {
		for i := range batch {
			check(tb, s.Push(&batch[i], emit))
		}
		check(tb, s.Flush(emit))
	}
	return lines
}

func wantLines(tb testing.TB, got []string, want ...string) {
	tb.Helper()
	if len(got) != len(want) {
		tb.Fatalf("got %d lines, want %d:\n%s", len(got), len(want), strings.Join(got, "\n"))
	}
	for i := range got {
		if got[i] != want[i] {
			tb.Fatalf("line %d:\n got %s\nwant %s", i, got[i], want[i])
		}
	}
}
