package monitor_test

import (
	"testing"

	"github.com/holdfast/holdfast/export/calibrate"
	"github.com/holdfast/holdfast/internal/drift/synthetic"
	"github.com/holdfast/holdfast/runtime/monitor"
)

func TestReadingsAndLabelsDoNotAllocate(t *testing.T) {
	m := monitor.New(calibrated(t, 0))
	rows := readings(plant, 3, 500)
	for _, row := range rows[300:] {
		row[0], row[4] = 1, row[4]+9 // a shift, then a frozen channel
	}
	label := []float32{1}
	allocations := testing.AllocsPerRun(1, func() {
		for _, row := range rows {
			step(m, row)
			m.Learn(m.Context(), label, 0)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkReading(b *testing.B) {
	moved := plant
	moved.Offset = 6
	for _, test := range []struct {
		name               string
		process            synthetic.Process
		window, labelEvery int
	}{
		{"quiet", plant, 0, 0},
		{"shifted", moved, 0, 0},
		{"window", plant, 24, 0},
		{"recalibrated", plant, 0, 1 << 30},
		{"label-every-24", plant, 0, 24},
	} {
		b.Run(test.name, func(b *testing.B) {
			m := monitor.New(calibrated(b, test.window))
			rows, labels := windows(test.process, 3, 1<<14, max(test.window, 1)), noise.Rows(4, 1<<14)
			for row := 0; row < 200 && test.labelEvery > 0; row++ {
				step(m, rows[row])
				m.Learn(m.Context(), labels[row:], 0)
			}
			for i := 0; b.Loop(); i++ {
				row := i % len(rows)
				step(m, rows[row])
				if test.labelEvery > 0 && i%test.labelEvery == 0 {
					m.Learn(m.Context(), labels[row:], 0)
				}
			}
		})
	}
}

func BenchmarkGrid(b *testing.B) {
	field := synthetic.Process{Channels: 28 * 28, Coupling: 0.9}
	m := monitor.New(fit(b, calibrate.Data{Reading: field.Channels, Grid: []int{28, 28}, Environments: []calibrate.Environment{{Readings: field.Rows(1, 1000)}}}))
	rows := readings(field, 2, 256)
	for i := 0; b.Loop(); i++ {
		m.Judge(rows[i%len(rows)], nil)
	}
}
