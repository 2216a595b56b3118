package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
)

// mostSensors bounds a long table's places times its sensors.
const mostSensors = 4_000_000

// mostText bounds the bytes of a long table's values and times.
const mostText = 2_000_000_000

// reports holds a whole long table in the order of time, since files often list
// one sensor after another. It never changes once it is read.
type reports struct {
	columns []string
	roles   []role
	list    []report
	sorted  []int32 // the order of list
	// text holds each report's cells, each after its length: the value, then those of the first shared columns.
	text    []byte
	times   int        // columns of the time
	places  [][]string // the cells of the columns after those, for each place
	timed   bool
	maxAge  float64
	dialect *dialect
	notes   []string
}

type report struct {
	at            float64
	text          uint32
	line          int32
	column, place int32
}

// mostCell is the longest cell of a report that is kept. A longer one is cut to stay unreadable.
const mostCell = math.MaxUint16

func appendCell(dst, cell []byte) []byte {
	cell = cell[:min(len(cell), mostCell)]
	return append(append(dst, byte(len(cell)), byte(len(cell)>>8)), cell...)
}

func cutCell(text []byte) (cell, rest []byte) {
	end := 2 + int(text[0]) + int(text[1])<<8
	return text[2:end], text[end:]
}

// keyColumn is a column that may tell places apart.
type keyColumn struct {
	column int
	levels Levels
	cells  []int32 // for each report
	first  []int32 // for each sensor
	varies bool    // within one sensor
	named  bool    // by the caller
}

// gatherer reads reports.
type gatherer struct {
	reports
	*longShape
	source  []string
	clock   Clock
	keys    []*keyColumn
	index   map[string]*named
	last    *named
	sensors []string
	name    []byte
	epoch   time.Time
	// size is the file's, if known, and read about how much of it the reports took.
	size int64
	read int
	// reread says that the first times may have been misread.
	reread   bool
	lost     int
	firstErr error
}

// readReports reads the rest of a long table.
func readReports(shape *longShape, columns []string, sample []*Row, next func() (*Row, error), opts Options) (*reports, error) {
	g := &gatherer{longShape: shape, source: columns, clock: opts.Clock(columns, shape.taken()), index: map[string]*named{}, last: &named{}}
	for _, row := range sample {
		g.clock.Time(row)
	}
	times := g.clock.Columns()
	g.size = opts.size
	g.clock = opts.Clock(columns, shape.taken())
	g.times, g.timed, g.maxAge = len(times), len(times) > 0, opts.MaxAge.Seconds()
	for column, name := range columns {
		key := &keyColumn{column: column, named: NewIndex(slices.Concat(opts.Expect, opts.Group)).Has(name)}
		isValued := slices.ContainsFunc(sample, func(row *Row) bool { return isValue(row.Text(column)) })
		isFilled := slices.ContainsFunc(sample, func(row *Row) bool { return len(row.Text(column)) > 0 })
		if isFilled && !slices.Contains(slices.Concat(times, shape.taken()), column) &&
			(key.named || isNamed(name, placeColumn) || !isNamed(name, qualityName) && (!isValued || isNamed(name, sampleColumn))) {
			g.keys = append(g.keys, key)
		}
	}
	for {
		row, err := next()
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			err = g.add(row, times)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := g.order(times); err != nil {
		return nil, err
	}
	return &g.reports, g.nameColumns(times, opts)
}

func (g *gatherer) lose(err error) {
	g.lost, g.firstErr = g.lost+1, cmp.Or(g.firstErr, err)
}

func (g *gatherer) seconds(t time.Time) float64 {
	if t.IsZero() {
		return math.NaN()
	} else if g.epoch.IsZero() {
		g.epoch = t
	}
	return float64(t.Unix()-g.epoch.Unix()) + float64(t.Nanosecond())/1e9
}

func (g *gatherer) add(row *Row, times []int) error {
	if g.dialect = row.dialect; row.Err != nil {
		g.lose(row.Err)
		return nil //nolint:nilerr // a bad line costs only itself
	}
	name := row.Text(g.names[0])
	if len(g.names) > 1 {
		g.name = g.appendName(g.name[:0], row)
		name = g.name
	}
	sensor := g.last.next
	if sensor == nil || sensor.name != string(name) {
		sensor = g.index[string(name)]
	}
	if sensor == nil {
		sensor = g.index["\x00"+string(AppendLevel(nil, name))]
	}
	if sensor == nil {
		if len(g.sensors) == MaxColumns {
			return fmt.Errorf("as a long table it has %w: if it is none, pass --long none", errManyColumns)
		}
		sensor = &named{column: len(g.sensors), name: string(name)}
		g.index["\x00"+string(AppendLevel(nil, name))] = sensor // for its other spellings
		g.index[sensor.name], g.sensors = sensor, append(g.sensors, cmp.Or(ValidText(strings.TrimSuffix(sensor.name, ".")), "unnamed"))
	}
	if g.last.next != sensor {
		g.last.next = sensor
	}
	g.last = sensor
	value, err := g.valueOf(row, sensor)
	if err != nil {
		return fmt.Errorf("line %d: %w", row.Line, err)
	}
	if len(g.text) > mostText {
		return errors.New("a long table has more than the limit of 2 GB of values and times: split it")
	}
	r := report{at: float64(len(g.list)), text: uint32(len(g.text)), line: int32(row.Line), column: int32(sensor.column)}
	if g.text = appendCell(g.text, value); g.timed {
		t, open := g.clock.Time(row)
		r.at, g.reread = g.seconds(t), g.reread || open
	}
	for _, column := range times {
		g.text = appendCell(g.text, row.Text(column))
	}
	if g.read += len(row.text) + 1; len(g.list) == cap(g.list) {
		g.grow()
	}
	g.list = append(g.list, r)
	for _, key := range g.keys {
		if len(key.levels.Names) > mostPlaces {
			continue
		}
		level := int32(key.levels.Add(row.Text(key.column)))
		if key.cells = append(key.cells, level); sensor.column == len(key.first) {
			key.first = append(key.first, level)
		}
		key.varies = key.varies || key.first[sensor.column] != level
	}
	return nil
}

// grow makes room for the rest of a file whose size is known, and otherwise doubles.
func (g *gatherer) grow() {
	const trial = 4096
	n := len(g.list) + 1
	more := n
	if n > trial && g.size > int64(g.read) {
		more = int(min(1.05*float64(n)*float64(g.size-int64(g.read))/float64(g.read), 1<<25)) + n/8
	}
	g.list, g.text = slices.Grow(g.list, more), slices.Grow(g.text, int(min(int64(len(g.text))*int64(more)/int64(n), mostText/2)))
}

// order settles each report's place and time, and sorts them.
func (g *gatherer) order(times []int) error {
	// A column whose values hardly repeat numbers the reports.
	g.keys = slices.DeleteFunc(g.keys, func(key *keyColumn) bool {
		return !key.named && (!key.varies || len(key.levels.Names) > min(mostPlaces, len(g.list)*2/3))
	})
	places := map[string]int32{}
	var row Row
	cells := make([][]byte, len(g.source))
	for i := range g.list {
		r := &g.list[i]
		if i > 0 && !g.reread && len(g.keys) == 0 && !math.IsNaN(r.at) {
			continue
		} else if g.reread {
			_, text := cutCell(g.text[r.text:])
			for _, column := range times {
				cells[column], text = cutCell(text)
			}
			row.Set(cells, &Row{dialect: g.dialect})
			t, open := g.clock.Time(&row)
			if r.at = g.seconds(t); open && t.IsZero() {
				return fmt.Errorf("line %d: %.40q: %w", r.line, cells[times[0]], ErrAmbiguousDate)
			}
		}
		g.name = g.name[:0]
		for _, key := range g.keys {
			if i >= len(key.cells) {
				return errManyPlaces
			}
			g.name = append(g.name, byte(key.cells[i]), byte(key.cells[i]>>8), byte(key.cells[i]>>16))
		}
		place, ok := r.place, len(g.keys) == 0 && i > 0
		if !ok {
			place, ok = places[string(g.name)]
		}
		if !ok {
			if place = int32(len(places)); place == mostPlaces || len(places)*len(g.sensors) > mostSensors {
				return errManyPlaces
			}
			var names []string
			for _, key := range g.keys {
				names = append(names, key.levels.Names[key.cells[i]])
			}
			places[string(g.name)], g.places = place, append(g.places, names)
		}
		if r.place = place; math.IsNaN(r.at) {
			g.lose(fmt.Errorf("line %d: %w", r.line, errNoTime))
		}
	}
	g.sorted = sortReports(g.list)
	return g.checkClashes()
}

// sortReports returns the reports' order in time, keeping that of ties. It merges
// the runs that are in order already, of which a file usually has one for each sensor.
func sortReports(list []report) []int32 {
	order, ends := make([]int32, 0, len(list)), []int{}
	for i := range list {
		if math.IsNaN(list[i].at) {
			continue
		} else if n := len(order); n > 0 && list[i].at < list[order[n-1]].at {
			ends = append(ends, n)
		}
		order = append(order, int32(i))
	}
	var merged []int32
	for ends = append(ends, len(order)); len(ends) > 1; order, merged = merged, order {
		merged = slices.Grow(merged[:0], len(order))
		joined := ends[:0]
		for i := 0; i < len(ends); i += 2 {
			middle, end := ends[i], ends[min(i+1, len(ends)-1)]
			a, b := order[len(merged):middle], order[middle:end]
			for len(a) > 0 && len(b) > 0 {
				if list[b[0]].at < list[a[0]].at {
					merged, b = append(merged, b[0]), b[1:]
				} else {
					merged, a = append(merged, a[0]), a[1:]
				}
			}
			merged, joined = append(append(merged, a...), b...), append(joined, end)
		}
		ends = joined
	}
	return order
}

// checkClashes refuses a table in which one sensor often has several values at one time.
func (g *gatherer) checkClashes() error {
	clashes, first := 0, report{}
	for i := 1; i < len(g.sorted); i++ {
		a, b := &g.list[g.sorted[i-1]], &g.list[g.sorted[i]]
		if a.at != b.at || a.column != b.column || a.place != b.place {
			continue
		}
		one, _ := cutCell(g.text[a.text:])
		if other, _ := cutCell(g.text[b.text:]); !bytes.Equal(one, other) {
			if clashes++; clashes == 1 {
				first = *b
			}
		}
	}
	if 10*clashes > len(g.list) {
		return fmt.Errorf("line %d: as a long table, it has several values of %q at one time: name the column that tells them apart with --group, or pass --long none", first.line, g.sensors[first.column])
	}
	return nil
}

// nameColumns puts the time first, then the places, then the sensors.
func (g *gatherer) nameColumns(times []int, opts Options) error {
	if len(g.sorted) == 0 && g.firstErr != nil {
		return g.firstErr
	}
	for _, column := range times {
		g.columns = append(g.columns, g.source[column])
	}
	for _, key := range g.keys {
		g.columns = append(g.columns, g.source[key.column])
	}
	g.notes = []string{g.describe(g.source)}
	if len(g.keys) > 0 {
		g.notes = append(g.notes, "keeping apart the rows of each "+strings.Join(g.columns[len(times):], " and "))
	}
	if g.lost > 0 {
		g.notes = append(g.notes, fmt.Sprintf("skipped unreadable lines: %d (the first: %v)", g.lost, g.firstErr))
	}
	shared := len(g.columns)
	g.columns = append(g.columns, g.sensors...)
	notes, err := shorten(g.columns, opts.Expect)
	opts.Whole = true
	g.notes, g.roles = append(g.notes, notes...), rolesOf(g.columns, opts)
	clear(g.roles[:shared])
	return err
}

// replay makes rows of reports.
type replay struct {
	aligner
	*reports
	at int
}

func (r *reports) replay() *replay {
	return &replay{aligner: aligner{roles: r.roles, maxAge: r.maxAge, timed: r.timed, defers: true}, reports: r}
}

func (r *replay) read(row *Row, d *dialect) error {
	for !r.next(row, d) {
		if r.at == len(r.sorted) {
			if r.flush(); len(r.ready) == 0 {
				return io.EOF
			}
			continue
		}
		report := &r.list[r.sorted[r.at]]
		r.at++
		p, keys := r.place(int(report.place)), r.reports.places[report.place]
		value, text := cutCell(r.text[report.text:])
		if r.add(p, r.times+len(keys)+int(report.column), value, report.at, int(report.line)) {
			for column := range r.times {
				value, text = cutCell(text)
				p.share(column, column, value)
			}
			for i := len(p.shared); i < r.times+len(keys); i++ {
				p.share(i, i, []byte(keys[i-r.times]))
			}
		}
		r.settle(p)
	}
	return nil
}
