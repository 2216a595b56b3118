package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// mostUnexpected bounds the columns that a decoder takes up unasked.
	mostUnexpected = 256
	// mostElements is the longest array whose elements become columns unasked.
	mostElements = 64
	longestPath  = 256
	mostFields   = 4 * MaxColumns
)

// fields reads rows whose values come with their names: JSON objects, and lines
// of name:value. A nested value is named by its path, as in a.b.0.
type fields struct {
	columns []string
	index   *Index
	// root leads to the paths met so far, of which there are known.
	root  *field
	known int
	// within holds the loose names of the objects and arrays that have columns inside.
	within map[string]bool
	// spread holds the column of each element of the array under GridKey, or -1,
	// where that array stands for columns without names.
	spread []int
	header []string
	// open says that a new path becomes a column, and unexpected marks those that did.
	open       bool
	unexpected map[int]bool
	// short holds the expected names that may stand for the end of a path.
	short map[string]*shortName
	// learn, if set, is told every path in place of reading its value.
	learn func(path string)

	// Of the row being read:
	shortened []shortened
	repeated  int
	tooDeep   bool
	pairs     []pair
}

// field is one path.
type field struct {
	key, path    string
	column       int // or -1
	holdsColumns bool
	short        *shortName
	// plain says that the key is written as it is, without escapes.
	plain    bool
	children map[string]*field
	// recent holds the last object's members in order, which the next usually shares.
	recent, elements []*field
}

// shortName is an expected name, which serves for the one path that ends in it
// until it comes by itself.
type shortName struct {
	column int
	path   string
	came   bool
}

type shortened struct {
	*field
	value span
}

// nowhere stands for the paths past the limits.
var nowhere = &field{column: -1}

func (m *field) isAt(text []byte) bool {
	return m.plain && len(text) > len(m.key) && text[len(m.key)] == '"' && string(text[:len(m.key)]) == m.key
}

func newFields(columns, header []string) *fields {
	f := &fields{header: header, unexpected: map[int]bool{}, within: map[string]bool{}, short: map[string]*shortName{}}
	f.add(columns...)
	return f
}

func (f *fields) add(names ...string) {
	for _, name := range names {
		loose := looseName(name)
		position := slices.IndexFunc(f.header, func(h string) bool { return looseName(h) == loose })
		if position < 0 {
			position = positionOf(name)
		}
		for len(f.spread) <= position {
			f.spread = append(f.spread, -1)
		}
		if position >= 0 {
			f.spread[position] = len(f.columns)
		}
		for i := range len(loose) {
			if loose[i] == '.' {
				f.within[loose[:i]] = true
			}
		}
		f.columns = append(f.columns, name)
	}
	f.index, f.root, f.known = NewIndex(f.columns), &field{column: -1}, 0
}

// expect marks columns as needed, and lets them stand for the ends of paths unless exact.
func (f *fields) expect(names []string, exact bool) {
	for i, column := range places(names, f.columns) {
		if loose := looseName(names[i]); column >= 0 && !exact && f.short[loose] == nil {
			f.short[loose] = &shortName{column: column}
		}
		delete(f.unexpected, column)
	}
	f.root, f.known = &field{column: -1}, 0
}

// find returns a name's column, or -1.
func (f *fields) find(name string) int {
	if !f.index.Has(name) {
		if !f.open || len(f.unexpected) == mostUnexpected || len(name) >= longestPath {
			return -1
		}
		f.unexpected[len(f.columns)] = true
		f.add(name)
	}
	column, _ := f.index.Find(name)
	return column
}

func (f *fields) newField(parent *field, key string) *field {
	m := &field{key: key, path: ValidText(key), column: -1, plain: !strings.ContainsAny(key, `"\`)}
	if parent.path != "" {
		m.path = parent.path + "." + m.path
	}
	loose := looseName(m.path)
	if f.known++; f.index.Has(m.path) {
		m.column, _ = f.index.Find(m.path)
	}
	m.holdsColumns = f.within[loose]
	if short := f.short[loose]; short != nil {
		short.came = true
	}
	for end := range pathEnds(loose) {
		if short := f.short[end]; short != nil && (m.column < 0 || f.short[loose] == nil) {
			m.short = short
			break
		}
	}
	return m
}

// child returns the member of an object that has a key, and expects it at that position next time.
func (f *fields) child(parent *field, key []byte, position int) *field {
	if position < len(parent.recent) && parent.recent[position].key == string(key) {
		return parent.recent[position]
	}
	m := parent.children[string(key)]
	if m == nil {
		if len(parent.path)+len(key) >= 4*longestPath {
			return nowhere
		}
		if m = f.newField(parent, string(key)); f.known > mostFields {
			return m
		} else if parent.children == nil {
			parent.children = map[string]*field{}
		}
		parent.children[m.key] = m
	}
	if position == len(parent.recent) && position < MaxColumns {
		parent.recent = append(parent.recent, m)
	} else if position < len(parent.recent) {
		parent.recent[position] = m
	}
	return m
}

func (f *fields) element(parent *field, position int) *field {
	if position == len(parent.elements) && f.known < mostFields && (position < mostElements || parent.holdsColumns) {
		parent.elements = append(parent.elements, f.newField(parent, strconv.Itoa(position)))
	}
	if position < len(parent.elements) {
		return parent.elements[position]
	}
	return nowhere
}

// enters reports whether what lies within a field may be wanted.
func (f *fields) enters(m *field) bool {
	return m.holdsColumns || m != nowhere && (f.open || f.learn != nil || len(f.short) > 0)
}

// spreads reports whether the elements of the array that starts text may become columns unasked.
func (f *fields) spreads(m *field, text []byte, isList bool) bool {
	if m.path == GridKey || isList && f.learn == nil {
		return false
	} else if !isList {
		return true
	}
	return strings.Count(string(text[:skipNested(text, 0)]), ",") < mostElements
}

// set gives a field its value. One that is not plain, such as an object, gets no column unasked.
func (f *fields) set(row *Row, m *field, value span, plain bool) {
	if m.column < 0 && plain && m != nowhere {
		if f.learn != nil {
			f.learn(m.path)
		} else if f.open && len(f.unexpected) < mostUnexpected {
			m.column = f.find(m.path)
		}
	}
	if m.short != nil && plain && !m.short.came {
		f.shortened = append(f.shortened, shortened{m, value})
	}
	if m.column < 0 {
		return
	}
	for len(row.cells) <= m.column {
		row.cells = append(row.cells, span{})
	}
	if row.cells[m.column].end != 0 && !f.unexpected[m.column] {
		f.repeated = m.column
	}
	row.cells[m.column] = value
}

// decode fills row from one object, or one line of pairs. An absent name is a missing value.
func (f *fields) decode(row *Row, text []byte, isPairs bool) {
	row.cells = slices.Grow(row.cells[:0], len(f.columns))[:len(f.columns)]
	clear(row.cells)
	f.repeated, f.shortened = -1, f.shortened[:0]
	var err error
	if isPairs {
		err = f.readPairs(row, text)
	} else {
		err = f.readJSON(row, text)
	}
	if err == nil && f.repeated >= 0 {
		err = fmt.Errorf("the key %q stands twice", f.columns[f.repeated])
	}
	for _, s := range f.shortened {
		switch short := s.short; {
		case short.came || err != nil:
		case short.path == "" || short.path == s.path:
			short.path, row.cells[short.column] = s.path, s.value
		default:
			err = errSeveralPaths(f.columns[short.column], short.path, s.path)
		}
	}
	if err != nil {
		row.fail(err)
	}
}

func (f *fields) spreadArray(row *Row, array span) {
	elements := row.text[array.start+1 : array.end-1]
	row.moved = cutAt(row.moved[:0], elements, ',')
	for position, cell := range row.moved[:min(len(row.moved), len(f.spread))] {
		if column := f.spread[position]; column >= 0 {
			row.cells[column] = span{array.start + 1 + cell.start, array.start + 1 + cell.end}
		}
	}
}

// pathsOf lists the paths that hold values in a sample, in the order of their coming.
func pathsOf(sample []line, isPairs bool) []string {
	var paths []string
	seen, seenLoosely := map[string]bool{}, map[string]bool{}
	f := newFields(nil, nil)
	f.learn = func(path string) {
		if !seen[path] && len(paths) <= MaxColumns {
			if seen[path] = true; !seenLoosely[looseName(path)] {
				paths = append(paths, path)
			}
		}
	}
	var row Row
	for _, l := range sample {
		earlier := len(paths)
		row.Err = nil
		f.decode(&row, l.text, isPairs)
		for _, path := range paths[earlier:] {
			seen[path], seenLoosely[looseName(path)] = row.Err == nil, row.Err == nil
		}
		if row.Err != nil {
			paths = paths[:earlier]
		}
	}
	return paths
}

// learnFields takes the sample's paths as the columns, with the expected ones.
func learnFields(sample []line, isPairs bool, opts Options) (f *fields, notes []string, err error) {
	paths := pathsOf(sample, isPairs)
	if len(paths) > MaxColumns {
		return nil, nil, fmt.Errorf("the objects have %w", errManyColumns)
	}
	all := newFields(paths, nil)
	columns := slices.Clone(paths)
	if notes, err = shorten(columns, opts.Expect); err != nil {
		return nil, nil, err
	}
	index := NewIndex(columns)
	var absent []string
	for _, name := range opts.Expect {
		if name == "" || index.Has(name) || slices.Contains(absent, name) {
			continue
		}
		// In a file the sample speaks for the rest, so an absent column can be an error.
		loose := looseName(name)
		list, _, _ := strings.Cut(loose, ".")
		if end := strings.LastIndexByte(loose, '.'); end >= 0 && allDigits([]byte(loose[end+1:])) && index.Has(loose[:end]) {
			list = loose[:end]
		}
		if !opts.Whole || all.within[loose] || list != loose && index.Has(list) || slices.Contains(paths, GridKey) && positionOf(name) >= 0 {
			absent = append(absent, name)
		}
	}
	f = newFields(append(columns, absent...), opts.Header)
	f.expect(slices.DeleteFunc(slices.Clone(opts.Expect), all.index.Has), false)
	return f, notes, nil
}
