package stream

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/internal/table"
)

// tableReader reads a table's rows as readings.
type tableReader struct {
	*table.Reader
	path    string
	encoder *table.Encoder
	size    int
	// Columns, of which -1 is none.
	date, group   int
	labels, truth []int
	// sorts says that the whole file is read, to be put in date order.
	sorts bool

	first   *table.Row
	count   int64
	dates   table.Dates
	groups  table.Labels
	classes *table.Labels
	// unreadLabels counts the labels that were neither numbers nor missing.
	unreadLabels int
}

func openTable(l *layout, file File) (*tableReader, error) {
	inputs, targets := splitColumns(l, file.Columns)
	expect := slices.Concat(table.Expected(l.schema, inputs), file.Labels, []string{file.Date, file.Group})
	if file.Truth {
		expect = append(expect, targets...)
	}
	expect = slices.DeleteFunc(expect, func(name string) bool { return name == "" })
	reader, err := table.Open(file.Path, table.Options{Expect: expect, Missing: l.schema.Missing, Counts: l.schema.Counts})
	if err != nil {
		return nil, err
	}
	t := &tableReader{Reader: reader, path: file.Path, size: l.readingSize}
	if file.Path == "-" {
		t.path = "standard input"
	}
	if err := t.bind(l, file, inputs, targets); err != nil {
		reader.Close()
		return nil, fmt.Errorf("%s: %w", t.path, err)
	}
	info, err := os.Stat(file.Path)
	t.sorts = t.date >= 0 && file.Path != "-" && err == nil && info.Mode().IsRegular()
	return t, nil
}

// splitColumns separates the renamed inputs from the columns of the targets.
func splitColumns(l *layout, columns map[string]string) (inputs map[string]string, targets []string) {
	inputs, targets = maps.Clone(columns), slices.Clone(l.schema.Targets)
	if len(targets) == 0 {
		targets = []string{labelKey}
	}
	index := table.NewIndex(slices.Clone(targets))
	for name, column := range columns {
		if i, err := index.Find(name); err == nil {
			targets[i] = column
			if !slices.Contains(l.names, name) {
				delete(inputs, name)
			}
		}
	}
	return inputs, targets
}

func (t *tableReader) bind(l *layout, file File, inputs map[string]string, targets []string) error {
	index := table.NewIndex(t.Columns())
	var err error
	find := func(name string) int {
		if name == "" || err != nil {
			return -1
		}
		var column int
		column, err = index.Find(name)
		return column
	}
	// The columns that shaped the training windows serve unasked, if the table has them.
	findOr := func(name, trained string) int {
		if column, err := index.Find(trained); name == "" && trained != "" && err == nil {
			return column
		}
		return find(name)
	}
	t.date, t.group = findOr(file.Date, l.schema.Date), findOr(file.Group, l.schema.Group)
	labels, labelErr := l.labelColumns(file.Labels)
	for _, name := range labels {
		t.labels = append(t.labels, find(name))
	}
	if err = errors.Join(labelErr, err); err != nil {
		return err
	}
	truth := make([]int, len(targets))
	for i, name := range targets {
		if truth[i], err = index.Find(name); err != nil {
			truth[i] = -1
		}
		if err != nil && file.Truth && (i == 0 || !l.classifies()) {
			return fmt.Errorf("%w; name the column of known answers with --column %s=COLUMN", err, name)
		}
	}
	if file.Truth {
		t.truth = truth
	}
	if l.classifies() {
		t.classes = table.NewLabels(l.schema.Classes)
	}
	if t.date < 0 && l.schema.PeriodDays > 0 {
		if err := t.findDate(); err != nil {
			return err
		}
	}
	t.encoder, err = table.NewEncoder(l.schema, t.Columns(), inputs, slices.Concat(t.labels, truth, []int{t.date, t.group})...)
	if errors.Is(err, table.ErrNoColumn) {
		return fmt.Errorf("%w; if it goes by another name, pass --column NAME=COLUMN", err)
	}
	return err
}

// labelColumns returns a column's name for each target, empty where it has none.
func (l *layout) labelColumns(names []string) ([]string, error) {
	count := l.outputs[0].Size
	if len(names) == 0 || len(names) == count {
		return names, nil
	}
	columns := make([]string, count)
	for _, name := range names {
		target, err := table.Find(l.schema.Targets, name)
		if err != nil || target >= count {
			return nil, fmt.Errorf("the model has %d targets: give --labels a column for each, in order", count)
		}
		columns[target] = name
	}
	return columns, nil
}

// findDate takes the first column of dates, as rows that are newest first or
// skip days would otherwise be misread in silence.
func (t *tableReader) findDate() error {
	row, err := t.Next()
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	t.first = row
	for column, name := range t.Columns() {
		_, err := new(table.Dates).Parse(row.Text(column))
		// A number, such as 20240131, is a date only under that name.
		if (table.IsDate(row.Text(column)) || strings.EqualFold(name, "date")) && (err == nil || errors.Is(err, table.ErrAmbiguousDate)) {
			t.date = column
			break
		}
	}
	return nil
}

func (t *tableReader) notes() []string {
	if t.unreadLabels == 0 {
		return t.Notes()
	}
	return append(slices.Clone(t.Notes()), fmt.Sprintf("skipped %d labels that are not numbers", t.unreadLabels))
}

func (t *tableReader) next() (row *table.Row, err error) {
	if row, t.first = t.first, nil; row != nil {
		return row, nil
	}
	return t.Next()
}

func (t *tableReader) fill(c *chunk) error {
	if t.sorts {
		err := t.fillSorted(c)
		if !errors.Is(err, io.EOF) {
			c.rows = nil
		}
		return err
	}
	for limit := chunkRows(t.size); len(c.rows) < limit && !c.idle; c.idle = !t.Buffered() {
		row, err := t.next()
		if err != nil {
			return err
		}
		if err := t.add(c, row); err != nil {
			return err
		}
		if t.date < 0 {
			continue
		}
		t.dates.Learn(row.Text(t.date))
		// A first row without a date more likely means that the column is wrong.
		if err := t.setDate(c, len(c.rows)-1, row.Text(t.date)); errors.Is(err, table.ErrAmbiguousDate) || err != nil && t.count == 1 {
			c.dropLast()
			return fmt.Errorf("line %d: %w", row.Line, err)
		}
	}
	return nil
}

// setDate dates one of a chunk's rows, or else makes it a fault.
func (t *tableReader) setDate(c *chunk, at int, text []byte) (err error) {
	row := &c.rows[at]
	if row.date, err = t.dates.Parse(text); err != nil {
		row.date, row.reason = time.Time{}, "unreadable date"
		for i := range t.size {
			c.values[at*t.size+i] = math.NaN()
		}
	}
	return err
}

// fillSorted reads every row, and orders them by date. Those without one come first.
func (t *tableReader) fillSorted(c *chunk) error {
	var dates [][]byte
	var lines []int
	for {
		row, err := t.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = t.add(c, row)
		}
		if err != nil {
			return err
		}
		t.dates.Learn(row.Text(t.date))
		dates, lines = append(dates, bytes.Clone(row.Text(t.date))), append(lines, row.Line)
	}
	undated := 0
	for i, text := range dates {
		if err := t.setDate(c, i, text); err != nil {
			if undated++; errors.Is(err, table.ErrAmbiguousDate) || 2*undated > len(dates) {
				return fmt.Errorf("line %d: %w", lines[i], err)
			}
		}
	}
	slices.SortFunc(c.rows, func(a, b chunkRow) int { return cmp.Or(a.date.Compare(b.date), a.at-b.at) })
	return io.EOF
}

func (t *tableReader) add(c *chunk, row *table.Row) error {
	added := chunkRow{index: t.count, at: len(c.rows)}
	if t.group >= 0 {
		group := t.groups.Add(row.Category(t.group))
		if group == MaxGroups {
			return fmt.Errorf("line %d: %w", row.Line, errManyGroups)
		}
		added.group = t.groups.Names[group]
	}
	start := len(c.values)
	c.values = slices.Grow(c.values, t.size)[:start+t.size]
	for _, fault := range t.encoder.Encode64(c.values[start:], row) {
		if added.reason == "" && fault.Problem != table.Unknown {
			added.reason = fault.Problem.String()
		}
	}
	for _, column := range t.labels {
		c.labels = append(c.labels, t.answer(row, column))
	}
	for _, column := range t.truth {
		c.truth = append(c.truth, t.answer(row, column))
	}
	c.rows = append(c.rows, added)
	t.count++
	return nil
}

// answer reads a known answer: a number or a class's index.
func (t *tableReader) answer(row *table.Row, column int) float64 {
	if column < 0 {
		return math.NaN()
	}
	if t.classes != nil {
		if class, problem := row.Label(column, t.classes); problem == table.OK || problem == table.Unknown {
			return float64(class)
		}
		return math.NaN()
	}
	value, problem := row.Number(column)
	if problem != table.OK && problem != table.Missing && row.Err == nil {
		t.unreadLabels++
	}
	return value
}
