package agent

import "github.com/holdfast/holdfast/firmware/internal/config"

// outgoing holds the lines that are on their way to the sinks.
type outgoing struct{ records, changes, alarms outlet }

// outlet is one kind of line. None is written unless a sink wants it.
type outlet struct {
	wanted bool
	lines  []byte
}

// want returns the outlet for what a sink is to be sent.
func (o *outgoing) want(send string) *outlet {
	chosen := &o.records
	switch send {
	case config.SendChanges:
		chosen = &o.changes
	case config.SendAlarms:
		chosen = &o.alarms
	}
	chosen.wanted = true
	return chosen
}

func (o *outgoing) size() int {
	return len(o.records.lines) + len(o.changes.lines) + len(o.alarms.lines)
}

func (o *outgoing) clear() {
	o.records.lines, o.changes.lines, o.alarms.lines = o.records.lines[:0], o.changes.lines[:0], o.alarms.lines[:0]
}

// add takes the results of json.Marshal, which fails only on a clock past the year 9999.
func (o *outlet) add(line []byte, err error) {
	if err == nil {
		o.lines = append(append(o.lines, line...), '\n')
	}
}
