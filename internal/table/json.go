package table

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// GridKey is the JSON key of a reading that is an array. A message that is a
// bare array has this one column.
const GridKey = "x"

var errNotObject = errors.New("not a whole JSON object")

// objects reads JSON objects as rows.
type objects struct {
	columns []string
	index   *Index
	// keys remembers the column of each key met, or -1.
	keys map[string]int
	// recent holds the last object's keys in order, which the next usually shares.
	recent []knownKey
	// spread holds the column of each element of the array under GridKey, or -1,
	// where that array stands for columns without names.
	spread []int
	header []string
	// open says that a new key becomes a column, and unexpected marks those that did.
	open       bool
	unexpected map[int]bool
}

type knownKey struct {
	name   []byte
	column int
}

func newObjects(columns, header []string) *objects {
	o := &objects{header: header, unexpected: map[int]bool{}}
	o.add(columns...)
	return o
}

func (o *objects) add(names ...string) {
	for _, name := range names {
		position := slices.IndexFunc(o.header, func(h string) bool { return looseName(h) == looseName(name) })
		if position < 0 {
			position = positionOf(name)
		}
		for len(o.spread) <= position {
			o.spread = append(o.spread, -1)
		}
		if position >= 0 {
			o.spread[position] = len(o.columns)
		}
		o.columns = append(o.columns, name)
	}
	o.index, o.keys, o.recent = NewIndex(o.columns), map[string]int{}, nil
}

func (o *objects) expect(names []string) {
	for _, column := range places(names, o.columns) {
		delete(o.unexpected, column)
	}
}

// find returns a name's column, or -1.
func (o *objects) find(name string) int {
	if !o.index.Has(name) {
		if !o.open || len(o.unexpected) == mostUnexpected || len(name) >= 256 {
			return -1
		}
		o.unexpected[len(o.columns)] = true
		o.add(name)
	}
	column, _ := o.index.Find(name)
	return column
}

func isJSON(text []byte) bool {
	text = bytes.TrimSpace(text)
	if len(text) == 0 || text[0] != '[' {
		return len(text) > 0 && text[0] == '{'
	}
	// A header may start with a unit or a label in brackets.
	inner := bytes.TrimLeft(text, "[ \t\r\n")
	return len(inner) == 0 || inner[0] == '{' || text[len(text)-1] == ']' && bytes.IndexByte([]byte("-0123456789"), inner[0]) >= 0
}

// firstObject returns where a sample's JSON starts, or -1 if it is other text.
// One line may come before, since a stream can be joined in mid-line.
func firstObject(sample []line) int {
	fragment := -1
	for i, l := range sample {
		switch {
		case IsBlankOrComment(l.text):
		case isJSON(l.text) && fragment >= 0:
			return fragment
		case isJSON(l.text):
			return i
		case fragment >= 0 || !bytes.HasSuffix(l.text, []byte("}")):
			return -1
		default:
			fragment = i
		}
	}
	return -1
}

// learnObjects takes the sample's keys as the columns, with the expected ones.
func learnObjects(sample []line, opts Options) (*objects, error) {
	first := bytes.TrimSpace(sample[0].text)
	if len(first) == 1 || first[0] == '[' && bytes.IndexByte(first, '{') >= 0 {
		return nil, errors.New("this is one JSON document: write JSON Lines, with one object on each line")
	}
	var columns []string
	seen, seenLoosely := map[string]bool{}, map[string]bool{}
	var row Row
	for _, l := range sample {
		earlier := len(columns)
		err := row.eachMember(l.text, func(key []byte, _ span) {
			if name := string(key); !seen[name] && !seenLoosely[looseName(name)] && len(columns) <= MaxColumns {
				seen[name], columns = true, append(columns, name)
			}
		})
		for _, name := range columns[earlier:] {
			seenLoosely[looseName(name)] = err == nil
			seen[name] = err == nil
		}
		if err != nil {
			columns = columns[:earlier]
		}
	}
	if len(columns) > MaxColumns {
		return nil, fmt.Errorf("the objects have %w", errManyColumns)
	}
	// In a file the sample speaks for the rest, so an absent column can be an error.
	for _, name := range opts.Expect {
		mayCome := !opts.Whole || seen[GridKey] && positionOf(name) >= 0
		if mayCome && !seenLoosely[looseName(name)] && name != "" && !seen[name] {
			seen[name], columns = true, append(columns, name)
		}
	}
	return newObjects(columns, opts.Header), nil
}

// decode fills row from one object. An absent key is a missing value.
func (o *objects) decode(row *Row, text []byte) {
	row.cells = slices.Grow(row.cells[:0], len(o.columns))[:len(o.columns)]
	clear(row.cells)
	position, repeated := 0, -1
	err := row.eachMember(text, func(key []byte, value span) {
		column := o.column(key, position)
		for position++; len(row.cells) < len(o.columns); {
			row.cells = append(row.cells, span{})
		}
		if len(o.spread) > 0 && string(key) == GridKey && value.end > value.start && row.text[value.start] == '[' {
			o.spreadArray(row, value)
		}
		if column < 0 {
			return
		}
		if row.cells[column].end != 0 && !o.unexpected[column] {
			repeated = column
		}
		row.cells[column] = value
	})
	if err == nil && repeated >= 0 {
		err = fmt.Errorf("the key %q stands twice", o.columns[repeated])
	}
	if err != nil {
		row.fail(err)
	}
}

func (o *objects) spreadArray(row *Row, array span) {
	elements := row.text[array.start+1 : array.end-1]
	row.moved = cutAt(row.moved[:0], elements, ',')
	for position, cell := range row.moved[:min(len(row.moved), len(o.spread))] {
		if column := o.spread[position]; column >= 0 {
			row.cells[column] = span{array.start + 1 + cell.start, array.start + 1 + cell.end}
		}
	}
}

func (o *objects) column(key []byte, position int) int {
	if position < len(o.recent) && bytes.Equal(o.recent[position].name, key) {
		return o.recent[position].column
	}
	column, ok := o.keys[string(key)]
	if !ok {
		if column = o.find(string(key)); len(o.keys) < MaxColumns && len(key) < 256 {
			o.keys[string(key)] = column
		}
	}
	if position == len(o.recent) && position < MaxColumns {
		o.recent = append(o.recent, knownKey{})
	}
	if position < len(o.recent) && len(key) < 256 {
		o.recent[position] = knownKey{append(o.recent[position].name[:0], key...), column}
	}
	return column
}

// eachMember makes text the row's, and visits the members of the object in it.
// Bare words such as NaN pass as values, since Python and devices write them.
func (r *Row) eachMember(text []byte, visit func(key []byte, value span)) error {
	text = bytes.TrimSpace(text)
	if bytes.IndexByte(text, '\\') >= 0 {
		r.scratch = append(r.scratch[:0], text...)
		text = r.scratch
	}
	r.text = text
	if len(text) > 0 && text[0] == '[' && skipNested(text, 0) == len(text) {
		visit([]byte(GridKey), span{0, int32(len(text))})
		return nil
	}
	if len(text) < 2 || text[0] != '{' || text[len(text)-1] != '}' {
		return errNotObject
	}
	last := len(text) - 1
	for i := skipSpace(text, 1); i != last; {
		if text[i] != '"' {
			return errNotObject
		}
		key, next := jsonValue(text[:last], i)
		if i = skipSpace(text, next); next == 0 || text[i] != ':' {
			return errNotObject
		}
		value, next := jsonValue(text[:last], skipSpace(text, i+1))
		if i = skipSpace(text, next); next == 0 || text[i] != ',' && i != last {
			return errNotObject
		}
		visit(text[key.start:key.end], value)
		if i != last {
			i = skipSpace(text, i+1)
		}
	}
	return nil
}

// jsonValue finds the value at text[i:], undoing a string's escapes in place.
// It returns where the text goes on, or 0 if the value is malformed.
func jsonValue(text []byte, i int) (value span, next int) {
	if i >= len(text) {
		return value, 0
	}
	switch text[i] {
	case '"':
		end, escaped := skipString(text, i)
		if end == 0 || !escaped {
			return span{int32(i + 1), int32(end - 1)}, end
		}
		var plain string
		if json.Unmarshal(text[i:end], &plain) != nil {
			return value, 0
		}
		return span{int32(i), int32(i + copy(text[i:end], plain))}, end
	case '[', '{':
		next = skipNested(text, i)
	default:
		for next = i; next < len(text) && text[next] != ',' && text[next] > '"'; {
			next++
		}
		if next == i {
			return value, 0
		}
	}
	return span{int32(i), int32(next)}, next
}

func skipSpace(text []byte, i int) int {
	for i < len(text) && text[i] <= ' ' {
		i++
	}
	return i
}

func skipString(text []byte, i int) (next int, escaped bool) {
	for i++; i < len(text); i++ {
		switch text[i] {
		case '"':
			return i + 1, escaped
		case '\\':
			i, escaped = i+1, true
		}
	}
	return 0, false
}

func skipNested(text []byte, i int) int {
	for depth := 0; i < len(text); i++ {
		switch text[i] {
		case '[', '{':
			depth++
		case ']', '}':
			if depth--; depth == 0 {
				return i + 1
			}
		case '"':
			if i, _ = skipString(text, i); i == 0 {
				return 0
			}
			i--
		}
	}
	return 0
}
