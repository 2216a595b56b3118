package table

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// Decoder reads one message or line at a time, for sources that do their own
// framing. Its rows always have the columns of Options.Expect, in that order;
// one that a message lacks is missing.
type Decoder struct {
	opts    Options
	objects *objects
	text    *layout
	from    []int  // where each expected column stands in a line of text
	header  []line // the last header line, until a row follows it
	json    *dialect
	row     Row
}

// NewDecoder returns a decoder for one source.
func NewDecoder(opts Options) *Decoder {
	return &Decoder{opts: opts, objects: newObjects(opts.Expect, opts.Header), json: newDialect(opts.Missing)}
}

// Columns returns the expected columns.
func (d *Decoder) Columns() []string { return d.opts.Expect }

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
		row.text, row.cells = message, append(row.cells[:0], span{0, int32(len(message))})
	} else if row.Err == nil {
		row.pick(d.from)
	}
	return row
}

// learn settles the layout of text once a line proves to be data with expected
// columns. Until then nothing is fixed, so a device's start-up noise does no harm.
func (d *Decoder) learn(message []byte) error {
	sample := []line{{text: bytes.Clone(message), number: d.row.Line}}
	text, from, err := d.layoutOf(sample)
	if err == nil && from != nil && text.header != nil {
		d.header = sample
		return nil
	}
	if d.header != nil {
		sample = slices.Concat(d.header, sample)
		text, from, err = d.layoutOf(sample)
	}
	switch {
	case err != nil:
		return err
	case text.certain && from != nil:
		d.text, d.from = text, from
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

// layoutOf also returns where the expected columns stand, or nil if none does.
func (d *Decoder) layoutOf(sample []line) (*layout, []int, error) {
	text, err := learnLayout(sample, d.opts)
	if err != nil {
		return nil, nil, err
	}
	index, found := NewIndex(text.columns), false
	from := slices.Repeat([]int{-1}, len(d.opts.Expect))
	for i, name := range d.opts.Expect {
		if index.has(name) {
			from[i], _ = index.Find(name)
			found = true
		}
	}
	if !found {
		from = nil
	}
	return text, from, nil
}
