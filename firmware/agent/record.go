package agent

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/firmware/agent/internal/intake"
	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/runtime/stream"
)

// recordFields are taken, so a kept channel of such a name gets a prefix.
var recordFields = []string{
	"row", "date", "group", "prediction", "probability", "lower", "upper", "p_value",
	"status", "channels", "reason", "time", "device", "model", "version", "run", "redelivered",
}

// writer is what a pipeline needs to write the records of the batch in hand.
type writer struct {
	lane    *update.Lane // that encoder and ending are for
	encoder *stream.Encoder
	now     time.Time
	ending  []byte // the agent's fields, which the batch's records share
	notes   []note // one for each reading pushed
	written int    // of the notes
	failure error
	// canRepeat says that the source would give the batch again after a kill.
	canRepeat bool
}

// note is what a record says of its reading, beyond the model's answer.
type note struct {
	date     time.Time
	group    string
	labelled bool
	fields   []stream.Field
}

// note takes down the intake's row, reusing the memory of an earlier batch.
func (p *pipeline) note(redelivered bool) {
	p.notes = slices.Grow(p.notes, 1)[:len(p.notes)+1]
	n := &p.notes[len(p.notes)-1]
	n.date, n.group = p.intake.Place()
	n.labelled, n.fields = p.intake.Labelled(), n.fields[:0]
	add := func(name string, value []byte, number bool) {
		n.fields = slices.Grow(n.fields, 1)[:len(n.fields)+1]
		field := &n.fields[len(n.fields)-1]
		*field = stream.Field{Name: name, Value: append(field.Value[:0], value...), Number: number}
	}
	for i, name := range p.settings.Keep {
		if slices.Contains(recordFields, name) {
			name = "reading_" + name
		}
		if cell := p.intake.Kept(i); len(cell) > 0 {
			add(name, cell, (cell[0] == '-' || cell[0]-'0' <= 9) && json.Valid(cell))
		}
	}
	if redelivered && p.renumbered {
		add("redelivered", []byte("true"), true)
	}
}

// write adds a record to the agent's output.
func (p *pipeline) write(by *update.Lane, r *stream.Record) error {
	if by != p.lane {
		p.lane, p.encoder, p.ending = by, by.Stream.NewEncoder(stream.JSONLines), p.ending[:0]
		p.encoder.Dated, p.encoder.Grouped = p.intake.Dated(), p.intake.Grouped()
		p.flagged.Bind(intake.Named(by.Stream.Schema(), p.settings))
	}
	if len(p.ending) == 0 {
		// Names hold nothing that JSON escapes.
		p.ending = p.now.UTC().AppendFormat(append(p.ending, `,"time":"`...), "2006-01-02T15:04:05.000Z")
		p.ending = fmt.Appendf(p.ending, `","device":"%s","model":"%s","version":%d,"run":"%s"}`+"\n", p.agent.device, p.settings.Name, by.Version, p.run)
	}
	n := &p.notes[p.written]
	p.written++
	if r.Group == intake.Unplaced {
		if r.Date, r.Group = n.date, n.group; r.Reason != intake.Stale {
			r.Channels = nil
		}
	} else {
		p.flagged.Add(r, p.now)
	}
	if n.labelled {
		p.history.CountLabel(r.Predicted())
	}
	p.history.Add(r, p.now)
	out := p.encoder.Append(p.agent.out, r, n.fields...)
	p.agent.out = append(out[:len(out)-len("}\n")], p.ending...)
	return nil
}
