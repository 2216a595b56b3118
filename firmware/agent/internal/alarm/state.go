package alarm

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// stateFormat is the version of the saved state that this release writes.
const stateFormat = 1

type saved struct {
	Format  int        `json:"format"`
	Series  []*Series  `json:"series,omitempty"`
	Senders []*Sender  `json:"senders,omitempty"`
	Ended   []*Episode `json:"ended,omitempty"`
}

// Save returns the tracker's state, as JSON.
func (t *Tracker) Save() ([]byte, error) {
	return json.Marshal(saved{stateFormat, t.series, t.senders, t.ended})
}

// Restore takes up a state that Save returned. The tracker must be new, and stays so on error.
func (t *Tracker) Restore(data []byte) error {
	var state saved
	err := json.Unmarshal(data, &state)
	unsound := func(e *Episode) bool { return e != nil && len(e.Channels) != len(e.Blamed) }
	switch {
	case state.Format > stateFormat:
		return fmt.Errorf("the saved alarms have format %d and this release reads up to %d", state.Format, stateFormat)
	case err != nil, state.Format < 1, slices.Contains(state.Senders, nil), slices.Contains(state.Ended, nil),
		slices.ContainsFunc(state.Series, func(s *Series) bool { return s == nil || unsound(s.Shift) || unsound(s.Fault) }):
		return errors.New("the saved alarms are damaged")
	}
	t.ended = state.Ended
	for _, s := range state.Series {
		t.adopt(s)
	}
	for _, s := range state.Senders {
		*t.Expect(s.Source, s.Device) = *s
	}
	return nil
}

// Forget ends every episode, and drops the groups and senders, for a pipeline that now reads others.
func (t *Tracker) Forget(now time.Time) {
	for _, s := range slices.Clone(t.senders) {
		t.drop(s, now)
	}
	t.dropSeries(func(*Series) bool { return true }, now)
	t.latest, t.ungrouped = nil, nil
}
