package monitor

import (
	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/internal/drift/correct"
)

const (
	// maxSlopedTargets is the most targets whose corrections depend on the channels.
	maxSlopedTargets = 16
	// maxLeverage bounds a standardised value in the correction.
	maxLeverage = 6
)

// slopes is the number of channels on which a correction depends. With very
// many, occasional labels could not teach a slope for each.
func (c *Calibration) slopes() int {
	if c.baseline.Whitening.Size() > drift.MaxJoint || len(c.Targets) > maxSlopedTargets {
		return 0
	}
	return c.baseline.Whitening.Size()
}

// ContextSize is the length of a monitor's Context: the channels, then each
// target's raw prediction and the correction made to it.
func (c *Calibration) ContextSize() int { return c.slopes() + 2*len(c.Targets) }

// Predict writes the corrected prediction and its 90% interval, given the
// model's raw output for the reading last judged. Prediction may be raw itself.
// Until a label arrives, it equals raw.
func (m *Monitor) Predict(prediction, lower, upper, raw []float32) {
	channels := m.context[:m.calibration.slopes()]
	for i := range channels {
		channels[i] = drift.Clamp(m.standard[i], maxLeverage)
	}
	for i, target := range m.calibration.Targets {
		value, half, correction := raw[i], target.HalfWidth, float32(0)
		if c := m.state.Corrections[i]; c != nil {
			correction = c.Predict(channels, target.standardise(value), m.state.Rows)
			half *= float32(c.Width)
		}
		m.context[len(channels)+2*i], m.context[len(channels)+2*i+1] = value, correction
		value += target.HalfWidth * correction
		prediction[i], lower[i], upper[i] = value, value-half, value+half
	}
}

func (t Target) standardise(value float32) float32 {
	return drift.Clamp((value-t.Mean)/t.Deviation, maxLeverage)
}

// Context is what Learn needs to know of the row last predicted. Copy it to
// keep it for a label that arrives later.
func (m *Monitor) Context() []float32 { return m.context }

// Learn takes reference labels, one for each target and NaN where there is
// none, for the row that had the given context, age rows before the last. Only
// a target's first label allocates.
func (m *Monitor) Learn(context, labels []float32, age int) {
	channels := context[:m.calibration.slopes()]
	for i, target := range m.calibration.Targets {
		raw, correction, row := context[len(channels)+2*i], context[len(channels)+2*i+1], m.state.Rows-int64(age)
		miss := (labels[i] - raw) / target.HalfWidth
		if !drift.Finite(miss) {
			continue
		}
		if m.state.Corrections[i] == nil {
			m.state.Corrections[i] = correct.New(len(channels), row)
		}
		c := m.state.Corrections[i]
		c.Learn(channels, target.standardise(raw), row, miss)
		c.AdaptWidth(miss - correction)
		if !drift.AllFinite(c.Blend) {
			// A restored state can be damaged yet well formed. Start again.
			m.state.Corrections[i] = nil
		}
	}
}
