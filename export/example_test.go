package export_test

import (
	"context"
	"fmt"
	"log"

	"github.com/holdfast/holdfast/export"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
)

func Example() {
	site := dataset.Environment{Name: "site", Rows: 500}
	for i := range site.Rows {
		load := float32(i % 50)
		site.X, site.Y = append(site.X, load), append(site.Y, 20+2*load)
	}
	data := &dataset.Set{
		Schema:       dataset.Schema{Features: []dataset.Feature{{Name: "load"}}, Targets: []string{"temperature"}},
		Environments: []dataset.Environment{site},
	}
	run, err := train.Fit(context.Background(), data, train.Options{Net: train.Linear(), Method: train.ERM})
	if err != nil {
		log.Fatal(err)
	}

	result, err := export.Export(context.Background(), export.FromRun(run), export.Options{})
	if err != nil {
		log.Fatal(err)
	}
	// result.Write(dir) would save model.onnx and model.int8.onnx.
	model, err := runtime.Load(result.Int8)
	if err != nil {
		log.Fatal(err)
	}
	answer := make([]float32, 1)
	if err := model.NewSession().Run(answer, []float32{10}); err != nil {
		log.Fatal(err)
	}
	described, err := model.Manifest()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: %.0f\n", described.Task, answer[0])
	// Output: temperature: 40
}
