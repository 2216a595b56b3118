package export_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/export"
	"github.com/holdfast/holdfast/export/quantize"
	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/internal/onnx"
	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
	"github.com/holdfast/holdfast/train/network"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func answers(file []byte, x []float32) []float32 {
	model := must(runtime.Load(file))
	y := make([]float32, len(x)/model.InputSize()*model.OutputSize())
	return must(y, model.NewSession().Run(y, x))
}

func rms(a, b []float32) float64 {
	sum := 0.0
	for i := range a {
		sum += math.Pow(float64(a[i])-float64(b[i]), 2)
	}
	return math.Sqrt(sum / float64(len(a)))
}

func deviation(values []float32) float64 {
	wide := make([]float64, len(values))
	for i, v := range values {
		wide[i] = float64(v)
	}
	return stat.StdDev(wide, nil)
}

type body func(b *network.Builder, x network.Value) network.Value

func linear(b *network.Builder, x network.Value) network.Value {
	return b.Dense("last", b.Flatten(x), 1)
}

func mlp(b *network.Builder, x network.Value) network.Value {
	return linear(b, b.Relu(b.Dense("second", b.Relu(b.Dense("first", b.Flatten(x), 256)), 256)))
}

func lenet(b *network.Builder, x network.Value) network.Value {
	x = b.MaxPool(b.Relu(b.Conv("c1", b.Reshape(x, 1, 16, 16), 6, network.Window{Size: 5, Pad: 2})), network.Window{Size: 2})
	x = b.MaxPool(b.Relu(b.Conv("c2", x, 16, network.Window{Size: 5})), network.Window{Size: 2})
	return linear(b, b.Relu(b.Dense("dense", b.Flatten(x), 20)))
}

func lstm(b *network.Builder, x network.Value) network.Value { return linear(b, b.LSTM("lstm", x, 16)) }

// source is an untrained model whose labels are its own answers, plus noise
// with the given share of their deviation.
func source(build body, noise float64, grid ...int) *export.Source {
	b := network.New(1)
	x := b.Mul(b.Shift(b.Input("x", grid...), -0.5), b.Constant(slices.Repeat([]float32{1, 0.5, 2}, 9)[:grid[len(grid)-1]]))
	b.Output("y", b.Shift(b.Scale(build(b, x), 10), 50))
	s := &export.Source{Model: must(b.Build()).Encode(), Data: &dataset.Set{Schema: dataset.Schema{Grid: grid, Targets: []string{"y"}}}}
	random := rand.New(rand.NewPCG(1, 2))
	for i, name := range []string{"north", "south"} {
		env := dataset.Environment{Name: name, Rows: 200}
		for range env.Rows * s.Data.InputSize() {
			env.X = append(env.X, float32(i)/4+float32(random.NormFloat64()))
		}
		env.Y = answers(s.Model, env.X)
		spread := noise * deviation(env.Y)
		for row := range env.Y {
			env.Y[row] += float32(spread * random.NormFloat64())
		}
		s.Data.Environments = append(s.Data.Environments, env)
	}
	return s
}

// reference collects files for ONNX Runtime to answer.
type reference struct{ args []string }

// add writes some rows beside a model, and returns where the answers will be.
func (r *reference) add(model string, x []float32) string {
	var file bytes.Buffer
	must(0, array.WriteNPY(&file, &array.Array{Shape: []int{len(x)}, Data: x}))
	must(0, os.WriteFile(model+".x.npy", file.Bytes(), 0o644))
	r.args = append(r.args, model+".x.npy", model)
	return model + ".npy"
}

func (r *reference) run(t *testing.T) {
	t.Helper()
	if output, err := testenv.Python(t, append([]string{"testdata/reference.py"}, r.args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// sameAnswers is the RMS difference allowed between runtimes, as a share of the
// target's deviation.
var sameAnswers = map[string]float64{export.FloatFile: 1e-4, export.Int8File: 5e-3}

func TestOtherRuntimesAgree(t *testing.T) {
	var onnxRuntime reference
	var checks []func()
	for name, s := range map[string]*export.Source{
		"linear": source(linear, 1, 3), "mlp": source(mlp, 1, 6), "lenet": source(lenet, 1, 16, 16), "lstm": source(lstm, 1, 8, 5),
	} {
		result, dir := must(export.Export(t.Context(), s, export.Options{})), t.TempDir()
		must(0, result.Write(dir))
		if second := result.SecondReader; second.Agrees == (name == "lstm") || name == "lstm" && !strings.Contains(second.Failure, "lacks the operator") {
			t.Errorf("%s: %v", name, second)
		}
		if !slices.ContainsFunc(result.Layers, func(l quantize.Layer) bool { return l.Precision != quantize.Float }) {
			t.Errorf("%s: no layer is int8", name)
		}
		shifted := slices.Clone(s.Data.Environments[1].X)
		for i := range shifted {
			shifted[i] *= 3
		}
		for file, allowed := range sameAnswers {
			path := filepath.Join(dir, file)
			ours, theirs := answers(must(os.ReadFile(path)), shifted), onnxRuntime.add(path, shifted)
			checks = append(checks, func() {
				if difference := rms(ours, must(array.Load(theirs, "x")).Data) / deviation(ours); !(difference < allowed) {
					t.Errorf("%s, %s: ONNX Runtime differs by %g of the deviation", name, file, difference)
				}
			})
		}
	}
	onnxRuntime.run(t)
	for _, check := range checks {
		check()
	}
}

func TestTheTrainersNetworksRunInONNXGo(t *testing.T) {
	for _, grid := range [][]int{{3}, {8}, {9, 9}} {
		for _, classes := range [][]string{nil, {"low", "middle", "high"}} {
			data := source(linear, 1, grid...).Data
			if data.Classes = classes; classes != nil {
				for _, env := range data.Environments {
					for row := range env.Y {
						env.Y[row] = float32(row % 3)
					}
				}
			}
			nets := []train.Net{train.Linear(), train.MLP(3, 3), train.LeNet()}
			for _, net := range nets[:1+len(grid)] {
				run := must(train.Fit(t.Context(), data, train.Options{Net: net, Method: train.ERM, Seeds: 2, Recipe: train.Recipe{Steps: 3}}))
				if second := must(export.Export(t.Context(), export.FromRun(run), export.Options{})).SecondReader; !second.Agrees {
					t.Errorf("%s on %v with classes %v: %v", net.Name, grid, classes, second)
				}
			}
		}
	}
}

func TestInt8KeepsTheRMSEOfAnyModel(t *testing.T) {
	for _, noise := range []float64{1, 0.2, 0.02, 0} {
		result := must(export.Export(t.Context(), source(mlp, noise, 6), export.Options{}))
		for _, c := range result.Comparisons {
			if c.Float != c.Trained || math.Abs(c.Int8-c.Float) > 0.005*c.Float {
				t.Errorf("noise %v: %+v", noise, c)
			}
		}
		if integer := result.Layers[1].Precision == quantize.Int8; noise == 1 && !integer || noise == 0 && integer {
			t.Errorf("noise %v: %+v", noise, result.Layers)
		}
	}
}

func TestARowsAnswerIgnoresItsBatch(t *testing.T) {
	s := source(mlp, 1, 6)
	file, x := must(export.Export(t.Context(), s, export.Options{})).Int8, s.Data.Environments[0].X
	if alone, together := answers(file, x[:6]), answers(file, append(x[:12:12], 1e9, 0, 0, 0, 0, 0)); alone[0] != together[0] {
		t.Errorf("alone %v, in a batch %v", alone[0], together[0])
	}
}

func TestTheManifest(t *testing.T) {
	opts := export.Options{FalseAlarmEvery: 50_000, Version: 7}
	result := must(export.Export(t.Context(), source(mlp, 1, 6), opts))
	for _, file := range [][]byte{result.Float, result.Int8} {
		if s := must(export.Summarize(file)); s.Task != "y" || s.Version != 7 || s.FalseAlarmEvery != 50_000 || !s.Intervals || !s.SelfTested {
			t.Errorf("got %+v", s)
		}
	}
	if len(result.Notes) != 1 || !strings.Contains(result.Notes[0], "long enough to support") {
		t.Errorf("400 rows cannot support that budget, and the notes are %q", result.Notes)
	}
	if again := must(export.Export(t.Context(), source(mlp, 1, 6), opts)); !bytes.Equal(again.Int8, result.Int8) {
		t.Error("the same version of the same model gave other bytes")
	}
}

// The fixture was written by the first release. It must open in every later one.
func TestFormat1StillOpens(t *testing.T) {
	s := must(export.Summarize(must(os.ReadFile("testdata/format1.int8.onnx"))))
	if s.Task != "wear" || len(s.Schema.Features) != 2 || !s.Intervals || !s.SelfTested || s.Operators["MatMulInteger"] != 1 {
		t.Errorf("got %+v", s)
	}
}

func TestAFaultInONNXGoDoesNotStopTheExport(t *testing.T) {
	s := source(linear, 1, 3)
	m := must(onnx.Decode(s.Model))
	// onnx-go answers this broadcast with a nil pointer for an error.
	one := onnx.FloatTensor("", nil, []float32{1})
	m.Graph.Nodes = append(m.Graph.Nodes, onnx.Node{Op: "Constant", Outputs: []string{"c"}, Attributes: []onnx.Attribute{
		{Name: "value", Kind: onnx.KindTensor, Tensor: &one},
	}}, onnx.Node{Op: "Mul", Inputs: []string{"y", "c"}, Outputs: []string{"z"}})
	m.Graph.Outputs[0].Name = "z"
	s.Model = onnx.Encode(m)
	if second := must(export.Export(t.Context(), s, export.Options{})).SecondReader; !strings.Contains(second.Failure, "cannot broadcast") {
		t.Errorf("got %v", second)
	}
}

func TestBadSources(t *testing.T) {
	for want, spoil := range map[string]func(s *export.Source){
		"no data":                func(s *export.Source) { s.Data = nil },
		"the model takes 3":      func(s *export.Source) { s.Data.Grid = []int{4} },
		"the data has 2 targets": func(s *export.Source) { s.Data.Targets = []string{"a", "b"} },
		"whole rows":             func(s *export.Source) { s.HeldOut = [][]bool{{true}} },
		"answers NaN for row 0":  func(s *export.Source) { s.Data.Environments[0].X[0] = float32(math.NaN()) },
		"truncated":              func(s *export.Source) { s.Model = s.Model[:100] },
	} {
		s := source(linear, 1, 3)
		spoil(s)
		if _, err := export.Export(t.Context(), s, export.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := export.Export(ctx, source(linear, 1, 3), export.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v when cancelled", err)
	}
}
