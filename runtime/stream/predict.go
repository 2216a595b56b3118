package stream

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
)

// Value is one named value of a reading, as a table's column would hold it.
type Value struct {
	name, text string
	number     float64
	isText     bool
}

// Number is a sensor's value, or NaN if it is missing.
func Number(name string, value float64) Value { return Value{name: name, number: value} }

// Text is a category or a group.
func Text(name, value string) Value { return Value{name: name, text: value, isText: true} }

// Time is when the reading was taken.
func Time(name string, t time.Time) Value { return Text(name, t.Format(time.RFC3339Nano)) }

// namedValues is the table of one row that Predict reads.
type namedValues struct {
	names   []string
	binding *feed.Binding
	cells   [][]byte
	row     table.Row
	reading Reading
}

// Predict answers the stream's next reading. Its values are matched to the
// model's columns as a table's are, in any order. The record is the caller's to keep.
// Between the answers of a model with a stride, it is Warming.
func (s *Stream) Predict(values ...Value) (*Record, error) {
	if len(s.batch.rows) > 0 {
		return nil, errors.New("pushed readings wait for their records: flush the stream first")
	}
	n := &s.named
	if n.binding == nil || !slices.EqualFunc(n.names, values, func(name string, v Value) bool { return name == v.name }) {
		names := make([]string, len(values))
		for i, v := range values {
			names[i] = v.name
		}
		binding, err := feed.Bind(s.schema, feed.Names{Cumulative: s.options.Cumulative}, names)
		if err != nil {
			return nil, err
		}
		n.names, n.binding, n.cells = names, binding, make([][]byte, len(values))
	}
	for i, v := range values {
		if n.cells[i] = append(n.cells[i][:0], v.text...); !v.isText {
			n.cells[i] = strconv.AppendFloat(n.cells[i], v.number, 'f', -1, 64)
		}
	}
	n.row.Set(n.cells, nil)
	n.reading.Values = n.reading.Values[:0]
	n.binding.Read(&n.row, &n.reading)
	record := &Record{Row: s.rows, Status: Warming, PValue: nan}
	keep := func(r *Record) error {
		r.CopyTo(record)
		return nil
	}
	if err := errors.Join(s.Push(&n.reading, keep), s.Flush(keep)); err != nil {
		return nil, err
	}
	return record, nil
}
