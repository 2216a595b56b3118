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
	Format  int       `json:"format"`
	Series  []*Series `json:"series,omitempty"`
	Senders []*Sender `json:"senders,omitempty"`
}

// Save returns the present state and the episodes that have ended, both as JSON.
// Those are most of it and seldom change, so their text is kept, and must not be altered.
func (t *Tracker) Save() (present, past []byte, err error) {
	if t.past == nil {
		if t.past, err = json.Marshal(t.ended); err != nil {
			return nil, nil, err
		}
	}
	present, err = json.Marshal(saved{stateFormat, t.series, t.senders})
	return present, t.past, err
}

// Restore takes up what Save returned. The tracker must be new, and stays so on error.
func (t *Tracker) Restore(present, past []byte) error {
	var state saved
	var ended []*Episode
	err := errors.Join(json.Unmarshal(present, &state), json.Unmarshal(past, &ended))
	unsound := func(e *Episode) bool { return e != nil && len(e.Channels) != len(e.Blamed) }
	switch {
	case state.Format > stateFormat:
		return fmt.Errorf("the saved alarms have format %d and this release reads up to %d", state.Format, stateFormat)
	case err != nil, state.Format < 1, slices.Contains(state.Senders, nil), slices.Contains(ended, nil),
		slices.ContainsFunc(state.Series, func(s *Series) bool { return s == nil || unsound(s.Shift) || unsound(s.Fault) }):
		return errors.New("the saved alarms are damaged")
	}
	t.ended = ended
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
