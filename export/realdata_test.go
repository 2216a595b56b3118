package export_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/export"
	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/train/dataset"
)

var realData = flag.Bool("real-data", false, "train, export and predict on real data, which takes minutes")

func output(t *testing.T, command ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s", command, err, &stderr)
	}
	return stdout
}

// predictions runs a predict command, and returns the share of rows flagged too.
func predictions(t *testing.T, command ...string) (values []float32, flagged float64) {
	t.Helper()
	for line := range bytes.Lines(output(t, append(command, "--format", "jsonl")...)) {
		var record struct {
			Prediction float32
			Status     string
		}
		must(0, json.Unmarshal(line, &record))
		if values = append(values, record.Prediction); record.Status != "ok" {
			flagged++
		}
	}
	return values, flagged / float64(len(values))
}

// realCase is one data set, and what must hold on its first test file.
type realCase struct {
	flags, train, test  []string
	maxRMSE, minFlagged float64
}

func TestRealData(t *testing.T) {
	if !*realData {
		t.Skip("run make test-real-data")
	}
	qemu, dir := testenv.Program(t, "qemu-aarch64"), t.TempDir()
	native, arm64 := filepath.Join(dir, "holdfast"), filepath.Join(dir, "holdfast-arm64")
	output(t, "go", "build", "-o", native, "../cmd/holdfast")
	output(t, "env", "GOARCH=arm64", "go", "build", "-o", arm64, "../cmd/holdfast")
	files := func(pattern ...string) []string { return must(filepath.Glob(testenv.Data(t, pattern...))) }

	for name, c := range map[string]realCase{
		"turbine": {
			flags: []string{"--target", "NOX", "--ignore", "CO", "--net", "mlp"},
			train: files("sensors", "gas_turbine", "*201[123]*"), test: files("sensors", "gas_turbine", "*201[45]*"),
			maxRMSE: math.Inf(1), minFlagged: 0.5,
		},
		"uniaxial": {
			flags: []string{"--net", "lenet"},
			train: files("mechanics", "uniaxial-thi*.npz"), test: files("mechanics", "uniaxial-test.npz"),
			maxRMSE: 3.5,
		},
	} {
		for _, method := range [][]string{{"erm"}, {"irm", "--penalty", "1"}, {"rex", "--penalty", "1"}, {"iga", "--penalty", "0.1"}} {
			t.Run(name+"/"+method[0], func(t *testing.T) {
				run := t.TempDir()
				output(t, slices.Concat([]string{native, "train", "--out", run}, c.train, c.flags, []string{"--method"}, method)...)
				printed := output(t, native, "export", run)
				if t.Logf("\n%s", printed); !bytes.Contains(printed, []byte("onnx-go gives the same answers")) {
					t.Error("onnx-go does not agree")
				}
				c.check(t, run, native, []string{qemu, "-cpu", "cortex-a72", arm64})
			})
		}
	}
}

func (c realCase) check(t *testing.T, run, native string, emulated []string) {
	schema := must(must(runtime.Open(filepath.Join(run, export.FloatFile))).Manifest()).Schema
	environments := must(dataset.LoadAs(schema, slices.Concat(c.test, c.train), dataset.Options{})).Environments
	for _, env := range environments {
		rmse := func(file string) float64 {
			return rms(answers(must(os.ReadFile(filepath.Join(run, file))), env.X), env.Y)
		}
		float, rounded := rmse(export.FloatFile), rmse(export.Int8File)
		if t.Logf("%s: RMSE %.4g, int8 %+.2f%%", env.Name, float, 100*(rounded/float-1)); math.Abs(rounded/float-1) > 0.02 {
			t.Error("int8 changes the RMSE by more than 2%")
		}
	}
	test := environments[0]
	for file, allowed := range sameAnswers {
		model := filepath.Join(run, file)
		var onnxRuntime reference
		theirs := onnxRuntime.add(model, test.X)
		onnxRuntime.run(t)
		ours, flagged := predictions(t, native, "predict", model, c.test[0])
		onARM, _ := predictions(t, slices.Concat(emulated, []string{"predict", model, c.test[0]})...)
		fromReference, fromARM := rms(ours, must(array.Load(theirs, "x")).Data)/deviation(test.Y), rms(ours, onARM)/deviation(test.Y)
		t.Logf("%s: RMSE %.4g, %.0f%% flagged; ONNX Runtime differs by %.1e, arm64 by %.1e", file, rms(ours, test.Y), 100*flagged, fromReference, fromARM)
		if !(fromReference < allowed && fromARM < allowed) || rms(ours, test.Y) > c.maxRMSE || flagged < c.minFlagged {
			t.Errorf("want differences under %g, an RMSE of at most %g, and %g of the rows flagged", allowed, c.maxRMSE, c.minFlagged)
		}
	}
}
