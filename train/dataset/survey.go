package dataset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime/schema"
)

// source is one table. It is read twice: a survey learns its columns and size,
// so that the second reading can go straight into memory of the right size.
type source struct {
	path     string
	piped    []byte // the content, if the path cannot be read again
	settings table.Options
	// first is the survey's reader, which may hold the table.
	first *table.Reader

	columns  []string
	index    *table.Index
	profiles []profile // for each column; nil if the schema is known
	// env is the column of the environments, or -1. Roles are those of the date and the group.
	env                int
	roles              []int
	envs               table.Levels
	envRows            []int // for each of envs, or for the whole file
	rows               int   // that have an environment
	latest             int   // the environment of the last such row
	groupColumns       []int
	group, latestGroup []byte
	grid               []int // the shape of the array in the first row, if it has one

	all, numeric, other []int     // columns
	values              []float64 // of the numeric columns
}

func (s *source) open() (*table.Reader, error) {
	if s.first != nil {
		return s.first.Reopen()
	} else if s.piped == nil {
		if info, err := os.Stat(s.path); s.path != "-" && (err != nil || info.Mode().IsRegular() || info.IsDir()) {
			return table.Open(s.path, s.settings)
		}
	}
	r, err := s.openPipe()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.path, err)
	}
	return r, nil
}

func (s *source) openPipe() (*table.Reader, error) {
	if s.piped != nil {
		return table.NewReader(bytes.NewReader(s.piped), s.settings)
	}
	pipe := os.Stdin
	if s.path != "-" {
		var err error
		if pipe, err = os.Open(s.path); err != nil {
			return nil, err
		}
		defer pipe.Close()
	}
	// Input that is no table is refused before the rest of it is kept.
	var kept bytes.Buffer
	if _, err := table.NewReader(io.TeeReader(pipe, &kept), s.settings); err != nil {
		return nil, err
	}
	if _, err := kept.ReadFrom(pipe); err != nil {
		return nil, err
	}
	s.piped = kept.Bytes()
	return s.openPipe()
}

// eachRow calls visit for every row, and names the file in any error.
func (s *source) eachRow(r *table.Reader, visit func(*table.Row) error) error {
	for {
		row, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && errors.Is(row.Err, table.ErrLongLine) {
			err = row.Err
		}
		if err == nil {
			err = visit(row)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.path, err)
		}
	}
}

// find returns the columns with those names; an empty name gives -1.
func (s *source) find(names ...string) ([]int, error) {
	columns := slices.Repeat([]int{-1}, len(names))
	for i, name := range names {
		if name == "" {
			continue
		}
		var err error
		if columns[i], err = s.index.Find(name); err != nil {
			return nil, fmt.Errorf("%s: %w", s.path, err)
		}
	}
	return columns, nil
}

func (s *source) survey(opts Options, profiled bool) error {
	r, err := s.open()
	if err != nil {
		return err
	}
	defer r.Close()
	s.columns, s.index, s.envRows = r.Columns(), table.NewIndex(r.Columns()), []int{0}
	if opts = opts.split(s.index); r.CanReopen() {
		s.first = r
	}
	named, err := s.find(slices.Concat([]string{opts.Env}, opts.Targets, opts.Features)...)
	if err != nil {
		return err
	}
	s.env = named[0]
	for _, list := range []string{opts.Date, opts.Group} {
		columns, err := feed.Find(s.columns, list)
		if s.roles, s.groupColumns = append(s.roles, columns...), columns; err != nil && list != schema.NoDate {
			return fmt.Errorf("%s: %w", s.path, err)
		}
	}
	if profiled {
		s.profiles = make([]profile, len(s.columns))
		for column, name := range s.columns {
			s.profiles[column].mostNumbers = fewNumbers
			if opts.Task == Classify && (slices.Contains(named[1:][:len(opts.Targets)], column) || usualTarget.MatchString(name)) {
				s.profiles[column].mostNumbers = MaxCategories
			}
		}
	}
	var firstBad error
	err = s.eachRow(r, func(row *table.Row) error {
		if row.Err != nil && firstBad == nil {
			firstBad = row.Err
		}
		return s.surveyRow(row)
	})
	for column := range s.profiles {
		isTarget := slices.Contains(named[1:][:len(opts.Targets)], column) || len(opts.Targets) == 0 && opts.Task != Anomaly && usualTarget.MatchString(s.columns[column])
		s.profiles[column].settleUnits(isTarget, opts.Task == Classify)
	}
	switch {
	case err != nil || s.rows > 0:
		return err
	case firstBad != nil:
		return fmt.Errorf("%s has no readable rows: %w", s.path, firstBad)
	case s.env >= 0:
		return fmt.Errorf("%s has no data rows with a value for %q", s.path, opts.Env)
	}
	return fmt.Errorf("%s has no data rows", s.path)
}

// envOf returns a row's environment in this file, or -1.
func (s *source) envOf(row *table.Row) int {
	switch {
	case row.Err != nil || s.env >= 0 && feed.LacksName(row, s.env):
		return -1
	case s.env < 0:
		return 0
	}
	return s.envs.Add(row.Category(s.env))
}

func (s *source) surveyRow(row *table.Row) error {
	env := s.envOf(row)
	switch {
	case env < 0:
		s.envRows[s.latest]++
		return nil
	case env == MaxEnvironments:
		return errManyEnvironments
	case env == len(s.envRows):
		s.envRows = append(s.envRows, 0)
	}
	s.envRows[env]++
	s.group = s.group[:0]
	for _, column := range s.groupColumns {
		s.group = append(s.group, row.Text(column)...)
	}
	follows := env == s.latest && bytes.Equal(s.group, s.latestGroup)
	s.latest, s.group, s.latestGroup = env, s.latestGroup, s.group
	if s.rows++; s.rows == 1 {
		if column, err := s.index.Find(table.GridKey); err == nil {
			s.grid = row.ArrayShape(column)
		}
		s.sortColumns(row)
	}
	rest := s.all
	if row.Numbers(s.values, s.numeric) {
		for i, column := range s.numeric {
			s.profiles[column].addNumber(s.values[i], row, column, follows)
		}
		rest = s.other
	}
	for _, column := range rest {
		if value, problem := row.Number(column); problem == table.OK {
			s.profiles[column].addNumber(value, row, column, follows)
		} else {
			s.profiles[column].addOther(problem, row, column, env)
			if value, ok := s.profiles[column].quantity(row, column); ok {
				s.profiles[column].withUnits.addNumber(value, row, column, follows)
			}
		}
	}
	return nil
}

// sortColumns expects numbers where the first row has them, to read those at once.
func (s *source) sortColumns(row *table.Row) {
	for column := range s.profiles {
		s.all = append(s.all, column)
		if _, problem := row.Number(column); problem == table.OK {
			s.numeric = append(s.numeric, column)
		} else {
			s.other = append(s.other, column)
		}
	}
	s.values = make([]float64, len(s.numeric))
}

// longestCategory keeps prose and arrays, in bytes, out of a column's labels.
const longestCategory = 256

// fewNumbers is how many different numbers a column of categories may hold.
const fewNumbers = 32

// profile sums up the cells of one column.
type profile struct {
	numbers, words, dates int
	// labels holds the words, and the numbers while they are few.
	labels      table.Levels
	distinct    []float64
	mostNumbers int
	manyNumbers bool
	prose       bool // some text is too long for a label

	// withUnits holds the words that are numbers with a unit, until they prove to be the column's numbers.
	withUnits        *withUnits
	unit, unitChange string
	arrays           int

	first, last, low, high float64
	// steps counts the numbers that follow another of their series. Only those can fall or skip.
	steps                int
	falls, fractional    bool
	skips                bool // some number is not one more than the last
	envLabel             []int
	variesInEnv          bool
	firstWord, ambiguous string // cells to show in a message
}

func (p *profile) addNumber(value float64, row *table.Row, column int, follows bool) {
	if p.numbers++; p.numbers == 1 {
		p.first, p.last, p.low, p.high = value, value-1, value, value
	} else if value < p.low {
		p.low = value
	} else if value > p.high {
		p.high = value
	}
	// Most columns soon show all of these, and then cost one test.
	if p.falls && p.skips && p.fractional && p.manyNumbers {
		return
	}
	if follows {
		p.steps, p.falls, p.skips = p.steps+1, p.falls || value < p.last, p.skips || value != p.last+1
	}
	p.fractional = p.fractional || value != math.Trunc(value)
	p.last = value
	if p.manyNumbers || slices.Contains(p.distinct, value) {
		return
	}
	if p.manyNumbers = len(p.distinct) == p.mostNumbers; !p.manyNumbers {
		p.distinct = append(p.distinct, value)
		p.labels.Add(row.Category(column))
	}
}

func (p *profile) addOther(problem table.Problem, row *table.Row, column, env int) {
	text := row.Text(column)
	switch {
	case problem == table.Ambiguous && p.ambiguous == "":
		p.ambiguous = fmt.Sprintf("%s on line %d", text, row.Line)
	case problem != table.Unreadable:
	case table.IsDate(text):
		p.dates++
	default:
		if p.words++; p.words == 1 {
			p.firstWord = fmt.Sprintf("%.30q on line %d", text, row.Line)
		}
		if p.prose = p.prose || len(text) > longestCategory; p.prose || len(p.labels.Names) > MaxCategories {
			return
		}
		label := p.labels.Add(text) + 1
		for len(p.envLabel) <= env {
			p.envLabel = append(p.envLabel, 0)
		}
		p.variesInEnv = p.variesInEnv || p.envLabel[env] != 0 && p.envLabel[env] != label
		p.envLabel[env] = label
	}
}
