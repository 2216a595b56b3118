package table

import (
	"bytes"
	"fmt"
	"slices"
)

// samples gives the rows of a JSON object whose inputs are lists, as a fast sensor
// sends them. Each list as long as those gives a row one element, and every row has
// the object's other values. The rows point into the object's text.
type samples struct {
	text  []byte
	cells []span
	// columns are those with lists, and elements has the lists one after another.
	columns      []int
	elements     []span
	next, length int
	line         int
}

// start reports whether a row that was just read is a block, and then makes it the first sample.
func (s *samples) start(row *Row, f *fields, opts *Options) bool {
	s.next, s.length, s.columns, s.elements = 0, 0, s.columns[:0], s.elements[:0]
	if !opts.Blocks || row.Err != nil || bytes.IndexByte(row.text, '[') < 0 {
		return false
	}
	length := 0
	for _, name := range opts.Inputs {
		column, err := f.index.Find(name)
		if err != nil || slices.Contains(s.columns, column) {
			continue
		}
		if n := s.cut(row, column); n > 0 && length > 0 && n != length {
			row.fail(fmt.Errorf("%q has %d samples and %q has %d", f.columns[s.columns[0]], length, name, n))
			return false
		} else if n > 0 {
			length = n
		}
	}
	// A lone list under GridKey is a whole window of all the inputs.
	if length == 0 || len(s.columns) == 1 && len(opts.Inputs) > 1 && f.columns[s.columns[0]] == GridKey {
		return false
	}
	for column := range row.cells {
		if slices.Contains(s.columns, column) {
			continue
		}
		if n := s.cut(row, column); n > 0 && n != length {
			s.columns, s.elements = s.columns[:len(s.columns)-1], s.elements[:len(s.elements)-n]
		}
	}
	// The text may be the row's scratch space, which must now outlast the row.
	s.text, s.cells, s.length, s.line, row.scratch = row.text, append(s.cells[:0], row.cells...), length, row.Line, nil
	s.read(row)
	return true
}

// cut adds a column whose cell is a flat list, and returns its length, or else 0.
func (s *samples) cut(row *Row, column int) int {
	if column >= len(row.cells) {
		return 0
	}
	text, from := row.text[:row.cells[column].end], len(s.elements)
	i := int(row.cells[column].start)
	for opens := byte('['); i < len(text) && text[i] == opens; opens = ',' {
		if i = skipSpace(text, i+1); i == len(text) || text[i]|0x20 == '{' {
			break
		}
		value, next := jsonValue(text, i)
		if next == 0 {
			break
		}
		if s.elements, i = append(s.elements, value), skipSpace(text, next); i == len(text)-1 && text[i] == ']' {
			s.columns = append(s.columns, column)
			return len(s.elements) - from
		}
	}
	s.elements = s.elements[:from]
	return 0
}

func (s *samples) remain() bool { return s.next < s.length }

// read makes row the next sample.
func (s *samples) read(row *Row) {
	row.Line, row.Err, row.Follows, row.text, row.cells = s.line, nil, s.next > 0, s.text, append(row.cells[:0], s.cells...)
	for i, column := range s.columns {
		row.cells[column] = s.elements[i*s.length+s.next]
	}
	s.next++
}

// isBlock reports whether a line of JSON is a block of samples.
func isBlock(text []byte, opts Options) bool {
	if !opts.Blocks || len(text) > MaxLine {
		return false
	}
	f, row := newFields(opts.Expect, nil), Row{}
	f.expect(opts.Expect, false)
	f.decode(&row, text, false)
	return new(samples).start(&row, f, &opts)
}
