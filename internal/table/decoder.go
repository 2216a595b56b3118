package table

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// Decoder reads one message or line at a time, for sources that do their own
// framing. Its columns are the expected ones and those that messages bring. They
// only grow, so a column keeps its number; one that a message lacks is missing.
type Decoder struct {
	opts   Options
	fields *fields // holds the columns
	named  *dialect
	row    Row
	count  int

	text   *layout
	from   []int  // where each column stands in a line of text
	header []line // the last header line and the details below it, until a row follows
	// longHeader says that it is a long table's, whose rows hold the expected names.
	longHeader bool
	// proven counts the rows of values that text has read. Until there are a few, it may be a banner's.
	proven  int
	endings endings
	// sawPairs says that a line of name:value has brought something expected.
	sawPairs bool
	spare    []span

	// inner holds the rows of the last message that are still to be read.
	inner   [][]byte
	wrapped bool
	samples samples
	// pivot aligns the reports of a long table, and wide says that a row has shown there is none.
	pivot   *pivot
	wide    bool
	aligned Row
}

const enoughProof = 3

// NewDecoder returns a decoder for one source.
func NewDecoder(opts Options) *Decoder {
	d := &Decoder{opts: opts, fields: newFields(nil, opts.Header), named: newDialect(opts)}
	d.opts.Expect, d.fields.open = nil, true
	d.Expect(opts.Expect)
	return d
}

// Columns returns the columns so far.
func (d *Decoder) Columns() []string { return d.fields.columns }

// Expect makes sure of a column for each name.
func (d *Decoder) Expect(names []string) {
	f, absent := d.fields, []string(nil)
	for _, name := range names {
		if !slices.Contains(d.opts.Expect, name) {
			d.opts.Expect = append(d.opts.Expect, name)
		}
		// Another spelling serves, except for a model that reads both T and t.
		column, err := f.index.Find(name)
		if (err != nil || f.columns[column] != name && slices.Contains(names, f.columns[column])) && !slices.Contains(absent, name) {
			absent = append(absent, name)
		}
	}
	f.add(absent...)
	if f.expect(names, d.opts.Partial); d.pivot != nil {
		d.pivot.expect(d.Columns(), d.opts)
	}
}

// Await adds to the Inputs of its options, for a further model.
func (d *Decoder) Await(inputs []string) {
	d.opts.Inputs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.opts.Inputs, inputs))))
	d.Expect(inputs)
}

// Restart forgets any header, for a source that begins afresh.
func (d *Decoder) Restart() {
	d.text, d.from, d.header, d.longHeader, d.proven = nil, nil, nil, false, 0
}

// Preface looks at a source's first lines together, as at a file's. If they have a
// header with expected columns it takes their layout, and returns how many stand above the data.
func (d *Decoder) Preface(lines iter.Seq[[]byte]) (length int) {
	var sample []line
	rows := 0
	for text := range lines {
		if text = bytes.TrimPrefix(text, []byte("\ufeff")); len(bytes.TrimSpace(text)) > 0 {
			sample = append(sample, line{text: text, number: length})
		}
		if length++; mayBeData(text) && !isLetter(text[0]) {
			rows++
		}
		if rows == sampleLines || length == MaxPreface {
			break
		}
	}
	if first, _ := firstPairs(sample, d.opts, false); len(sample) == 0 || first >= 0 || firstObject(sample) >= 0 {
		return 0
	}
	text, found, err := d.layoutOf(sample)
	if err != nil || !found || text.header == nil {
		return 0
	} else if text.firstRow == len(sample) || !text.certain {
		return text.headerLine + 1
	}
	d.adopt(text)
	d.proven = enoughProof
	return sample[text.firstRow].number
}

// Decode reads a JSON object or array, a line of name:value, or a line of
// delimited text. It returns nil for a message that makes no row, such as a header
// or one sensor's report. A message that cannot be read gives a row with its Err
// set. The row is valid until the next call, and as long as the message is unchanged.
func (d *Decoder) Decode(message []byte) *Row {
	d.count, d.inner = d.count+1, nil
	return d.firstOf(d.decode(message))
}

// HasMore reports whether the last message may make another row.
func (d *Decoder) HasMore() bool {
	return d.samples.remain() || len(d.inner) > 0 || d.pivot != nil && len(d.pivot.ready) > 0
}

// More returns the last message's next row, or nil.
func (d *Decoder) More() *Row {
	if d.samples.remain() {
		d.samples.read(&d.row)
		return &d.row
	}
	for d.HasMore() {
		if d.pivot != nil && d.pivot.next(&d.aligned, d.pivot.dialect) {
			return &d.aligned
		}
		text := d.inner[0]
		d.inner = d.inner[1:]
		d.row.Err = nil
		d.fields.decode(&d.row, text, false)
		if row := d.align(&d.row, false); row != nil {
			return row
		}
	}
	return nil
}

// DecodeUnended is Decode for a last line that has no line end. The note says if it looks cut.
func (d *Decoder) DecodeUnended(message []byte) (row *Row, note string) {
	before := d.endings
	d.count, d.inner = d.count+1, nil
	row, isPairs := d.decode(message)
	if row != nil && row.Err == nil && !isJSON(message) {
		note = before.check(row)
	}
	return d.firstOf(row, isPairs), note
}

func (d *Decoder) firstOf(row *Row, isPairs bool) *Row {
	if row = d.align(row, isPairs); row == nil && d.HasMore() {
		return d.More()
	}
	return row
}

// Forget drops the reports so far, which were read only for their layout.
func (d *Decoder) Forget() { d.pivot = nil }

// Gathers reports whether messages are reports that make rows together.
func (d *Decoder) Gathers() bool { return d.pivot != nil }

// align passes a row on, or takes it as a report of a long table.
func (d *Decoder) align(row *Row, isPairs bool) *Row {
	if row == nil || d.wide || d.opts.Clock == nil || d.opts.Long == NotLong {
		return row
	}
	if d.pivot == nil {
		if row.Err != nil {
			return row
		}
		present := d.cellsIn(row, d.opts.Inputs)
		var shape *longShape
		if present+d.cellsIn(row, d.opts.Targets) == 0 || d.opts.InsistsLong {
			var err error
			if shape, err = findLong(d.Columns(), []*Row{row}, d.opts); err != nil {
				row.fail(err)
				return row
			}
		}
		if shape == nil && isPairs && present < len(d.opts.Inputs) && !d.opts.Partial {
			shape = &longShape{value: -1, unit: -1, quality: -1}
		}
		if shape == nil {
			d.wide = present > 0
			return row
		}
		d.pivot = newPivot(shape, d.Columns(), d.opts)
	}
	if len(d.pivot.columns) < len(d.Columns()) {
		d.pivot.expect(d.Columns(), d.opts)
	}
	// A whole row may come among reports, and a status message may have passed for a report.
	if p := d.pivot; row.Err == nil && len(p.names) > 0 && !d.opts.InsistsLong && (len(row.Text(p.names[0])) == 0 || len(p.claimed) == 0 && d.cellsIn(row, d.opts.Inputs)+d.cellsIn(row, d.opts.Targets) > 0) {
		if len(p.claimed) == 0 && len(p.ready) == 0 {
			d.pivot = nil
		}
		return row
	}
	d.pivot.add(row)
	return nil
}

// cellsIn counts the names that a row has a cell for.
func (d *Decoder) cellsIn(row *Row, names []string) int {
	return countFunc(names, func(name string) bool {
		column, err := d.fields.index.Find(name)
		return err == nil && len(row.Text(column)) > 0
	})
}

func (d *Decoder) decode(message []byte) (row *Row, isPairs bool) {
	row = &d.row
	row.Line, row.Err, row.Follows, row.dialect, d.samples.length = d.count, nil, false, d.named, 0
	message = bytes.TrimRight(bytes.TrimPrefix(message, []byte("\ufeff")), "\r\n")
	message = slices.Clip(message) // the fast paths read spare capacity, which is the caller's
	switch {
	case len(message) > MaxLine:
		row.fail(ErrLongLine)
		return row, false
	case len(bytes.TrimSpace(message)) == 0:
		return nil, false
	case isJSON(message):
		return d.decodeJSON(message), false
	}
	if d.text != nil {
		if row = d.decodeText(message); row == nil || row.Err == nil && d.proven >= enoughProof {
			return row, false
		}
		row = &d.row
	}
	if d.decodePairs(message) {
		return row, true
	}
	if d.text == nil || d.proven < enoughProof {
		return d.relearn(message), false
	}
	return row, false
}

func (d *Decoder) decodeJSON(message []byte) *Row {
	trimmed := bytes.TrimSpace(message)
	if d.fields.decode(&d.row, message, false); trimmed[0] == '[' && bytes.HasPrefix(trimmed[skipSpace(trimmed, 1):], []byte("{")) {
		if members := membersOf(trimmed); len(members) > 0 && d.row.Err == nil {
			d.inner = tableOf(members)
		}
	} else if readable := d.row.Err == nil; d.samples.start(&d.row, d.fields, &d.opts) || readable && d.row.Err != nil {
		return &d.row
	} else if (d.wrapped || !d.wide || d.row.Err != nil) && !d.opts.Partial && bytes.IndexByte(message, '[') >= 0 {
		d.inner, _ = unwrap(message, d.opts, false)
	}
	if len(d.inner) > 0 {
		d.wrapped = true
		return nil
	}
	return &d.row
}

// decodePairs reads a line of name:value, if it is one that brings something expected.
func (d *Decoder) decodePairs(message []byte) bool {
	if !d.sawPairs {
		names := pairNames(message)
		if d.sawPairs = namesAny(names, d.opts.Expect) || HasLongNames(names, d.opts.Long); !d.sawPairs {
			return false
		}
	} else if !bytes.ContainsAny(message, ":=") || isComment(message) {
		return false
	}
	row := Row{Line: d.count, dialect: d.named, cells: d.spare}
	if d.fields.decode(&row, message, true); errors.Is(row.Err, errNotPairs) {
		return false
	}
	d.row, d.spare = row, d.row.cells
	d.endings.add(&d.row)
	return true
}

func (d *Decoder) decodeText(message []byte) *Row {
	row := &d.row
	row.Err, row.dialect = nil, d.text.dialect
	switch d.text.decode(row, message) {
	case noRow:
		return nil
	case totalsRow:
		if d.text.valuesFirst {
			return nil
		}
	case openQuote:
		row.fail(errOpenQuote)
	default:
	}
	if row.Err != nil {
		return row
	}
	if d.endings.add(row); d.from == nil {
		row.text, row.cells = message, slices.Grow(row.cells[:0], len(d.Columns()))[:len(d.Columns())]
		clear(row.cells)
		row.cells[0].end = int32(len(message))
		return row
	}
	if len(d.from) < len(d.Columns()) {
		d.from = places(d.Columns(), d.text.columns)
	}
	row.pick(d.from)
	return row
}

// relearn reads a line while the layout of text is in doubt. A line that has
// more values in another layout overrules it, so a device's start-up noise does no harm.
func (d *Decoder) relearn(message []byte) *Row {
	old, oldFrom, oldValues := d.text, d.from, 0
	if old != nil {
		if oldValues = d.row.values(); d.row.Err == nil && 2*oldValues > len(old.columns) {
			d.proven++
			return &d.row
		}
	}
	d.text = nil
	err := d.learn(message)
	if d.text != nil {
		if row := d.decodeText(message); old == nil || row != nil && row.Err == nil && row.values() > oldValues {
			d.proven = 0
			return row
		}
	}
	switch d.text, d.from = old, oldFrom; {
	case old != nil && err == nil && len(d.header) > 0 && d.header[len(d.header)-1].number == d.count:
		d.text = nil
		return nil
	case old != nil:
		if row := d.decodeText(message); row == nil || row.Err != nil {
			return row
		}
		d.proven++
	case err == nil:
		return nil
	default:
		d.row.Err = nil
		d.row.fail(err)
	}
	return &d.row
}

// values counts the cells that hold a number or a date.
func (r *Row) values() (n int) {
	for column := range r.cells {
		if isMeasured(r.Text(column)) || isValue(r.Text(column)) {
			n++
		}
	}
	return n
}

// learn takes the layout of text from a line that proves to be data with expected columns.
func (d *Decoder) learn(message []byte) error {
	sample := []line{{text: bytes.Clone(message), number: d.count}}
	text, found, err := d.layoutOf(sample)
	if err == nil && found && text.header != nil && (!d.longHeader || !bytes.ContainsAny(message, "0123456789")) {
		d.header, d.longHeader = sample, HasLongNames(text.columns, d.opts.Long)
		return nil
	}
	if d.header != nil {
		// Words that passed for a header must not hide a row that the settings name.
		below := slices.Concat(d.header, sample)
		under, underFound, underErr := d.layoutOf(below)
		if d.longHeader || err != nil || !found || !text.certain || underErr != nil || underFound && under.header != nil && under.separator == text.separator {
			sample, text, found, err = below, under, underFound, underErr
		}
	}
	switch {
	case err != nil:
		return err
	case text.certain && found:
		d.adopt(text)
	case text.certain && slices.Equal(d.opts.Expect, []string{GridKey}) && text.dialect.point == '.':
		d.text, d.from = text, nil // the whole line is the grid
	case isComment(message):
	case d.header != nil && text.firstRow == len(sample):
		d.header = sample[:min(len(sample), sampleLines)]
	case text.certain && text.header == nil:
		return errors.New("no header has named the columns: send one, or name them in the settings")
	default:
		return fmt.Errorf("neither JSON nor a row or header with %s", List(d.opts.Expect))
	}
	return nil
}

func (d *Decoder) adopt(text *layout) {
	for _, name := range text.columns {
		d.fields.find(name)
	}
	d.text, d.from = text, places(d.Columns(), text.columns)
}

// layoutOf also reports whether the text has any expected column, or is a long table's.
func (d *Decoder) layoutOf(sample []line) (*layout, bool, error) {
	opts := d.opts
	if HasLongNames(opts.Header, opts.Long) {
		opts.Expect = nil
	}
	text, err := learnLayout(sample, opts)
	if err != nil {
		return nil, false, err
	}
	return text, slices.ContainsFunc(d.opts.Expect, NewIndex(text.columns).Has) || d.opts.Clock != nil && HasLongNames(text.columns, d.opts.Long), nil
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
