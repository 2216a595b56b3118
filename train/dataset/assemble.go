package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// pile is one environment's rows as they were read, bad ones included.
type pile struct {
	name string
	x, y []float32
	rows []rowInfo
	// dateColumn is where the rows' dates came from.
	dateColumn string
}

type rowInfo struct {
	time int64 // in microseconds
	// series tells apart the files, groups and stretches that a window must not join.
	series   int32
	dated    bool
	readable bool // every feature has a value
	labelled bool
}

// assemble turns piles into environments, in place.
func (s *Set) assemble(piles []*pile, opts Options, known bool) error {
	for _, p := range piles {
		if opts.Date != "" || s.Window > 0 {
			p.sort(opts.Date != "", s.Window > 0)
		}
		var longestStep int64
		if s.Window > 1 {
			if sorted, err := s.order(p); err != nil {
				return err
			} else if sorted && !known {
				s.Date = p.dateColumn
			}
			longestStep = p.longestStep()
		}
		if !known && s.Date != "" {
			s.LongestStep = max(s.LongestStep, float64(longestStep)/1e6)
		}
		e := s.examples(p, longestStep)
		switch {
		case e.Rows > 0:
			s.Environments = append(s.Environments, e)
		case opts.Env == "":
			return s.errNoExamples(p.name)
		default:
			s.notef("left out the environment %q: it has no usable examples", p.name)
		}
	}
	if len(s.Environments) == 0 {
		return s.errNoExamples("the data")
	}
	return nil
}

func (s *Set) errNoExamples(where string) error {
	what := "no usable rows"
	if s.Window > 1 {
		what = fmt.Sprintf("no %d usable rows in succession for a window", s.Window)
	}
	return fmt.Errorf("%s has %s", where, strings.Join(slices.Concat([]string{what}, s.Notes), "; "))
}

// order sorts rows whose dates do not ascend, since a window is oldest first, and
// reports whether it had to.
func (s *Set) order(p *pile) (sorted bool, err error) {
	forwards, backwards, repeated := p.directions()
	if sorted = backwards > forwards/2; sorted {
		p.sort(true, true)
		_, _, repeated = p.directions()
		s.notef("%s: the dates do not ascend, so the rows are sorted by %q", p.name, p.dateColumn)
	}
	const advice = "if they are of several series, name the column that tells them apart with --group"
	switch {
	case 3*repeated <= len(p.rows):
	case sorted:
		return false, fmt.Errorf("%s: the dates do not ascend, and rows share them, so a window's order is unknown: %s; else put the oldest row first", p.name, advice)
	default:
		s.notef("%s: rows share their dates: %s", p.name, advice)
	}
	return sorted, nil
}

// directions counts how the date changes from each row of a series to the next.
func (p *pile) directions() (forwards, backwards, repeated int) {
	for i, row := range p.rows {
		switch _, joined := p.step(i); {
		case !joined || !row.dated || !p.rows[i-1].dated:
		case row.time > p.rows[i-1].time:
			forwards++
		case row.time < p.rows[i-1].time:
			backwards++
		default:
			repeated++
		}
	}
	return forwards, backwards, repeated
}

// sort orders the rows by series, by date, or by both.
func (p *pile) sort(byDate, bySeries bool) {
	compare := func(a, b rowInfo) int {
		if bySeries && a.series != b.series || !byDate {
			return cmp.Compare(a.series, b.series)
		}
		return cmp.Compare(a.time, b.time)
	}
	if slices.IsSortedFunc(p.rows, compare) {
		return
	}
	order := make([]int, len(p.rows))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(compare(p.rows[a], p.rows[b]), a-b) })
	permute(p.x, order)
	permute(p.y, order)
	permute(p.rows, order)
}

// permute moves row order[i] to row i, without a second copy of the values.
func permute[T any](values []T, order []int) {
	width := len(values) / len(order)
	row := func(i int) []T { return values[i*width:][:width] }
	placed, first := make([]bool, len(order)), make([]T, width)
	for start := range order {
		if placed[start] {
			continue
		}
		copy(first, row(start))
		i := start
		for ; order[i] != start; i = order[i] {
			copy(row(i), row(order[i]))
			placed[i] = true
		}
		copy(row(i), first)
		placed[i] = true
	}
}

// examples closes up the usable rows and finds the windows among them.
func (s *Set) examples(p *pile, longestStep int64) Environment {
	size, targets := s.ReadingSize(), len(s.Targets)
	e := Environment{Name: p.name, Width: s.InputSize()}
	if s.Window > 1 {
		e.Starts = make([]int, 0, len(p.rows))
	}
	kept, run, gaps := 0, 0, 0
	for i, row := range p.rows {
		if !row.readable || !row.labelled && s.Window <= 1 {
			run = 0
			continue
		}
		if step, joined := p.step(i); !joined {
			run = 0
		} else if s.Window > 1 && step > longestStep {
			run, gaps = 0, gaps+1
		}
		if kept != i {
			copy(p.x[kept*size:], p.x[i*size:][:size])
		}
		kept, run = kept+1, run+1
		if run < s.Window || !row.labelled {
			continue
		}
		copy(p.y[e.Rows*targets:], p.y[i*targets:][:targets])
		if e.Rows++; e.Starts != nil {
			e.Starts = append(e.Starts, (kept-s.Window)*size)
		}
	}
	if gaps > 0 {
		s.notef("%s: windows start afresh after %s in the dates", p.name, count(gaps, "gap"))
	}
	e.X, e.Y = p.x[:kept*size], p.y[:e.Rows*targets]
	return e
}

// step returns the time from the row before, and whether that is of the same series.
func (p *pile) step(i int) (step int64, joined bool) {
	if i == 0 || p.rows[i].series != p.rows[i-1].series {
		return 0, false
	}
	if p.rows[i].dated && p.rows[i-1].dated {
		step = p.rows[i].time - p.rows[i-1].time
	}
	return max(step, -step), true
}

// longestStep returns the most time between rows that is not a gap, or 0 without
// dates. Long steps that are common, such as weekends, are the series' own rhythm.
func (p *pile) longestStep() int64 {
	var steps []int64
	for i := range p.rows {
		if step, _ := p.step(i); step > 0 {
			steps = append(steps, step)
		}
	}
	if len(steps) == 0 {
		return 0
	}
	slices.Sort(steps)
	usual := steps[int64(len(steps)-1)*9/10]
	return usual + usual/2
}

func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
