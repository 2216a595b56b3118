package table

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// mostUnexpected bounds the columns that a decoder takes up unasked.
const mostUnexpected = 256

// Decoder reads one message or line at a time, for sources that do their own
// framing. Its columns are the expected ones and those that messages bring. They
// only grow, so a column keeps its number; one that a message lacks is missing.
type Decoder struct {
	opts    Options
	objects *objects // holds the columns
	text    *layout
	from    []int  // where each column stands in a line of text
	header  []line // the last header line, until a row follows it
	json    *dialect
	row     Row
}

// NewDecoder returns a decoder for one source.
func NewDecoder(opts Options) *Decoder {
	d := &Decoder{opts: opts, objects: newObjects(nil, opts.Header), json: newDialect(opts.Missing)}
	d.opts.Expect, d.objects.open = nil, true
	d.Expect(opts.Expect)
	return d
}

// Columns returns the columns so far.
func (d *Decoder) Columns() []string { return d.objects.columns }

// Expect makes sure of a column for each name.
func (d *Decoder) Expect(names []string) {
	o, absent := d.objects, []string(nil)
	for _, name := range names {
		if !slices.Contains(d.opts.Expect, name) {
			d.opts.Expect = append(d.opts.Expect, name)
		}
		// Another spelling serves, except for a model that reads both T and t.
		column, err := o.index.Find(name)
		if (err != nil || o.columns[column] != name && slices.Contains(names, o.columns[column])) && !slices.Contains(absent, name) {
			absent = append(absent, name)
		}
	}
	o.add(absent...)
	o.expect(names)
}

// Restart forgets any header, for a source that begins afresh.
func (d *Decoder) Restart() { d.text, d.from, d.header = nil, nil, nil }

// Fresh returns a decoder that expects the same, and has read nothing.
func (d *Decoder) Fresh() *Decoder { return NewDecoder(d.opts) }

// Decode reads a JSON object or array, or a line of delimited text. It returns
// nil for a line without data, such as a header. A message that cannot be read
// gives a row with its Err set. The row is valid until the next call, and as
// long as the message is unchanged.
func (d *Decoder) Decode(message []byte) *Row {
	row := &d.row
	row.Line, row.Err, row.dialect = row.Line+1, nil, d.json
	message = bytes.TrimRight(bytes.TrimPrefix(message, []byte("\ufeff")), "\r\n")
	message = slices.Clip(message) // the fast paths read spare capacity, which is the caller's
	switch {
	case len(message) > MaxLine:
		row.fail(ErrLongLine)
		return row
	case len(bytes.TrimSpace(message)) == 0:
		return nil
	case isJSON(message):
		d.objects.decode(row, message)
		return row
	case d.text == nil:
		if err := d.learn(message); err != nil {
			row.fail(err)
			return row
		} else if d.text == nil {
			return nil
		}
	}
	row.dialect = d.text.dialect
	switch d.text.decode(row, message) {
	case noRow:
		return nil
	case openQuote:
		row.fail(errOpenQuote)
	default:
	}
	if row.Err == nil && d.from == nil {
		row.text, row.cells = message, slices.Grow(row.cells[:0], len(d.Columns()))[:len(d.Columns())]
		clear(row.cells)
		row.cells[0].end = int32(len(message))
	} else if row.Err == nil {
		if len(d.from) < len(d.Columns()) {
			d.from = places(d.Columns(), d.text.columns)
		}
		row.pick(d.from)
	}
	return row
}

// learn settles the layout of text once a line proves to be data with expected
// columns. Until then nothing is fixed, so a device's start-up noise does no harm.
func (d *Decoder) learn(message []byte) error {
	sample := []line{{text: bytes.Clone(message), number: d.row.Line}}
	text, found, err := d.layoutOf(sample)
	if err == nil && found && text.header != nil {
		d.header = sample
		return nil
	}
	if d.header != nil {
		sample = slices.Concat(d.header, sample)
		text, found, err = d.layoutOf(sample)
	}
	switch {
	case err != nil:
		return err
	case text.certain && found:
		for _, name := range text.columns {
			d.objects.find(name)
		}
		d.text, d.from = text, places(d.Columns(), text.columns)
	case text.certain && slices.Equal(d.opts.Expect, []string{GridKey}) && text.dialect.point == '.':
		d.text = text // the whole line is the grid
	case isComment(message), d.header != nil && text.firstRow == len(sample):
	case text.certain && text.header == nil:
		return errors.New("no header has named the columns: send one, or name them in the settings")
	default:
		return fmt.Errorf("neither JSON nor a row or header with %s", List(d.opts.Expect))
	}
	return nil
}

// layoutOf also reports whether the text has any expected column.
func (d *Decoder) layoutOf(sample []line) (*layout, bool, error) {
	text, err := learnLayout(sample, d.opts)
	if err != nil {
		return nil, false, err
	}
	return text, slices.ContainsFunc(d.opts.Expect, NewIndex(text.columns).Has), nil
}

// places returns where each name stands among columns, or -1.
func places(names, columns []string) []int {
	index, from := NewIndex(columns), make([]int, len(names))
	for i, name := range names {
		if from[i] = -1; index.Has(name) {
			from[i], _ = index.Find(name)
		}
	}
	return from
}
