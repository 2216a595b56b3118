// Package intake turns the messages of a pipeline's sources into readings: it
// decodes them, scales channels, and joins sources by name.
package intake

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
	"github.com/holdfast/holdfast/sensors"
)

const (
	// Stale is the reason of a fault whose channel has been silent past its max_age.
	Stale = "stale"
	// Unplaced is the group of readings that fit in no series, such as one whose
	// date cannot be read. There they get a row and a record, and spoil no window.
	Unplaced = "\x00unplaced"
	// Latest stands for the row of a label that names none.
	Latest = -1
)

// Kind says what a message turned out to be.
type Kind int

// The kinds of message.
const (
	Nothing Kind = iota // a header, a comment, or values that wait to be joined
	Row
	Label // for an earlier row
)

// Intake serves one pipeline, from one goroutine at a time. It holds one
// message, from Next until the next call of that.
type Intake struct {
	settings config.Pipeline
	feeders  []*feeder
	view     *view
	groups   table.Labels

	from    *feeder
	now     time.Time
	date    time.Time
	group   string
	refusal string // why the row is Unplaced
	silent  bool
}

// New returns a pipeline's intake, or why the settings do not suit the schema.
func New(settings *config.Settings, pipeline config.Pipeline, schema *schema.Schema) (*Intake, error) {
	in := &Intake{settings: pipeline}
	for i, name := range pipeline.From {
		in.feeders = append(in.feeders, newFeeder(settings.Source(name), i, pipeline, schema))
	}
	return in, in.Bind(schema)
}

// Dated reports whether readings may have dates.
func (in *Intake) Dated() bool { return in.feeders[0].date >= 0 }

// Grouped reports whether readings may have groups.
func (in *Intake) Grouped() bool { return in.feeders[0].group >= 0 }

// Joins reports whether a source only adds its values to the rows of others.
func (in *Intake) Joins(source string) bool {
	return in.feeders[slices.Index(in.settings.From, source)].joins
}

// Bind makes readings for a schema from now on. Headers that sources have sent,
// and values that wait to be joined, carry over.
func (in *Intake) Bind(schema *schema.Schema) error {
	if in.view != nil && in.view.schema == schema {
		return in.view.err
	}
	v := newView(schema, in.settings, in.feeders)
	for _, f := range in.feeders {
		f.catchUp()
	}
	if in.view != nil && v.err == nil {
		v.inherit(in.view)
	}
	in.view = v
	return v.err
}

// Begin starts on a batch from a source, which arrived at now.
func (in *Intake) Begin(source string, fresh bool, now time.Time) {
	in.from, in.now = in.feeders[slices.Index(in.settings.From, source)], now
	if fresh {
		in.from.forgetHeader()
	}
}

// Preface returns how many of a batch's messages are a table's title and header,
// to be skimmed. Taken one by one, a title would count as an unreadable row.
func (in *Intake) Preface(messages []sensors.Message) (length int) {
	if in.from.sawRow || len(messages) < 2 {
		return 0
	}
	const mostLines = 50
	ahead := table.NewDecoder(in.from.options)
	for i, message := range messages[:min(len(messages), mostLines)] {
		if row := ahead.Decode(message.Text); row == nil && !table.IsBlankOrComment(message.Text) && !message.TooLong {
			length = i + 1
		} else if row != nil && row.Err == nil {
			break
		}
	}
	return length
}

// Skim reads a message only for the columns that it may name.
func (in *Intake) Skim(message sensors.Message) { in.from.decode(message) }

// Next reads a message. The error says why a row is unreadable; it is a row all the same.
func (in *Intake) Next(message sensors.Message) (Kind, error) {
	f, v := in.from, in.view
	if !f.decode(message) {
		return Nothing, nil
	}
	in.refusal, in.silent = "", false
	if f.joins {
		v.hold(f, in.now.Add(f.source.MaxAge.Duration))
	}
	switch _, namesRow := f.labelRow(); {
	case f.hasLabel() && (f.joins || (namesRow || f.index > 0) && !v.hasValues(f)):
		return Label, nil
	case f.joins:
		return Nothing, f.row.Err
	}
	in.place()
	return Row, f.row.Err
}

// Silence makes the row that stands for a first source that has gone quiet.
func (in *Intake) Silence(now time.Time) {
	in.from, in.now, in.silent = in.feeders[0], now, true
	in.date, in.group, in.refusal = time.Time{}, "", ""
	if in.from.dated || in.from.grouped {
		in.refusal = Stale
	}
}

// Refuse makes the row Unplaced, for a reason.
func (in *Intake) Refuse(reason string) { in.refusal = reason }

// Place returns the row's date and group, as far as they could be read.
func (in *Intake) Place() (time.Time, string) { return in.date, in.group }

func (in *Intake) place() {
	f, row := in.from, in.from.row
	in.date, in.group = time.Time{}, ""
	if row.Err != nil {
		if f.grouped || f.dated {
			in.refusal = table.Unreadable.String()
		}
		return
	}
	// The groups and dates that a model knows of are taken unasked, once one has come.
	if f.grouped = f.grouped || f.group >= 0 && len(row.Text(f.group)) > 0; f.grouped {
		in.group = in.groupName(row.Category(f.group))
	}
	if f.dated = f.dated || f.date >= 0 && len(row.Text(f.date)) > 0; f.dated {
		var err error
		if in.date, err = f.dates.Parse(row.Text(f.date)); err != nil {
			in.date, in.refusal = time.Time{}, fmt.Sprint(f.options.Expect[f.date], " ", err)
		}
	}
}

// groupName gives all spellings of a group one name.
func (in *Intake) groupName(text []byte) string {
	if len(in.groups.Names) < stream.MaxGroups {
		return in.groups.Names[in.groups.Add(text)]
	} else if i := in.groups.Find(text); i >= 0 {
		return in.groups.Names[i]
	}
	return string(text)
}

// Reading returns the row as a model's reading, valid until the next call.
func (in *Intake) Reading() *stream.Reading {
	v := in.view
	r := &v.reading
	r.Date, r.Group, r.Reason, r.Labels = in.date, in.group, "", nil
	switch {
	case in.refusal != "" || v.err != nil:
		table.FillNaN(r.Values)
		r.Date, r.Group, r.Reason = time.Time{}, Unplaced, in.refusal
	case in.silent:
		table.FillNaN(r.Values)
		v.join(in.now)
		r.Reason = Stale
	default:
		if faults := v.encode(in.from); len(faults) > 0 {
			v.join(in.now)
			r.Reason = v.reason(faults)
		}
		if in.from.hasLabel() {
			r.Labels = in.Labels()
		}
	}
	return r
}

// Labels returns the message's reference value for each of a model's targets,
// or NaN. A classifier's is the index of a class.
func (in *Intake) Labels() []float64 {
	v := in.view
	table.FillNaN(v.labels)
	for i, target := range v.labelTargets {
		label := in.from.labels[i]
		if v.classes == nil {
			value, _ := in.from.row.Number(label.column) // NaN on any problem
			v.labels[target] = value*label.scale + label.offset
		} else if class, problem := in.from.row.Label(label.column, v.classes); problem == table.OK {
			v.labels[target] = float64(class)
		}
	}
	return v.labels
}

// Labelled reports whether the row came with a reference label.
func (in *Intake) Labelled() bool { return !in.silent && in.from.hasLabel() }

// LabelRow is the row that a Label is for, or Latest.
func (in *Intake) LabelRow() int64 {
	row, _ := in.from.labelRow()
	return row
}

// Kept returns the row's cell for one of the pipeline's Keep.
func (in *Intake) Kept(i int) []byte {
	if in.silent {
		return nil
	}
	return in.from.row.Text(in.from.keep[i])
}

// Peek returns what one message holds by itself, or nil if it holds no data.
func (in *Intake) Peek(message sensors.Message) (*stream.Reading, error) {
	v := in.view
	if !in.from.decode(message) {
		return nil, nil
	}
	v.encode(in.from)
	reading := &stream.Reading{Values: v.reading.Values}
	if in.from.hasLabel() {
		reading.Labels = in.Labels()
	}
	return reading, in.from.row.Err
}
