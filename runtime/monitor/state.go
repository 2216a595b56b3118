package monitor

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/internal/drift/correct"
)

// ErrOtherModel reports a saved state that belongs to another calibration.
var ErrOtherModel = errors.New("the monitor's saved state belongs to another model")

// state is everything that a monitor carries from one reading to the next.
type state struct {
	Format      int    `json:"format"`
	Calibration uint32 `json:"calibration"`
	Rows        int64  `json:"rows"`
	// Last is each channel's value, and Repeats for how many rows it has had it.
	Last    drift.Vector `json:"last"`
	Repeats []int32      `json:"repeats"`
	// Outliers and Averages are copies of the tracker's, made for saving.
	Outliers float32      `json:"strays"`
	Averages drift.Vector `json:"averages"`
	Shifted  bool         `json:"shifted"`
	// Remoteness is how far out the recent readings lie, where 1 is usual.
	Remoteness float32 `json:"remoteness,omitempty"`
	// Order is nil unless the calibration is Unordered.
	Order *drift.Order `json:"order,omitempty"`
	// Corrections or Classes has an entry for each target, nil until its first label.
	Corrections []*correct.Correction `json:"corrections"`
	Classes     []*correct.Classes    `json:"classes,omitempty"`
}

// Save returns the monitor's state, as JSON.
func (m *Monitor) Save() ([]byte, error) {
	s := m.state
	s.Outliers, s.Averages = m.tracker.Outliers, m.tracker.Averages(nil)
	return json.Marshal(&s)
}

// Restore continues from a state that Save returned. On error the monitor is
// unchanged.
func (m *Monitor) Restore(data []byte) error {
	var s state
	err := json.Unmarshal(data, &s)
	switch {
	case s.Format > Format:
		return fmt.Errorf("the monitor's saved state has format %d and this release reads up to %d: upgrade Holdfast", s.Format, Format)
	case err != nil:
		return fmt.Errorf("the monitor's saved state is damaged: %w", err)
	case s.Calibration != m.state.Calibration:
		return ErrOtherModel
	case len(s.Last) != len(m.state.Last) || len(s.Repeats) != len(m.state.Repeats) ||
		len(s.Averages) != len(m.calibration.baseline.Chart.Weight) || len(s.Corrections) != len(m.state.Corrections) ||
		(s.Order != nil) != m.calibration.Unordered || s.Order != nil && !s.Order.Valid(len(m.standard)) || len(s.Classes) != len(m.state.Classes) ||
		slices.ContainsFunc(s.Classes, func(c *correct.Classes) bool { return c != nil && !c.Valid(m.calibration.Classes) }) ||
		slices.ContainsFunc(s.Corrections, func(c *correct.Correction) bool { return c != nil && !c.Valid(m.calibration.slopes()) }):
		return errors.New("the monitor's saved state is damaged: its parts differ in size")
	}
	s.Format = Format
	m.state, m.tracker.Outliers = s, s.Outliers
	m.tracker.SetAverages(s.Averages)
	return nil
}
