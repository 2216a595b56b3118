package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
)

// Description says how a file is read, and what it holds.
type Description struct {
	Format string   `json:"format"`
	Notes  []string `json:"notes,omitempty"`
	Rows   int      `json:"rows"`
	// Unreadable counts the rows that could not be cut into cells.
	Unreadable      int                 `json:"unreadable,omitempty"`
	FirstUnreadable string              `json:"first_unreadable,omitempty"`
	Time            *TimeDescription    `json:"time,omitempty"`
	Columns         []ColumnDescription `json:"columns"`
}

// ColumnDescription is one column, as training would take it.
type ColumnDescription struct {
	Name string `json:"name"`
	// Kind is number, boolean, text, time, array or empty.
	Kind string   `json:"kind"`
	Unit string   `json:"unit,omitempty"`
	Min  *float64 `json:"min,omitempty"`
	Max  *float64 `json:"max,omitempty"`
	// Values are some of the Different texts, or a time's first and last cell.
	Values    []string `json:"values,omitempty"`
	Different int      `json:"different,omitempty"`
	// Missing and Unreadable are shares of the readable rows, and Trouble shows a cause of the second.
	Missing    float64 `json:"missing"`
	Unreadable float64 `json:"unreadable"`
	Trouble    string  `json:"trouble,omitempty"`
}

// Describe reads a file as Load does. Of the options it uses Date, Group, Long, MaxAge and Missing.
func Describe(path string, opts Options) (*Description, error) {
	if array.Is(path) {
		return describeArrays(path)
	}
	opts = Options{Date: opts.Date, Group: opts.Group, Long: opts.Long, MaxAge: opts.MaxAge, Missing: opts.Missing}
	s := &source{path: path, settings: tableOptions(&Schema{}, false, opts)}
	// A file without a readable row is most in need of describing.
	if err := s.survey(opts, true); err != nil && (s.profiles == nil || s.rows > 0) {
		return nil, err
	}
	r, err := s.open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	d := &Description{Format: r.Format(), Columns: make([]ColumnDescription, len(s.columns))}
	for i, name := range s.columns {
		d.Columns[i] = describeColumn(&column{name: name, profile: s.profiles[i]})
	}
	times := newTimeSurvey(s, opts)
	err = s.eachRow(r, func(row *table.Row) error {
		if d.Rows++; row.Err != nil {
			d.Unreadable, d.FirstUnreadable = d.Unreadable+1, cmp.Or(d.FirstUnreadable, row.Err.Error())
			return nil //nolint:nilerr // it is counted
		}
		for i := range d.Columns {
			d.Columns[i].add(row, i)
		}
		return times.add(row)
	})
	if err != nil {
		return nil, err
	}
	for i := range d.Columns {
		d.Columns[i].finish(d.Rows - d.Unreadable)
	}
	d.Notes, d.Time = slices.Concat(r.Notes(), times.notes), times.describe()
	return d, nil
}

func describeColumn(c *column) ColumnDescription {
	d := ColumnDescription{Name: c.name, Kind: "number", Unit: c.unit}
	switch {
	case c.numbers+c.words+c.dates == 0 && c.ambiguous == "":
		d.Kind = "empty"
	case c.isDate():
		d.Kind = "time"
	case 2*c.arrays > c.words+c.numbers:
		d.Kind = "array"
	case c.isBoolean():
		d.Kind, d.Values = "boolean", sortedLabels(c.labels.Names)
	case c.isText() || c.prose && c.words > c.numbers:
		const shown = 6
		labels := c.labels.Names
		d.Kind, d.Values, d.Different = "text", sortedLabels(labels[:min(len(labels), shown)]), len(labels)
	}
	if c.unitChange != "" {
		d.Trouble = "the unit changes " + c.unitChange
	}
	return d
}

func (c *ColumnDescription) add(row *table.Row, column int) {
	value, problem := row.Number(column)
	text := row.Text(column)
	if problem == table.Unreadable && c.Unit != "" {
		var unit string
		if value, unit, problem = row.Quantity(column); problem == table.OK && unit != c.Unit {
			problem = table.OtherUnit
		}
	}
	_, isBoolean := table.Boolean(text)
	switch {
	case problem == table.Missing:
		c.Missing++
	case c.Kind == "time" && table.IsDate(text):
		if c.Values == nil {
			c.Values = []string{string(text), ""}
		}
		c.Values[1] = string(text)
	case c.Kind == "text", c.Kind == "array", c.Kind == "boolean" && isBoolean:
	case c.Kind == "number" && problem == table.OK:
		c.addNumber(value)
	default:
		if c.Unreadable++; c.Trouble == "" {
			c.Trouble = fmt.Sprintf("%.30q on line %d: %v", text, row.Line, cmp.Or(problem, table.Unreadable))
		}
	}
}

func (c *ColumnDescription) addNumber(value float64) {
	if c.Min == nil {
		c.Min, c.Max = new(value), new(value)
	}
	*c.Min, *c.Max = min(*c.Min, value), max(*c.Max, value)
}

// finish turns counts into shares.
func (c *ColumnDescription) finish(cells int) {
	c.Missing, c.Unreadable = c.Missing/float64(max(cells, 1)), c.Unreadable/float64(max(cells, 1))
}

func describeArrays(path string) (*Description, error) {
	d := &Description{Format: "arrays"}
	for _, name := range []string{table.GridKey, feed.LabelKey} {
		a, err := array.Load(path, name)
		if err != nil && name != table.GridKey {
			if !errors.Is(err, array.ErrNoArray) {
				d.Notes = append(d.Notes, err.Error())
			}
			continue
		} else if err != nil {
			return nil, err
		}
		c := ColumnDescription{Name: name, Kind: "array"}
		for _, value := range a.Data {
			if value := float64(value); math.IsNaN(value) {
				c.Missing++
			} else if math.IsInf(value, 0) {
				c.Unreadable++
			} else {
				c.addNumber(value)
			}
		}
		c.finish(len(a.Data))
		d.Rows, d.Columns = a.Rows(), append(d.Columns, c)
		d.Notes = append(d.Notes, fmt.Sprintf("%s has the shape %v", name, a.Shape))
	}
	return d, nil
}
