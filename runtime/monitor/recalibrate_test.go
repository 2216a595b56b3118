package monitor_test

import (
	"math"
	"testing"

	"github.com/holdfast/holdfast/export/calibrate"
	"github.com/holdfast/holdfast/runtime/monitor"
)

// trial is a stream with a label every 24 rows. The noise has unit deviation.
type trial struct {
	// shift is the model's systematic error.
	shift func(row int, reading []float32) float32
	// wrong is added to the labels of these rows.
	wrong map[int]float32
	// late is how many rows pass before a label arrives.
	late int
	// noise, if not zero, scales the noise.
	noise float32
}

// run gives the RMSE and the coverage from the row from on.
func (s trial) run(c *monitor.Calibration, from int) (rmse, coverage float64) {
	const rows = 6000
	m := monitor.New(c)
	labels, contexts := noise.Rows(4, rows), make([][]float32, rows)
	for i, reading := range readings(plant, 3, rows) {
		if s.noise != 0 {
			labels[i] *= s.noise
		}
		if s.shift != nil {
			labels[i] += s.shift(i, reading)
		}
		a := step(m, reading)
		contexts[i] = append(contexts[i], m.Context()...)
		if row := i - s.late; row >= 0 && row%24 == 0 {
			m.Learn(contexts[row], []float32{labels[row] + s.wrong[row]}, s.late)
		}
		if i >= from {
			rmse += math.Pow(float64(labels[i]-a.prediction), 2)
			if a.lower <= labels[i] && labels[i] <= a.upper {
				coverage++
			}
		}
	}
	return math.Sqrt(rmse / float64(rows-from)), coverage / float64(rows-from)
}

func TestRecalibration(t *testing.T) {
	c := calibrated(t, 0)
	offset := func(int, []float32) float32 { return 3 }
	ramp := func(row int, _ []float32) float32 { return float32(row) / 300 }
	for name, test := range map[string]struct {
		trial
		from int
		rmse float64
	}{
		"no shift":      {trial{}, 0, 1.03},
		"offset":        {trial{shift: offset}, 240, 1.05},
		"huge offset":   {trial{shift: func(int, []float32) float32 { return 1000 }}, 1200, 1.4},
		"ramp":          {trial{shift: ramp}, 0, 1.4},
		"late labels":   {trial{shift: ramp, late: 100}, 0, 1.6},
		"slope":         {trial{shift: func(_ int, x []float32) float32 { return 4 * x[2] }}, 1200, 1.35},
		"more noise":    {trial{noise: 4}, 1200, 4.2},
		"wrong first":   {trial{shift: offset, wrong: map[int]float32{0: 1e30}}, 240, 1.05},
		"wrong labels":  {trial{shift: offset, wrong: map[int]float32{480: -9999, 2400: 10, 4800: 100}}, 240, 1.1},
		"two in a row":  {trial{shift: offset, wrong: map[int]float32{2400: -9999, 2424: -9999}}, 240, 1.2},
		"missing label": {trial{shift: offset, wrong: map[int]float32{480: nan}}, 240, 1.05},
	} {
		rmse, coverage := test.run(c, test.from)
		t.Logf("%s: RMSE %.3f, coverage %.3f", name, rmse, coverage)
		if !(rmse <= test.rmse) || coverage < 0.85 || coverage > 0.96 {
			t.Errorf("%s: want RMSE at most %g, and coverage near 0.9", name, test.rmse)
		}
	}
}

func TestTargetsAreCorrectedApart(t *testing.T) {
	const rows = 500
	m := monitor.New(fit(t, calibrate.Data{Reading: channels, Targets: 2, Environments: []calibrate.Environment{
		{Readings: plant.Rows(1, rows), Predictions: make([]float32, 2*rows), Labels: noise.Rows(2, 2*rows)},
	}}))
	prediction, lower, upper := make([]float32, 2), make([]float32, 2), make([]float32, 2)
	for _, reading := range readings(plant, 3, 50) {
		m.Judge(reading, nil)
		m.Predict(prediction, lower, upper, []float32{1, 1})
		m.Learn(m.Context(), []float32{nan, 4}, 0)
	}
	if prediction[0] != 1 || math.Abs(float64(prediction[1]-4)) > 0.2 {
		t.Errorf("got %v, want 1 and about 4", prediction)
	}
}
