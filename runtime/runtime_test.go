package runtime_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/internal/kernel"
	"github.com/holdfast/holdfast/internal/onnx"
	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/train/network"
)

func must[T *runtime.Model | *array.Array | *onnx.Model | *network.Network](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func run(t *testing.T, model *runtime.Model, src []float32) []float32 {
	t.Helper()
	dst := make([]float32, len(src)/model.InputSize()*model.OutputSize())
	if err := model.NewSession().Run(dst, src); err != nil {
		t.Error(err)
	}
	return dst
}

// outputStep is the spacing of a QDQ model's answers.
func outputStep(file *onnx.Model) float64 {
	for _, n := range slices.Backward(file.Graph.Nodes) {
		if n.Op == "DequantizeLinear" {
			return float64(file.Graph.Initializer(n.Inputs[1]).Floats()[0])
		}
	}
	return 0
}

func TestAnswersMatchONNXRuntime(t *testing.T) {
	rows := 256
	if testing.Short() {
		rows = 13
	}
	for _, name := range []string{"tiny", "mlp", "lenet", "lstm", "tiny_int8", "mlp_int8", "lenet_int8", "lstm_int8"} {
		path := testenv.Data(t, "onnx", name+".onnx")
		x := must(array.Load(testenv.Data(t, "onnx", strings.TrimSuffix(name, "_int8")+"_x.npy"), "x"))
		want := must(array.Load(testenv.Data(t, "onnx", name+"_y.npy"), "x")).Data
		tolerance := 1e-5 + 2*outputStep(must(onnx.ReadFile(path)))
		for _, set := range kernel.Sets() {
			t.Setenv("HOLDFAST_KERNELS", set.Name)
			model := must(runtime.Open(path))
			got := run(t, model, x.Data[:rows*model.InputSize()])
			for i := range got {
				if !(math.Abs(float64(got[i]-want[i])) <= tolerance) {
					t.Fatalf("%s on %s: value %d is %g, want %g", name, model.Kernels(), i, got[i], want[i])
				}
			}
			if alone := run(t, model, x.Row(0)); !slices.Equal(alone, got[:len(alone)]) {
				t.Errorf("%s on %s: a row gives %v alone and %v in a batch", name, model.Kernels(), alone, got[:len(alone)])
			}
			if testing.Short() {
				break
			}
		}
	}
}

func smallNetwork() *network.Network {
	b := network.New(1)
	hidden := b.Relu(b.Dense("hidden", b.Input("x", 5), 80))
	b.Output("y", b.Dense("out", b.Relu(b.Dense("more", hidden, 70)), 2))
	b.Output("hidden", hidden)
	return must(b.Build())
}

func randomRows(n int) []float32 {
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float32, 5*n)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return values
}

func TestAnyBatchOnAnyGoroutineGivesTheSameBits(t *testing.T) {
	model, src := must(runtime.Load(smallNetwork().Encode())), randomRows(150)
	var want []float32
	for row := range slices.Chunk(src, 5) {
		want = append(want, run(t, model, row)...)
	}
	var group sync.WaitGroup
	for _, rows := range []int{0, 2, 11, 12, 16, 47, 48, 64, 65, 150} {
		group.Go(func() {
			if got := run(t, model, src[:5*rows]); !slices.Equal(got, want[:2*rows]) {
				t.Errorf("a batch of %d gives other answers", rows)
			}
		})
	}
	group.Wait()
}

func TestNaNStaysInItsRow(t *testing.T) {
	model, src := must(runtime.Load(smallNetwork().Encode())), randomRows(65)
	src[5*3], src[5*64] = float32(math.NaN()), float32(math.NaN())
	for i, y := range run(t, model, src) {
		if row := i / 2; math.IsNaN(float64(y)) != (row == 3 || row == 64) {
			t.Errorf("row %d gives %g", row, y)
		}
	}
}

func TestRunDoesNotAllocate(t *testing.T) {
	session := must(runtime.Load(smallNetwork().Encode())).NewSession()
	for _, rows := range []int{1, 13, 64, 121} {
		dst, src := make([]float32, 2*rows), randomRows(rows)
		if n := testing.AllocsPerRun(5, func() { _ = session.Run(dst, src) }); n != 0 {
			t.Errorf("%d rows: %g allocations", rows, n)
		}
	}
}

func TestWrongSizesAreErrors(t *testing.T) {
	session := must(runtime.Load(smallNetwork().Encode())).NewSession()
	for want, err := range map[string]error{
		"whole number of rows": session.Run(make([]float32, 4), make([]float32, 7)),
		"destination holds 3":  session.Run(make([]float32, 3), make([]float32, 10)),
		"3 outputs":            session.RunAll(make([][]float32, 3), nil),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestEveryTruncationIsAnError(t *testing.T) {
	file := smallNetwork().Encode()
	for n := 0; n < len(file); n += 1 + n/50 {
		if _, err := runtime.Load(file[:n]); err == nil {
			t.Errorf("%d of %d bytes load", n, len(file))
		}
	}
}

func TestAManifestMustFitItsNetwork(t *testing.T) {
	for text, want := range map[string]string{
		`{"format":99}`:                           "upgrade",
		`{"format":1,"grid":[4]}`:                 "input of shape",
		`{"format":1,"grid":[5],"targets":["a"]}`: "1 targets",
		`{"format":1,"grid":[5],"classes":["a"]}`: "1 classes",
		`{"format":1,"grid":[5],"self_test":{"input":[0,0,0,0,0],"output":[9,9]}}`: "gave 9 at export",
	} {
		file, _ := onnx.Decode(smallNetwork().Encode())
		file.Set(schema.Key, text)
		model, err := runtime.Load(onnx.Encode(file))
		if err == nil {
			err = model.SelfTest()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, err, want)
		}
	}
}

// The files are skl2onnx 1.20's exports of an MLPRegressor, alone and behind a
// StandardScaler. The answers are scikit-learn's.
func TestScikitLearnExportRuns(t *testing.T) {
	got := run(t, must(runtime.Open("testdata/skl2onnx-mlp.onnx")), []float32{1, 2, -1, 0.5})
	for i, want := range []float64{-1.9452546, -1.492754} {
		if !(math.Abs(float64(got[i])-want) < 1e-5) {
			t.Errorf("row %d: got %v, want %v", i, got[i], want)
		}
	}
}
