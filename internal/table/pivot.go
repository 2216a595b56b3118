package table

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// pivot turns the rows of a long table into rows with a column for each sensor, as they come.
type pivot struct {
	aligner
	*longShape
	clock   Clock
	columns []string // of the source, and then of the expected sensors
	dialect *dialect
	// keys are the columns that tell places apart, and maybeKeys those that do
	// once one sensor has come from two of their values.
	keys, maybeKeys []int
	places          map[string]int
	// early holds the reports before the first row, in case they prove to be of several places.
	early []earlyReport
	// sensors holds what is known of each name, and claimed the one that fills each column.
	sensors map[string]*named
	claimed map[int]*named
	// direct says that a line has held every input, so that each is a row of its own.
	direct bool
	epoch  time.Time
	count  int
	name   []byte
}

type earlyReport struct {
	row    *Row
	sensor *named
	at     float64
}

// named is a sensor's name.
type named struct {
	column int // or -1
	unit   string
	from   []string // its first value in each of maybeKeys
	err    error
	// name is as it is written, and next the sensor that reported after it last time.
	name string
	next *named
}

func newPivot(shape *longShape, columns []string, opts Options) *pivot {
	p := &pivot{longShape: shape, places: map[string]int{}, sensors: map[string]*named{}, claimed: map[int]*named{}}
	p.maxAge, p.clock = opts.MaxAge.Seconds(), opts.Clock(columns, shape.taken())
	p.expect(columns, opts)
	expected := NewIndex(slices.Concat(opts.Expect, opts.Group))
	for column, name := range columns {
		switch {
		case slices.Contains(shape.taken(), column) || len(shape.names) == 0:
		case NewIndex(opts.Group).Has(name):
			p.keys = append(p.keys, column)
		case isNamed(name, placeColumn) && (!expected.Has(name) || p.roles[column] == extra):
			p.maybeKeys = append(p.maybeKeys, column)
		}
	}
	return p
}

// expect gives the columns their roles, again whenever there are more of either.
func (p *pivot) expect(columns []string, opts Options) {
	p.columns, p.roles = columns, rolesOf(columns, opts)
	for name, s := range p.sensors {
		if s.column < 0 {
			delete(p.sensors, name)
		}
	}
}

func rolesOf(columns []string, opts Options) []role {
	roles := make([]role, len(columns))
	inputs, targets, expected, ignored := NewIndex(opts.Inputs), NewIndex(opts.Targets), NewIndex(opts.Expect), NewIndex(opts.Ignore)
	for column, name := range columns {
		switch {
		case inputs.Has(name):
			roles[column] = input
		case targets.Has(name):
			roles[column] = target
		case len(opts.Inputs) == 0 && !ignored.Has(name):
			roles[column] = input
		case expected.Has(name) || opts.Whole:
			roles[column] = extra
		}
	}
	return roles
}

// sensor finds the column of a row's sensor: the expected one that is its name, or the end of its name.
func (p *pivot) sensor(row *Row) (s *named, isNew bool) {
	p.name = p.appendName(p.name[:0], row)
	if s = p.sensors[string(p.name)]; s != nil {
		return s, false
	}
	name := ValidText(strings.TrimSuffix(string(p.name), "."))
	s = &named{column: -1, name: name}
	for column, title := range p.columns {
		if p.roles[column] != unread && (looseName(name) == looseName(title) || s.column < 0 && endsIn(name, title)) {
			s.column = column
		}
	}
	for _, column := range p.maybeKeys {
		s.from = append(s.from, string(row.Text(column)))
	}
	switch other := p.claimed[s.column]; {
	case other != nil && looseName(other.name) == looseName(name):
		s = other
	case other != nil:
		s.err = errSeveralPaths(p.columns[s.column], other.name, name)
	case s.column >= 0:
		p.claimed[s.column] = s
	}
	if len(p.sensors) < MaxColumns && len(name) < longestPath {
		p.sensors[string(p.name)] = s
	}
	return s, true
}

// add takes a row of the source.
func (p *pivot) add(row *Row) {
	if p.dialect = row.dialect; row.Err != nil {
		if len(p.names) > 0 || p.direct {
			p.newRow(row.Line).failAs(row.Err)
		}
		return
	}
	at, err := p.time(row)
	if len(p.names) == 0 {
		p.addCells(row, at)
		return
	}
	s, isNew := p.sensor(row)
	if s.column < 0 {
		// Silence would hide that no sensor ever matches.
		if !isNew && len(p.claimed) == 0 {
			p.newRow(row.Line).fail(fmt.Errorf("the sensor %.60q is not one that the model reads", p.name))
		}
		return
	}
	p.promote(row, s)
	p.report(row, s, at, err)
}

// promote makes keys of the columns in which a sensor's row differs from its first.
func (p *pivot) promote(row *Row, s *named) {
	keys := len(p.keys)
	for i, column := range p.maybeKeys {
		if !slices.Contains(p.keys, column) && string(row.Text(column)) != s.from[i] {
			p.keys = append(p.keys, column)
		}
	}
	if len(p.keys) == keys {
		return
	}
	// What was gathered may be of several places.
	early := p.early
	p.aligner.places, p.early = nil, nil
	clear(p.places)
	for _, e := range early {
		p.report(e.row, e.sensor, e.at, nil)
	}
}

func (p *pivot) report(row *Row, s *named, at float64, err error) {
	value, unitErr := p.valueOf(row, s)
	place, placeErr := p.placeOf(row)
	if err := errors.Join(err, s.err, unitErr, placeErr); err != nil {
		p.newRow(row.Line).fail(err)
		return
	}
	if p.aligner.add(place, s.column, bytes.Clone(value), at, row.Line) {
		p.share(place, row)
	}
	if p.settle(place); place.rounds > 0 {
		p.early = nil
	} else if len(p.maybeKeys) > 0 && len(p.early) < mostUnexpected {
		kept := &Row{Line: row.Line, dialect: row.dialect, cells: make([]span, len(row.cells))}
		kept.copy(row)
		p.early = append(p.early, earlyReport{kept, s, at})
	}
}

func (p *pivot) share(place *place, row *Row) {
	for i, column := range slices.Concat(p.clock.Columns(), p.keys, p.maybeKeys) {
		place.share(i, column, bytes.Clone(row.Text(column)))
	}
}

// addCells takes a line that holds some of a row's values under their names.
func (p *pivot) addCells(row *Row, at float64) {
	place, times := p.place(0), p.clock.Columns()
	lacks, leads := false, false
	for column, role := range p.roles {
		lacks = lacks || role == input && len(row.Text(column)) == 0
	}
	if p.direct = p.direct || !lacks; p.direct {
		p.aligner.places = nil
		p.newRow(row.Line).copy(row)
		return
	}
	for column := range p.roles {
		if text := row.Text(column); len(text) > 0 && !slices.Contains(times, column) {
			leads = p.aligner.add(place, column, bytes.Clone(text), at, row.Line) || leads
		}
	}
	if leads {
		p.share(place, row)
	}
	p.settle(place)
}

var errNoTime = errors.New("its time cannot be read")

// time returns a report's time in seconds, or its number if reports have no time.
func (p *pivot) time(row *Row) (float64, error) {
	t, _ := p.clock.Time(row)
	// Lines that make one row are printed one after another, whatever their times say.
	if p.count++; len(p.clock.Columns()) == 0 || len(p.names) == 0 {
		return float64(p.count), nil
	} else if t.IsZero() {
		return 0, errNoTime
	}
	if !p.timed {
		p.timed, p.epoch = true, t
	}
	return t.Sub(p.epoch).Seconds(), nil
}

// valueOf returns a report's value, which is empty if its quality is bad.
func (s *longShape) valueOf(row *Row, sensor *named) ([]byte, error) {
	if s.unit >= 0 && len(row.Text(s.unit)) > 0 {
		if unit := row.Text(s.unit); sensor.unit == "" {
			sensor.unit = string(unit)
		} else if string(unit) != sensor.unit && (unitName(unit) == "" || unitName(unit) != unitName([]byte(sensor.unit))) {
			return nil, fmt.Errorf("the unit of %q changes from %.30q to %.30q: convert its values to one unit", s.appendName(nil, row), sensor.unit, unit)
		}
	}
	if s.quality >= 0 {
		if quality := row.Text(s.quality); len(quality) >= 3 && isOneOf(quality[:3], []string{"bad"}) {
			return nil, nil
		}
	}
	return row.Text(s.value), nil
}

var errManyPlaces = errors.New("a long table has more than the limit of 100,000 places")

func (p *pivot) placeOf(row *Row) (*place, error) {
	p.name = p.name[:0]
	for _, column := range p.keys {
		p.name = append(AppendLevel(p.name, row.Text(column)), 0)
	}
	i, ok := p.places[string(p.name)]
	if !ok {
		if i = len(p.places); i == mostPlaces || i*len(p.roles) > mostSensors {
			return nil, errManyPlaces
		}
		p.places[string(p.name)] = i
	}
	return p.place(i), nil
}
