package agent

import "github.com/holdfast/holdfast/firmware/internal/config"

// outgoing holds the lines that are on their way to the sinks.
type outgoing struct {
	records, changes, alarms outlet
	// states are the records, with the notices of silence that changes have.
	states outlet
}

// outlet is one kind of line. None is written unless a sink wants it.
type outlet struct {
	wanted bool
	lines  []byte
}

// want returns the outlet for what a sink is to be sent.
func (o *outgoing) want(d config.Delivery) *outlet {
	chosen := &o.records
	switch {
	case d.Send == config.SendChanges:
		chosen = &o.changes
	case d.Send == config.SendAlarms:
		chosen = &o.alarms
	case d.HomeAssistant:
		chosen = &o.states
	}
	chosen.wanted = true
	return chosen
}

func (o *outgoing) size() int {
	return len(o.records.lines) + len(o.changes.lines) + len(o.alarms.lines) + len(o.states.lines)
}

func (o *outgoing) clear() {
	for _, one := range []*outlet{&o.records, &o.changes, &o.alarms, &o.states} {
		one.lines = one.lines[:0]
	}
}

// add takes the results of json.Marshal, which fails only on a clock past the year 9999.
func (o *outlet) add(line []byte, err error) {
	if err == nil && o.wanted {
		o.lines = append(append(o.lines, line...), '\n')
	}
}
