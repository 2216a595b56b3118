package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/holdfast/holdfast/bench/peers/ort"
	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/internal/timing"
	"github.com/holdfast/holdfast/runtime"
)

// trees races models that LightGBM and scikit-learn have trained.
func trees(scratch string) {
	raceOnRows(scratch, cmp.Or(os.Getenv("HOLDFAST_CONVERTERS"), os.Getenv("HOLDFAST_PYTHON")), "trees", 2e-5, 1, 256)
}

// spectra races DFT and STFT. ONNX Runtime's lose digits at lengths that are no
// power of two; the runtime's own tests compare with float64.
func spectra(scratch string) {
	raceOnRows(scratch, os.Getenv("HOLDFAST_PYTHON"), "spectra", 5e-3, 1, 64)
}

// exported races whole models that holdfast train and export have made.
func exported(scratch string) {
	raceOnRows(scratch, os.Getenv("HOLDFAST_PYTHON"), "exported", 1e-3, 1, 256)
}

// raceOnRows races the models that a script writes, each on its own rows.
func raceOnRows(scratch, python, script string, tolerance float64, batches ...int) {
	check(startORT())
	folder := filepath.Join(scratch, script)
	check(os.Mkdir(folder, 0o700))
	output(exec.Command(python, script+".py", folder))
	paths, err := filepath.Glob(filepath.Join(folder, "*.onnx"))
	check(err)
	for _, batch := range batches {
		header(fmt.Sprintf("Inference at batch %d on one thread, in microseconds", batch), "Model", "Holdfast", "ONNX Runtime", "Ratio", "Ratio on one batch repeated")
		var ratios []float64
		for _, path := range paths {
			fresh, repeated := raceBatches(path, tolerance, batch)
			fmt.Printf("| %s | %.2f | %.2f | %.1f× | %.1f× |\n", strings.TrimSuffix(filepath.Base(path), ".onnx"), fresh[0]*1e6, fresh[1]*1e6, fresh[1]/fresh[0], repeated[1]/repeated[0])
			ratios = append(ratios, fresh[1]/fresh[0])
		}
		summarize("Against ONNX Runtime", ratios)
	}
}

// raceBatches checks every row's answer. It then times both runtimes on new rows
// in each call, and on the same rows, whose branches a processor can learn.
func raceBatches(path string, tolerance float64, batch int) (fresh, repeated []float64) {
	rows, err := array.Load(strings.TrimSuffix(path, ".onnx")+".npy", "x")
	check(err)
	model, err := runtime.Open(path)
	check(err)
	tensors := pairing{ours: path, theirs: path}.tensors(batch)
	theirs, err := ort.Bind(path, tensors[0], tensors[1])
	check(err)
	session, src, want := model.NewSession(), tensors[0].Data, tensors[1].Data
	got, next := make([]float32, len(want)), 0
	ours := func() error { return session.Run(got, src) }
	onNewRows := func(run func() error) func() error {
		return func() error {
			if next += copy(src, rows.Data[next:]); next+len(src) > len(rows.Data) {
				next = 0
			}
			return run()
		}
	}
	for range len(rows.Data) / len(src) {
		check(errors.Join(onNewRows(ours)(), theirs.Run()))
		scale := max(1, timing.RMSDifference(want, make([]float32, len(want))))
		for i := range want {
			if !(math.Abs(float64(got[i]-want[i])) < tolerance*scale) {
				log.Fatalf("%s: got %v, and ONNX Runtime %v", path, got[i], want[i])
			}
		}
	}
	seconds, err := timing.Medians(200*time.Millisecond, onNewRows(ours), onNewRows(theirs.Run), ours, theirs.Run)
	check(errors.Join(err, theirs.Destroy()))
	return seconds[:2], seconds[2:]
}
