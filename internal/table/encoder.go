package table

import (
	"fmt"
	"math"
	"slices"

	"github.com/holdfast/holdfast/runtime/schema"
)

// Fault is a cell that gave no value.
type Fault struct {
	// Feature indexes the schema's features. A grid is feature 0.
	Feature int
	Problem Problem
}

// Encoder turns rows into the readings of one schema. It serves one goroutine.
type Encoder struct {
	columns    []int     // for each feature, or each value of a grid spread over columns
	categories []*Labels // beside columns; nil for a number
	grid       bool
	numeric    bool // there are no categories
	array      int  // the column that holds the whole reading, or -1
	size       int
	faults     []Fault
}

// Expected returns the columns that a schema reads, for Options.Expect. Rename
// maps a feature's name to the column that holds it, where they differ.
func Expected(schema *schema.Schema, rename map[string]string) []string {
	names := []string{GridKey}
	if len(schema.Features) > 0 {
		names = make([]string, len(schema.Features))
		for i, feature := range schema.Features {
			names[i] = feature.Name
		}
	}
	if len(rename) > 0 {
		index := NewIndex(names)
		for name, column := range rename {
			if i, err := index.Find(name); err == nil {
				names[i] = column
			}
		}
	}
	return names
}

// NewEncoder finds a schema's features among a table's columns. A grid is the
// array under GridKey, or else all the columns in order, except those numbered
// in others, such as labels and dates.
func NewEncoder(schema *schema.Schema, columns []string, rename map[string]string, others ...int) (*Encoder, error) {
	e := &Encoder{grid: len(schema.Features) == 0, numeric: true, array: -1, size: schema.ReadingSize()}
	own := NewIndex(Expected(schema, nil))
	for name := range rename {
		if _, err := own.Find(name); err != nil {
			return nil, fmt.Errorf("the model has no input %q: its inputs are %s", name, List(own.columns))
		}
	}
	names, index := Expected(schema, rename), NewIndex(columns)
	if e.grid {
		return e, e.bindGrid(index, names[0], others)
	}
	taken := map[int]string{}
	var absent []string
	for i, name := range names {
		if !index.has(name) {
			absent = append(absent, name)
			continue
		}
		column, err := index.Find(name)
		if err != nil {
			return nil, err
		}
		if other, ok := taken[column]; ok && other != name {
			return nil, fmt.Errorf("the column %q could be %q or %q, and the model needs both", columns[column], other, name)
		}
		taken[column] = name
		var categories *Labels
		if names := schema.Features[i].Categories; len(names) > 0 {
			categories, e.numeric = NewLabels(names), false
		}
		e.columns, e.categories = append(e.columns, column), append(e.categories, categories)
	}
	if len(absent) > 0 {
		return nil, fmt.Errorf("%w %s, which the model needs: the columns are %s", ErrNoColumn, List(absent), List(columns))
	}
	return e, nil
}

func (e *Encoder) bindGrid(index *Index, key string, others []int) error {
	for column, name := range index.columns {
		if name != RowNames && !slices.Contains(others, column) {
			e.columns = append(e.columns, column)
		}
	}
	if column, err := index.Find(key); err == nil && (len(e.columns) != e.size || e.size == 1) {
		e.array, e.columns = column, nil
		return nil
	}
	if len(e.columns) != e.size {
		return fmt.Errorf("the model reads %d values and the table has %d columns: give it exactly those, or an array under %q", e.size, len(e.columns), key)
	}
	e.categories = make([]*Labels, e.size)
	return nil
}

// Size returns the number of values in a reading.
func (e *Encoder) Size() int { return e.size }

// Column returns the table's column for a feature.
func (e *Encoder) Column(feature int) int {
	if e.array >= 0 {
		return e.array
	}
	return e.columns[feature]
}

// Encode writes a row's reading, of Schema.ReadingSize values, and returns its
// faults, which are valid until the next call. A faulty feature is NaN, except
// that an Unknown category is all zeros.
func (e *Encoder) Encode(dst []float32, row *Row) []Fault { return encode(e, dst, row) }

// Encode64 is Encode for counts too large for float32.
func (e *Encoder) Encode64(dst []float64, row *Row) []Fault { return encode(e, dst, row) }

func encode[T float32 | float64](e *Encoder, dst []T, row *Row) []Fault {
	e.faults = e.faults[:0]
	if e.array >= 0 {
		if problem := readArray(dst[:e.size], row, e.array); problem != OK {
			FillNaN(dst[:e.size])
			e.faults = append(e.faults, Fault{0, problem})
		}
		return e.faults
	}
	if e.numeric && row.Err == nil && readPlain(dst, row, e.columns) {
		return e.faults
	}
	at := 0
	for feature, column := range e.columns {
		var problem Problem
		if categories := e.categories[feature]; categories != nil {
			problem = oneHot(dst[at:at+len(categories.Names)], categories, row, column)
			at += len(categories.Names)
		} else {
			var value float64
			value, problem = row.Number(column)
			dst[at] = T(value)
			at++
		}
		if problem != OK && !e.grid {
			e.faults = append(e.faults, Fault{feature, problem})
		} else if problem != OK && len(e.faults) == 0 {
			e.faults = append(e.faults, Fault{0, problem})
		}
	}
	return e.faults
}

// readPlain is the usual case of encode, in which every cell is a plain decimal.
func readPlain[T float32 | float64](dst []T, row *Row, columns []int) bool {
	if !plainNumbers(dst, row.text, row.cells, columns, row.dialect.point) {
		return false
	}
	for _, mark := range row.dialect.markNumbers {
		if slices.Contains(dst[:len(columns)], T(mark)) {
			return false
		}
	}
	return true
}

// Numbers reads the cells in those columns at once, faster than Number does. If
// it returns false, some cell needs Number.
func (r *Row) Numbers(dst []float64, columns []int) bool {
	return r.Err == nil && readPlain(dst, r, columns)
}

func oneHot[T float32 | float64](dst []T, categories *Labels, row *Row, column int) Problem {
	i, problem := row.Label(column, categories)
	clear(dst)
	if problem == OK {
		dst[i] = 1
	} else if problem != Unknown {
		FillNaN(dst)
	}
	return problem
}

// Label returns the number of a cell's category or class, or -1 and the reason.
func (r *Row) Label(column int, labels *Labels) (int, Problem) {
	if r.Err != nil {
		return -1, Unreadable
	}
	if i := labels.Find(r.Category(column)); i >= 0 {
		return i, OK
	}
	if r.IsMissing(column) {
		return -1, Missing
	}
	return -1, Unknown
}

// FillNaN marks every value as absent.
func FillNaN[T float32 | float64](dst []T) {
	for i := range dst {
		dst[i] = T(math.NaN())
	}
}
