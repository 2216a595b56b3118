package intake

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime/schema"
)

// Reader gives the intake's rows as one model reads them.
type Reader struct {
	// Schema is the model's, with the pipeline's names for any unnamed inputs.
	Schema *schema.Schema

	intake          *Intake
	bindings        []*feed.Binding // for each source
	reading, joined schema.Reading
}

// NewReader binds a schema to the pipeline's sources, or says why the settings do not suit it.
func (in *Intake) NewReader(s *schema.Schema) (*Reader, error) {
	r := &Reader{Schema: s, intake: in}
	for _, from := range in.sources {
		from.decoder.Expect(from.names.Expected(s))
		binding, err := feed.Bind(s, from.names, from.decoder.Columns())
		if err != nil {
			return nil, fmt.Errorf("source %s: %w", from.settings.Name, err)
		}
		r.bindings = append(r.bindings, binding)
	}
	if len(in.settings.Inputs) > 0 {
		r.Schema = new(*s)
		r.Schema.Grid = nil
		for _, name := range in.settings.Inputs {
			r.Schema.Features = append(r.Schema.Features, schema.Feature{Name: name})
		}
	}
	return r, nil
}

// Grouped reports whether readings may have groups.
func (r *Reader) Grouped() bool { return r.intake.settings.Group != "" || r.Schema.Group != "" }

// read reads a row of a source by itself.
func (r *Reader) read(from *source, row *table.Row, reading *schema.Reading) []feed.Fault {
	b := r.bindings[from.index]
	reading.Values, reading.Labels = reading.Values[:0], reading.Labels[:0]
	if err := b.Grow(from.decoder.Columns()); err != nil {
		*reading = schema.Reading{Values: slices.Repeat([]float64{math.NaN()}, r.Schema.ReadingSize()), Lacks: schema.LacksGroup, Reason: err.Error()}
		return nil
	}
	return b.Read(row, reading)
}

// Own returns what the intake's message holds by itself, valid until the next call.
func (r *Reader) Own() *schema.Reading {
	r.read(r.intake.from, r.intake.from.row, &r.reading)
	return &r.reading
}

// Labelled reports whether the intake's row came with a reference label.
func (r *Reader) Labelled() bool {
	from := r.intake.from
	return from.labelled >= 0 && r.bindings[from.index].Labelled(from.row)
}

// Reading returns the intake's row with the values of the joining sources. It is valid until the next call.
func (r *Reader) Reading() *schema.Reading {
	in, reading := r.intake, &r.reading
	faults := r.read(in.from, in.from.row, reading)
	if len(faults) > 0 && slices.ContainsFunc(in.sources, func(s *source) bool { return len(s.cells) > 0 }) {
		if reason := r.join(faults); reading.Lacks == 0 {
			reading.Reason = reason
		}
	}
	if err := in.from.row.Err; err != nil && errors.Is(err, errSilent) {
		reading.Reason = Stale
	}
	return reading
}

// join fills the faulty features from the joining sources, and explains the first that stays absent.
func (r *Reader) join(faults []feed.Fault) (reason string) {
	stale := make([]bool, 0, 64)
	stale = append(stale, make([]bool, len(faults))...)
	for _, from := range r.intake.sources {
		if len(from.cells) == 0 {
			continue
		}
		r.read(from, &from.held, &r.joined)
		for i, fault := range faults {
			start, end := r.Schema.Span(fault.Feature)
			switch column := r.bindings[from.index].Column(fault.Feature); {
			case !math.IsNaN(r.reading.Values[start]) || math.IsNaN(r.joined.Values[start]):
			case r.intake.now.Before(from.expires[column]):
				copy(r.reading.Values[start:end], r.joined.Values[start:end])
			default:
				stale[i] = fault.Problem == table.Missing
			}
		}
	}
	for i, fault := range faults {
		if start, _ := r.Schema.Span(fault.Feature); math.IsNaN(r.reading.Values[start]) && stale[i] {
			reason = cmp.Or(reason, Stale)
		} else if math.IsNaN(r.reading.Values[start]) {
			reason = cmp.Or(reason, fault.Problem.String())
		}
	}
	return reason
}
