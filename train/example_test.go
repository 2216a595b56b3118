package train_test

import (
	"context"
	"fmt"
	"log"

	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
	"github.com/holdfast/holdfast/train/network"
)

// Two sites report voltage and current. A feature graph multiplies them, so the
// model holds far beyond the readings that it was fitted on.
func ExampleFit() {
	// dataset.Load makes the same from files.
	set := &dataset.Set{Schema: dataset.Schema{
		Features: []dataset.Feature{{Name: "volts"}, {Name: "amps"}},
		Targets:  []string{"heat"},
	}}
	for _, volts := range []float32{12, 24} {
		site := dataset.Environment{Name: fmt.Sprint(volts, " V"), Rows: 100}
		for i := range site.Rows {
			amps := float32(i) / 10
			site.X, site.Y = append(site.X, volts, amps), append(site.Y, 0.2*volts*amps)
		}
		set.Environments = append(set.Environments, site)
	}

	run, err := train.Fit(context.Background(), set, train.Options{
		Net: train.Linear(), Method: train.REx, Penalty: 1,
		Features: func(b *network.Builder, x network.Value) network.Value {
			return b.Mul(b.Slice(x, 0, 0, 1), b.Slice(x, 0, 1, 2))
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	model, err := run.Load()
	if err != nil {
		log.Fatal(err)
	}
	heat := make([]float32, 1)
	if err := model.NewSession().Run(heat, []float32{230, 2}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.0f W\n", heat[0])
	// Output: 92 W
}
