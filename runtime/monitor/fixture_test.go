package monitor_test

import (
	"slices"
	"testing"

	"github.com/holdfast/holdfast/export/calibrate"
	"github.com/holdfast/holdfast/internal/drift/synthetic"
	"github.com/holdfast/holdfast/runtime/monitor"
)

const channels = 9

var plant = synthetic.Process{Channels: channels, Memory: 0.5, Coupling: 0.7}

// noise is the error of the tests' model, which always predicts zero.
var noise = synthetic.Process{Channels: 1}

// calibrated fits a monitor, with one target, to 4,000 rows of the plant.
func calibrated(tb testing.TB, window int) *monitor.Calibration {
	tb.Helper()
	const rows = 4000
	e := environment(plant, rows, max(window, 1))
	e.Predictions, e.Labels = make([]float32, rows), noise.Rows(2, rows)
	return fit(tb, calibrate.Data{Reading: channels, Window: window, Targets: 1, Environments: []calibrate.Environment{e}})
}

func environment(p synthetic.Process, rows, window int) calibrate.Environment {
	all := windows(p, 1, rows, window)
	return calibrate.Environment{Readings: p.Rows(1, rows+window-1)[(window-1)*p.Channels:], Window: func(row int) []float32 { return all[row] }}
}

func windows(p synthetic.Process, seed uint64, rows, window int) (all [][]float32) {
	values := p.Rows(seed, rows+window-1)
	for row := range rows {
		all = append(all, values[row*p.Channels:][:window*p.Channels])
	}
	return all
}

func fit(tb testing.TB, data calibrate.Data) *monitor.Calibration {
	tb.Helper()
	c, err := calibrate.Fit(data, 0)
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

func readings(p synthetic.Process, seed uint64, rows int) [][]float32 {
	return slices.Collect(slices.Chunk(p.Rows(seed, rows), p.Channels))
}

// rowsUntil counts the readings up to the first whose verdict is wanted. It is
// more than their number if there is none.
func rowsUntil(m *monitor.Monitor, rows [][]float32, wanted func(monitor.Verdict) bool) int {
	for i, row := range rows {
		if wanted(m.Judge(row, nil)) {
			return i + 1
		}
	}
	return len(rows) + 1
}

func shifted(v monitor.Verdict) bool { return v.Status == monitor.Shift }

// answer is what a stream's record holds for one row.
type answer struct {
	status                           monitor.Status
	pValue, prediction, lower, upper float32
}

func step(m *monitor.Monitor, reading []float32) answer {
	var prediction, lower, upper, raw [1]float32
	v := m.Judge(reading, nil)
	m.Predict(prediction[:], lower[:], upper[:], raw[:])
	return answer{v.Status, v.PValue, prediction[0], lower[0], upper[0]}
}
