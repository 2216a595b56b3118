package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/runtime/schema"
)

// rawEnvironment is one environment's rows as they were read, bad ones included.
type rawEnvironment struct {
	name string
	x, y []float32
	rows []rowInfo
}

type rowInfo struct {
	date time.Time
	// series tells apart the files and groups that a window must not join.
	series          int32
	lacks           schema.Lack
	local, labelled bool
}

// assemble turns the rows into examples, in place.
func (s *Set) assemble(raws []*rawEnvironment, opts Options, known bool) error {
	var steps [][]float64
	if opts.Date == "" && s.Date != "" && !known && slices.ContainsFunc(raws, func(p *rawEnvironment) bool { return feed.Erratic(p.times()) }) {
		s.notef("%q does not keep time, so the rows are taken as they come", s.Date)
		s.Date = schema.NoDate
	}
	for _, p := range raws {
		for i := 0; i < len(p.rows) && cmp.Or(opts.Date, s.Date) == schema.NoDate; i++ {
			p.rows[i].date = time.Time{}
		}
		own, err := s.order(p)
		if err != nil {
			return err
		}
		steps = append(steps, own...)
	}
	if !known && s.Window > 1 {
		s.Paces = feed.Paces(steps, s.Window)
	}
	for _, p := range raws {
		e := s.examples(p)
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

func (p *rawEnvironment) times() []time.Time {
	times := make([]time.Time, len(p.rows))
	for i, row := range p.rows {
		times[i] = row.date
	}
	return times
}

// order puts the rows in the order of time, and for windows series by series. It
// returns the steps of each series.
func (s *Set) order(p *rawEnvironment) (steps [][]float64, err error) {
	if !slices.ContainsFunc(p.rows, func(r rowInfo) bool { return !r.date.IsZero() || s.Window > 1 && r.series != p.rows[0].series }) {
		return nil, nil
	}
	times, series := p.times(), make([]int32, len(p.rows))
	for i, row := range p.rows {
		series[i] = row.series
	}
	order, moved := feed.Order(times, series)
	if s.Window > 1 {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(series[a], series[b]) })
	}
	feed.Permute(p.x, order)
	feed.Permute(p.y, order)
	feed.Permute(p.rows, order)
	if feed.Permute(times, order); s.Window <= 1 {
		return nil, nil
	}
	shared := 0
	for from, to := 0, 1; from < len(times); to++ {
		if to == len(times) || p.rows[to].series != p.rows[from].series {
			steps, from = append(steps, feed.Steps(times[from:to])), to
		} else if !times[to].IsZero() && times[to].Equal(times[to-1]) {
			shared++
		}
	}
	if moved {
		s.notef("%s: the dates do not ascend, so the rows are sorted by %q", p.name, s.Date)
	}
	const advice = "if they are of several series, name the column that tells them apart with --group"
	if 3*shared > len(times) && moved {
		return nil, fmt.Errorf("%s: the dates do not ascend, and rows share them, so a window's order is unknown: %s; else put the oldest row first", p.name, advice)
	} else if 3*shared > len(times) {
		s.notef("%s: rows share their dates: %s", p.name, advice)
	}
	return steps, nil
}

// examples puts the rows through the feed, as serving will, and keeps the inputs that have labels.
func (s *Set) examples(p *rawEnvironment) Environment {
	size, targets := s.ReadingSize(), len(s.Targets)
	// Inputs overwrite the rows that were read, unless the feed makes up readings.
	e := Environment{Name: p.name, Width: s.InputSize(), X: p.x[:0], Y: p.y[:0]}
	if s.Counts || s.Warmup > 0 {
		e.X = nil
	}
	if s.Window > 1 {
		e.Starts = make([]int, 0, len(p.rows))
	}
	f, reading := feed.New(&s.Schema, false), schema.Reading{Values: make([]float64, size)}
	var series feed.Series
	fresh, gaps, misplaced, why := 0, 0, 0, ""
	for i, row := range p.rows {
		if i > 0 && row.series != p.rows[i-1].series {
			series = feed.Series{}
		}
		for j, value := range p.x[i*size:][:size] {
			reading.Values[j] = float64(value)
		}
		reading.Date, reading.Local, reading.Lacks = row.date, row.local, row.lacks
		out := f.Add(&series, &reading)
		switch fresh = min(fresh+out.Fresh, e.Width); {
		case out.OutOfLine && row.lacks == 0:
			misplaced, why = misplaced+1, cmp.Or(why, out.Fault)
		case out.Input == nil || !row.labelled:
		case s.Window > 1:
			e.AddWindow(out.Input, fresh, p.y[i*targets:][:targets]...)
			fresh = 0
		default:
			e.X, e.Y, e.Rows = append(e.X, out.Input...), append(e.Y, p.y[i*targets:][:targets]...), e.Rows+1
		}
		if out.Gap > 0 {
			gaps++
		}
	}
	if gaps > 0 {
		s.notef("%s: windows start afresh after %s in the dates", p.name, count(gaps, "gap"))
	}
	if misplaced > 0 {
		s.notef("%s: left out %s for their dates, the first since %s", p.name, count(misplaced, "row"), why)
	}
	return e
}

func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
