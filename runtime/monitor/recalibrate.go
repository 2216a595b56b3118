package monitor

import "github.com/holdfast/holdfast/internal/watch"

const (
	// maxSlopes bounds the channels, over all targets, on which the correction
	// depends. Past it, labels are too few to learn a slope for each.
	maxSlopes = 64
	// maxLeverage bounds a standardised value in the correction.
	maxLeverage = 6
)

// slopes is the number of channels on which the correction depends.
func (c *Calibration) slopes() int {
	if c.Space.Size()*len(c.Targets) > maxSlopes {
		return 0
	}
	return c.Space.Size()
}

// terms counts a correction's coefficients: a bias, a gain and the slopes.
func (c *Calibration) terms() int { return 2 + c.slopes() }

// ContextSize is the length of a monitor's Context.
func (c *Calibration) ContextSize() int { return c.slopes() + len(c.Targets) }

// Predict writes the corrected prediction and its 90% interval, given the
// model's raw output for the reading last judged. Prediction may be raw itself.
// Until a label arrives, it equals raw.
func (m *Monitor) Predict(prediction, lower, upper, raw []float32) {
	slopes := m.calibration.slopes()
	for i := range slopes {
		m.context[i] = watch.Clamp(m.standard[i], maxLeverage)
	}
	for i, target := range m.calibration.Targets {
		c := &m.state.Corrections[i]
		value := raw[i]
		m.context[slopes+i] = value
		value += target.HalfWidth * (c.Blend[0] + c.Blend[1]*target.standardise(value) + watch.Dot(c.Blend[2:], m.context))
		half := target.HalfWidth * float32(c.Width)
		prediction[i], lower[i], upper[i] = value, value-half, value+half
	}
}

func (t Target) standardise(value float32) float32 {
	return watch.Clamp((value-t.Mean)/t.Deviation, maxLeverage)
}

// Context is what Learn needs to know of the row last predicted. Copy it to
// keep it for a label that arrives later.
func (m *Monitor) Context() []float32 { return m.context }

// Learn takes reference labels, one for each target and NaN where there is
// none, for the row that had the given context, age rows before the last.
func (m *Monitor) Learn(context, labels []float32, age int) {
	slopes := m.calibration.slopes()
	for i, target := range m.calibration.Targets {
		raw := context[slopes+i]
		residual := (labels[i] - raw) / target.HalfWidth
		if !watch.Finite(residual) {
			continue
		}
		var terms [2 + maxSlopes]float64
		terms[0], terms[1] = 1, float64(target.standardise(raw))
		for j, v := range context[:slopes] {
			terms[2+j] = float64(v)
		}
		m.state.Corrections[i].learn(terms[:2+slopes], float64(residual), m.state.Rows-int64(age))
	}
}
