package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/internal/table"
)

// filler reads one file's rows into its parts of the piles.
type filler struct {
	*source
	set     *Set
	parts   []pile
	encoder *table.Encoder
	targets []int
	classes *table.Labels
	sorted  bool // the user named the date column

	groups table.Labels
	// seriesOf holds each group's series. Files count theirs by stride, so none collide.
	seriesOf       []int32
	series, stride int32

	// turns counts the rows whose environment differs from lastEnv, that of the row before.
	turns, lastEnv int

	losses []loss
	notes  []string
}

// loss counts the rows left out for one column, or -1 for unreadable lines.
type loss struct {
	column, rows int
	first        string
}

func (f *filler) fill(opts Options) error {
	r, err := f.open()
	if err != nil {
		return err
	}
	defer r.Close()
	if err := f.bind(opts); err != nil {
		return err
	}
	if err := f.eachRow(r, f.add); err != nil {
		return err
	}
	for _, note := range r.Notes() {
		f.notes = append(f.notes, f.path+": "+note)
	}
	const mostNotes = 5
	slices.SortStableFunc(f.losses, func(a, b loss) int { return cmp.Compare(b.rows, a.rows) })
	others := 0
	for i, l := range f.losses {
		switch {
		case i >= mostNotes:
			others += l.rows
		case l.column < 0:
			f.notes = append(f.notes, fmt.Sprintf("%s: left out %s, the first at %s", f.path, count(l.rows, "unreadable line"), l.first))
		default:
			f.notes = append(f.notes, fmt.Sprintf("%s: left out %s for the column %q, the first at %s", f.path, count(l.rows, "row"), f.columns[l.column], l.first))
		}
	}
	if others > 0 {
		f.notes = append(f.notes, fmt.Sprintf("%s: left out %s for other columns", f.path, count(others, "more row")))
	}
	return nil
}

func (f *filler) bind(opts Options) (err error) {
	if f.targets, err = f.find(f.set.Targets...); err != nil {
		return err
	}
	others := slices.Concat(f.targets, []int{f.env, f.date, f.group})
	for _, name := range opts.Ignore {
		if column, err := f.index.Find(name); err == nil {
			others = append(others, column)
		}
	}
	if f.encoder, err = table.NewEncoder(&f.set.Schema, f.columns, nil, others...); err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	if len(f.set.Classes) > 0 {
		f.classes = table.NewLabels(f.set.Classes)
	}
	f.sorted = f.date >= 0
	// Dates that the user did not name still show the gaps that a window must not span.
	for column := range f.profiles {
		if p := &f.profiles[column]; f.date < 0 && f.set.Window > 1 && 2*p.dates > f.rows && !slices.Contains(others, column) {
			f.date, f.dates = column, p.calendar
		}
	}
	return nil
}

func (f *filler) add(row *table.Row) error {
	env := f.envOf(row)
	if env < 0 || f.group >= 0 && lacksName(row, f.group) {
		// The row's series is unknown, so all of them break here. Sorted dates show the gap themselves.
		if !f.sorted {
			f.seriesOf = f.seriesOf[:0]
		}
		switch {
		case row.Err != nil:
			f.lose(row, -1, table.Unreadable)
		case env < 0:
			f.lose(row, f.env, table.Missing)
		default:
			f.lose(row, f.group, table.Missing)
		}
		return nil
	}
	if env >= len(f.parts) || len(f.parts[env].rows) == cap(f.parts[env].rows) {
		return errors.New("the file changed while it was read: train on a copy")
	}
	if env != f.lastEnv {
		f.turns, f.lastEnv = f.turns+1, env
	}
	info := rowInfo{series: f.seriesFor(row)}
	if f.date >= 0 {
		date, err := f.dates.Parse(row.Text(f.date))
		if f.sorted && errors.Is(err, table.ErrAmbiguousDate) {
			return fmt.Errorf("line %d: %w", row.Line, err)
		}
		info.time, info.dated = date.UnixMicro(), err == nil
	}
	if f.sorted && !info.dated {
		f.lose(row, f.date, table.Unreadable)
		return nil
	}
	part := &f.parts[env]
	at := len(part.rows)
	if faults := f.encoder.Encode(part.x[at*f.encoder.Size():], row); len(faults) > 0 {
		f.lose(row, f.encoder.Column(faults[0].Feature), faults[0].Problem)
	} else {
		info.readable, info.labelled = true, f.label(part.y[at*len(f.targets):], row)
	}
	part.rows = append(part.rows, info)
	return nil
}

func (f *filler) seriesFor(row *table.Row) int32 {
	group := 0
	if f.group >= 0 {
		group = f.groups.Add(row.Category(f.group))
	}
	for len(f.seriesOf) <= group {
		f.series += f.stride
		f.seriesOf = append(f.seriesOf, f.series)
	}
	return f.seriesOf[group]
}

func (f *filler) label(dst []float32, row *table.Row) bool {
	for i, column := range f.targets {
		value, problem := row.Number(column)
		if f.classes != nil {
			var class int
			class, problem = row.Label(column, f.classes)
			value = float64(class)
		}
		if problem != table.OK {
			f.lose(row, column, problem)
			return false
		}
		dst[i] = float32(value)
	}
	return true
}

func (f *filler) lose(row *table.Row, column int, problem table.Problem) {
	for i := range f.losses {
		if f.losses[i].column == column {
			f.losses[i].rows++
			return
		}
	}
	first := fmt.Sprint(row.Err)
	if column >= 0 {
		first = fmt.Sprintf("line %d: %.30q (%v)", row.Line, row.Text(column), problem)
	}
	f.losses = append(f.losses, loss{column, 1, first})
}
