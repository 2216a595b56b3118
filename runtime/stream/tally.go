package stream

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Tally follows whether a stream's readings get answers.
type Tally struct {
	// Unanswered counts the faults without a prediction, and First describes the first.
	Unanswered int64
	First      string

	stream *Stream
	// start is the stream's row when the tally began.
	start          int64
	warmup         int
	rows, answered int64
	// setbacks counts the faults and gaps since the last answer. Cause describes
	// the first fault among them, or else the first gap.
	setbacks int
	cause    string
	faulted  bool
}

// NewTally returns a tally for this stream's records.
func (s *Stream) NewTally() *Tally {
	t := &Tally{stream: s, start: s.rows, warmup: cmp.Or(s.schema.Warmup, s.schema.Window, 1)}
	if s.options.Cumulative {
		t.warmup++
	}
	return t
}

// Add takes account of a record.
func (t *Tally) Add(r *Record) {
	switch t.rows++; {
	case r.Predicted():
		t.answered, t.setbacks = t.answered+1, 0
	case r.Status == Fault || r.Gap > 0:
		if r.Status == Fault {
			t.Unanswered++
		}
		if t.setbacks++; t.setbacks == 1 || r.Status == Fault && !t.faulted {
			t.cause, t.faulted = r.Setback(), r.Status == Fault
		}
		if t.Unanswered == 1 && r.Status == Fault {
			t.First = r.Setback()
		}
	}
}

// Setback says in words why a record is a fault, or that it follows a gap.
func (r *Record) Setback() string {
	if r.Status != Fault {
		return fmt.Sprintf("row %d, after a gap of %v", r.Row, time.Duration(r.Gap*1e9).Round(time.Millisecond))
	}
	return strings.TrimSpace(fmt.Sprintf("row %d, %s %s", r.Row, r.Reason, strings.Join(r.Channels, ", ")))
}

// Err says why no reading has been answered, if there were any.
func (t *Tally) Err() error {
	readings := t.rows
	if t.stream.schema.Stride > 1 {
		readings = t.stream.rows - t.start
	}
	switch {
	case t.answered > 0 || readings == 0:
		return nil
	case t.Unanswered == readings:
		return fmt.Errorf("no row was answered: %s", t.cause)
	case t.setbacks > 0:
		return fmt.Errorf("no row was answered: the model needs %d readings in a row, and there is trouble from %s", t.warmup, t.cause)
	}
	return fmt.Errorf("no row was answered: the model needs %d readings in a row of one series, and there are %d rows in all", t.warmup, readings)
}
