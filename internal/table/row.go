package table

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Problem says why a cell gives no value. The zero value, OK, is no problem.
type Problem uint8

// The problems that a cell can have.
const (
	OK         Problem = iota
	Missing            // empty, absent, or a mark such as NA or NaN
	Unreadable         // not a number, or on a line that cannot be read
	NonFinite          // infinite, or too large for float32
	Ambiguous          // such as 1,234 where nothing shows what the comma means
	Unknown            // not one of the column's categories
	WrongSize          // an array with too few or too many values
	OtherUnit          // a number in another unit than its column has
)

func (p Problem) String() string {
	return [...]string{"ok", "missing", "unreadable", "non-finite", "ambiguous number", "unknown category", "wrong number of values", "another unit"}[p]
}

// Row is one data row. Its cells are addressed by column number.
type Row struct {
	// Line is where the row starts in the input, counted from 1.
	Line int
	// Err says why the line cannot be read. Every cell is then Unreadable.
	Err error
	// Follows marks a sample of a block, other than its first.
	Follows bool

	text    []byte
	cells   []span
	dialect *dialect
	scratch []byte // holds text once quotes and escapes are removed
	moved   []span // the other buffer, when cells change places
	label   []byte
}

// span locates a cell in its row's text.
type span struct{ start, end int32 }

func (r *Row) fail(err error) {
	r.Err, r.cells = fmt.Errorf("line %d: %w", r.Line, err), r.cells[:0]
}

// failAs fails with an error that names its line already.
func (r *Row) failAs(err error) { r.Err, r.cells = err, r.cells[:0] }

// copy takes another row's cells.
func (r *Row) copy(from *Row) {
	r.scratch = append(r.scratch[:0], from.text...)
	r.text = r.scratch
	copy(r.cells, from.cells)
}

// pick reorders the cells: column i becomes what was from[i], or empty for -1.
func (r *Row) pick(from []int) {
	r.moved = r.moved[:0]
	for _, i := range from {
		var cell span
		if i >= 0 && i < len(r.cells) {
			cell = r.cells[i]
		}
		r.moved = append(r.moved, cell)
	}
	r.cells, r.moved = r.moved, r.cells
}

// Text returns a cell without its quotes and surrounding spaces. It is valid as
// long as the row is.
func (r *Row) Text(column int) []byte {
	if column >= len(r.cells) {
		return nil
	}
	text := r.text[r.cells[column].start:r.cells[column].end]
	if len(text) > 0 && int8(text[0]) > ' ' && int8(text[len(text)-1]) > ' ' {
		return text // nothing to trim, as is usual
	}
	return bytes.TrimRight(bytes.TrimSpace(text), "\x00")
}

// Has reports whether a JSON object has a key, even one whose value is empty.
func (r *Row) Has(column int) bool { return column < len(r.cells) && r.cells[column].end > 0 }

// Category returns a cell's text as a label, in which 1.0 and 1,0 are spelled 1.
// It is valid until the next call.
func (r *Row) Category(column int) []byte {
	text := r.Text(column)
	if len(text) < 2 || text[1]-'0' > 9 && text[0]-'0' > 9 || !bytes.ContainsAny(text, ".,") {
		return text
	}
	value, problem := r.Number(column)
	if problem != OK {
		return text
	}
	r.label = strconv.AppendFloat(r.label[:0], value, 'f', -1, 64)
	return r.label
}

// Level returns the number of a cell's category or class, or -1 and the reason.
func (r *Row) Level(column int, levels *Levels) (int, Problem) {
	if r.Err != nil {
		return -1, Unreadable
	}
	if i := levels.Match(r.Category(column)); i >= 0 {
		return i, OK
	}
	if r.IsMissing(column) {
		return -1, Missing
	}
	return -1, Unknown
}

// Numbers reads the cells in those columns at once, faster than Number does. If
// it returns false, some cell needs Number.
func (r *Row) Numbers(dst []float64, columns []int) bool {
	if r.Err != nil || r.dialect.hidesThousands() || !plainNumbers(dst, r.text, r.cells, columns, r.dialect.point) {
		return false
	}
	for _, mark := range r.dialect.marks.numbers {
		if slices.Contains(dst[:len(columns)], mark) {
			return false
		}
	}
	return true
}

// Mark sets what counts as missing beside the usual marks, for this row and
// the later ones of its table. Models that share a table each have their own.
func (r *Row) Mark(missing *Marks) {
	if r.dialect != nil {
		r.dialect.marks = missing
	}
}

// Set makes a row of the given cells, with numbers spelled as in like, if any.
func (r *Row) Set(cells [][]byte, like *Row) {
	if like != nil {
		r.dialect = like.dialect
	} else if r.dialect == nil {
		r.dialect = newDialect(Options{})
	}
	r.scratch, r.cells = r.scratch[:0], r.cells[:0]
	for _, cell := range cells {
		r.cells = append(r.cells, span{int32(len(r.scratch)), int32(len(r.scratch) + len(cell))})
		r.scratch = append(r.scratch, cell...)
	}
	r.text = r.scratch
}

// IsMissing reports whether a cell is empty or marks a missing value.
func (r *Row) IsMissing(column int) bool {
	_, problem := r.Number(column)
	return problem == Missing
}

// Number returns a cell's value, or NaN and the reason that it has none.
func (r *Row) Number(column int) (float64, Problem) {
	if column >= len(r.cells) {
		return math.NaN(), Unreadable
	}
	cell, d := r.cells[column], r.dialect
	value, ok := plainNumber(r.text[cell.start:cell.end], d.point)
	if !ok || d.hidesThousands() {
		return d.number(r.Text(column))
	}
	return d.unlessMarked(value)
}

// dialect is how one table spells its numbers and its missing values.
type dialect struct {
	point byte // the decimal mark
	// sawPoint and sawComma record the decimal marks that cells have shown. Only
	// if it is exactly one does the other mark count as a thousands mark.
	sawPoint, sawComma bool
	// whole says that 2,166 is a whole number, as long as no cell shows a decimal comma.
	whole bool
	marks *Marks
	// units remembers the name of each unit's spelling.
	units map[string]string
}

// Marks are a user's own spellings of a missing value.
type Marks struct {
	texts   []string
	numbers []float64
}

var usualMarks = []string{"na", "n/a", "nan", "-nan", "null", "#n/a", "<na>", "n.a.", "nat", "-", "--", "?", "."}

// NewMarks prepares marks. One that is a number covers all its spellings.
func NewMarks(missing []string) *Marks {
	m := new(Marks)
	for _, mark := range missing {
		mark = strings.TrimSpace(mark)
		m.texts = append(m.texts, mark)
		if value, _, ok := spelledNumber([]byte(mark), '.'); ok {
			m.numbers = append(m.numbers, value)
		}
	}
	return m
}

func newDialect(opts Options) *dialect {
	return &dialect{point: '.', whole: opts.Counts, marks: NewMarks(opts.Missing), units: map[string]string{}}
}

// hidesThousands reports whether the fast path would take 2,166 for a fraction.
func (d *dialect) hidesThousands() bool { return d.whole && d.point == ',' }

func (d *dialect) unlessMarked(value float64) (float64, Problem) {
	for _, mark := range d.marks.numbers {
		if value == mark {
			return math.NaN(), Missing
		}
	}
	return value, OK
}

func (d *dialect) isMark(text []byte) bool {
	return len(text) == 0 || len(text) <= 4 && isOneOf(text, usualMarks) || isOneOf(text, d.marks.texts)
}

// number reads any cell that is not a plain decimal.
func (d *dialect) number(text []byte) (float64, Problem) {
	if d.isMark(text) {
		return math.NaN(), Missing
	} else if startsISO(text) {
		return math.NaN(), Unreadable
	}
	if d.whole {
		if value, shown, _ := spelledNumber(text, '.'); shown == eitherPoint && bytes.IndexByte(text, ',') > 0 {
			return d.unlessMarked(value)
		}
	}
	if value, ok := plainNumber(text, d.point); ok {
		return d.unlessMarked(value)
	}
	value, shown, ok := spelledNumber(text, d.point)
	switch {
	case !ok:
		return math.NaN(), Unreadable
	case math.Abs(value) > math.MaxFloat32:
		return math.NaN(), NonFinite
	case shown == eitherPoint && d.sawPoint == d.sawComma && bytes.IndexByte(text, d.point) < 0:
		return math.NaN(), Ambiguous
	case shown == '.':
		d.sawPoint = true
	case shown == ',':
		if !d.sawPoint {
			d.point = ','
		}
		d.sawComma, d.whole = true, false
	}
	return d.unlessMarked(value)
}

func isOneOf(text []byte, words []string) bool {
	for _, word := range words {
		if len(word) == len(text) && strings.EqualFold(string(text), word) {
			return true
		}
	}
	return false
}
