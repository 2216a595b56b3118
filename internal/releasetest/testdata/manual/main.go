// This program follows the manual of commit 49b248b, with its snippets as they
// were written. It stands for users' programs: mend the library, never this file.
package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"

	"github.com/holdfast/holdfast/export"
	"github.com/holdfast/holdfast/export/calibrate"
	"github.com/holdfast/holdfast/export/quantize"
	"github.com/holdfast/holdfast/models"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/monitor"
	"github.com/holdfast/holdfast/runtime/stream"
	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
	"github.com/holdfast/holdfast/train/report"
)

// Names that the manual mentions.
var (
	_ = calibrate.Fit
	_ = sensors.Source.Read
	_ = (*stream.Stream).Replay
	_ = (*runtime.Session).RunAll
	_ = train.Options{Features: nil, Adjust: nil, Outputs: nil, Augment: nil}
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	set := load([]string{table("2011"), table("2012")}, []string{table("2013")})
	fit(context.Background(), set)
	check(os.Chdir("run"))
	reading := []float32{17.2, 1013, 76.4}
	model, session := bare(reading, 1)
	monitored(model, session, reading, []float32{111.5})
	streamed()
}

// table writes readings for which NOX is 111.5 at (17.2, 1013, 76.4).
func table(year string) string {
	random, text := rand.New(rand.NewPCG(uint64(year[3]), 0)), "year,AT,AP,AH,NOX\n"
	for range 200 {
		at, ap, ah := 17+4*random.NormFloat64(), 1013+6*random.NormFloat64(), 76+9*random.NormFloat64()
		text += fmt.Sprintf("%s,%.2f,%.2f,%.2f,%.2f\n", year, at, ap, ah, 0.7+2*at+ah+0.2*random.NormFloat64())
	}
	check(os.WriteFile(year+".csv", []byte(text), 0o600))
	return year + ".csv"
}

func load(paths, morePaths []string) *dataset.Set {
	// As in docs/files.md:
	set, err := dataset.Load(paths, dataset.Options{Targets: []string{"NOX"}, Env: "year"})
	held, err := dataset.LoadAs(set.Schema, morePaths, dataset.Options{})
	// End.
	check(err)
	_ = set.Notes
	fmt.Println("files:", set.Rows(), held.Rows(), len(held.Environments))
	return set
}

func fit(ctx context.Context, set *dataset.Set) {
	_, err := train.Fit(ctx, set, train.Options{Net: train.Linear(), Method: train.ERM, Dir: "run"})
	check(err)
	run, err := train.Open("run")
	check(err)
	check(report.Write(ctx, run, "report.html"))
	file, err := os.ReadFile("run/network.onnx")
	check(err)
	// As in docs/export.md:
	result, err := export.Export(ctx, export.FromRun(run), export.Options{})
	err = result.Write("run")

	quantized, err := quantize.Model(file, nil) // int8 with no data and no checks
	// End.
	check(err)
	fmt.Println("export:", len(result.Int8) > 0, len(quantized.Model) > 0)
}

func bare(src []float32, rows int) (*runtime.Model, *runtime.Session) {
	// As in docs/runtime.md:
	model, err := runtime.Open("model.onnx") // safe to share
	session := model.NewSession()            // one for each goroutine
	dst := make([]float32, rows*model.OutputSize())
	err = session.Run(dst, src) // src holds rows*model.InputSize() values
	// End.
	check(err)
	check(model.SelfTest())
	_, _, _ = model.InputShape(), model.Outputs(), model.Kernels()
	described, err := model.Manifest()
	check(err)
	fmt.Println("runtime:", dst[0], described.Task)
	return model, session
}

func monitored(model *runtime.Model, session *runtime.Session, reading, labels []float32) {
	raw, prediction, lower, upper := []float32{0}, []float32{0}, []float32{0}, []float32{0}
	// As in docs/monitor.md:
	described, err := model.Manifest()
	calibration, err := monitor.Parse(described.Monitor)
	m := monitor.New(calibration) // one for each stream

	if verdict := m.Judge(reading, nil); verdict.Usable() {
		err = session.Run(raw, reading)
		m.Predict(prediction, lower, upper, raw)
		m.Learn(m.Context(), labels, 0) // NaN where there is none
	}

	state, err := m.Save() // versioned JSON, for Restore
	// End.
	check(err)
	check(m.Restore(state))
	fmt.Println("monitor:", m.Judge(reading, nil).Status, prediction[0], lower[0] < upper[0])
}

func streamed() {
	// As in docs/predict.md:
	model, err := models.Open("model.onnx")
	s, err := stream.New(model, stream.Options{})
	emit := func(r *stream.Record) error {
		fmt.Println(r.Row, r.Prediction, r.Status)
		return nil
	}
	err = s.Push(&stream.Reading{Values: []float64{17.2, 1013, 76.4}}, emit)
	err = s.Flush(emit) // whenever no more readings are waiting
	// End.
	check(err)
	state, err := s.Save()
	check(err)
	s, err = stream.New(model, stream.Options{LabelRows: 1})
	check(err)
	_, err = s.Restore(state)
	check(err)
	s, err = s.Successor(model)
	check(err)
	check(s.Push(&stream.Reading{Values: []float64{17.2, 1013, 76.4}}, emit))
	check(s.Flush(emit))
	check(s.Label(1, []float64{111.5}))
}
