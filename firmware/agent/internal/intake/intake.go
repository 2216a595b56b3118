// Package intake decodes the messages of a pipeline's sources into rows, and
// joins the sources by name. Each running model reads those rows with a [Reader] of its own.
package intake

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/sensors"
)

const (
	// Stale is the reason of a fault whose channel has been silent past its max_age.
	Stale = "stale"
	// Latest stands for the row of a label that names none.
	Latest = -1
)

var errSilent = errors.New(Stale)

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
	sources  []*source
	senders  int // counts them
	devices  feed.Groups
	from     *sender
	now      time.Time
}

// New returns a pipeline's intake. The schema helps to tell a header from other text.
func New(settings *config.Settings, pipeline config.Pipeline, s *schema.Schema) *Intake {
	in := &Intake{settings: pipeline}
	for i, name := range pipeline.From {
		in.sources = append(in.sources, newSource(settings.Source(name), i, pipeline, s))
		in.sender(in.sources[i], "")
	}
	return in
}

func (in *Intake) source(name string) *source {
	return in.sources[slices.Index(in.settings.From, name)]
}

// Joins reports whether a source only adds its values to the rows of others.
func (in *Intake) Joins(source string) bool { return in.source(source).joins }

// HasDevices reports whether a source's topics name devices.
func (in *Intake) HasDevices(source string) bool { return in.source(source).wildcards > 0 }

// Begin starts on a batch from a source, which arrived at now.
func (in *Intake) Begin(source string, fresh bool, now time.Time) {
	in.from, in.now = in.source(source).senders[""], now
	if fresh {
		for _, s := range in.from.senders {
			s.decoder.Restart()
			s.sawRow = false
		}
	}
}

// Turn turns to the sender of the first message, and returns how many in a row are that one's.
func (in *Intake) Turn(messages []sensors.Message) (length int) {
	in.from = in.sender(in.from.source, messages[0].Topic)
	for length < len(messages) && messages[length].Topic == messages[0].Topic {
		length++
	}
	return length
}

// Device names the sender, if its source has several.
func (in *Intake) Device() string { return in.from.device }

// Preface returns how many of a sender's messages are a table's title and header,
// to be skimmed. Taken one by one, a title would count as an unreadable row.
func (in *Intake) Preface(messages []sensors.Message) (length int) {
	if in.from.sawRow || len(messages) < 2 {
		return 0
	}
	return in.from.decoder.Preface(func(yield func([]byte) bool) {
		for _, message := range messages {
			if message.TooLong || !yield(message.Text) {
				return
			}
		}
	})
}

// Skim reads a message only for the columns that it may name. It reports whether it holds a row, and why that is unreadable.
func (in *Intake) Skim(message sensors.Message) (isRow bool, err error) {
	if !in.from.decode(message) {
		return false, nil
	}
	for in.More() {
		if row := in.from.decoder.More(); row != nil {
			in.from.row = row
		}
	}
	return true, in.from.row.Err
}

// Forget drops the values that skimmed messages have left to wait for others.
func (in *Intake) Forget() { in.from.decoder.Forget() }

// More reports whether the last message may hold another row, for which Next must be given it again.
func (in *Intake) More() bool { return in.from.decoder.HasMore() }

// Next reads a message, and tells its kind by what a model finds in it. The error
// says why a row is unreadable; it is a row all the same.
func (in *Intake) Next(message sensors.Message, by *Reader) (Kind, error) {
	from := in.from
	isRow := from.decode(message)
	if from.joins && isRow && from.row.Err == nil {
		by.read(from, from.row, &by.reading)
		from.hold(message.Text, by.reading.Group, in.now)
	} else if from.joins && !table.IsBlankOrComment(message.Text) && (isRow || !from.decoder.Gathers()) || message.TooLong {
		from.lose(in.now)
	}
	if !isRow {
		return Nothing, nil
	}
	hasValues := func() bool { return len(by.read(from, from.row, &by.reading)) < max(1, len(by.Schema.Features)) }
	switch _, namesRow := from.labelRow(); {
	case by.Labelled() && (from.joins || (namesRow || from.index > 0) && !hasValues()):
		return Label, nil
	case from.joins:
		return Nothing, from.row.Err
	}
	return Row, cmp.Or(from.row.Err, from.cut)
}

// Silence makes the row that stands for a first source, or one of its devices, that has gone quiet.
func (in *Intake) Silence(device string, now time.Time) {
	in.from, in.now = cmp.Or(in.sources[0].devices[device], in.sources[0].senders[""]), now
	in.from.row = &table.Row{Err: errSilent}
}

// LabelRow is the row that a Label is for, or Latest, and the run if it names one.
func (in *Intake) LabelRow() (row int64, run string) {
	row, _ = in.from.labelRow()
	return row, string(in.from.row.Text(in.from.labelledRun))
}

// Kept returns the row's cell for one of the pipeline's Keep.
func (in *Intake) Kept(i int) []byte { return in.from.row.Text(in.from.keep[i]) }
