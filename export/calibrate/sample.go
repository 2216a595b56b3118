package calibrate

import "github.com/holdfast/holdfast/internal/watch"

const (
	folds  = 5
	noFold = -1
	// blocksPerFold is how many blocks of a long environment each fold holds.
	// A block of fewer than longBlock rows has much in common with its neighbours.
	blocksPerFold = 2
	longBlock     = 500
	// The replay takes at least usualRows, and more for a strict budget, but
	// never more than maxValues.
	usualRows    = 60_000
	rowsPerAlarm = 30
	maxValues    = 12 << 20
	// minCohort is the fewest rows that are held to the budget on their own.
	minCohort = 200
)

// sample is the rows that are replayed, as the monitor judges them.
type sample struct {
	width  int
	values []float32
	blocks []block
	// cohorts are the ranges of rows that must each be quiet: an environment,
	// or several short ones together.
	cohorts []span
}

type span struct{ start, end int }

// block is a run of rows that are held out together.
type block struct {
	span
	fold int
	// first is the first row of the block's environment.
	first int
}

func (s *sample) rows() int           { return len(s.values) / s.width }
func (s *sample) row(i int) []float32 { return s.values[i*s.width:][:s.width] }

// gather takes the complete rows of each environment. Of data too long to
// replay it takes the start of each block, which keeps rows in their order.
func gather(d *Data, grid []int, falseAlarmEvery int) *sample {
	s := &sample{width: d.Reading}
	add := func(e *Environment, i int) { s.values = append(s.values, e.Readings[i*d.Reading:][:d.Reading]...) }
	if d.Watched > 0 {
		s.width = d.Watched
		add = func(e *Environment, i int) {
			if watched := e.Watched[i*d.Watched:][:d.Watched]; watch.AllFinite(watched) {
				s.values = append(s.values, watched...)
			}
		}
	} else if grid != nil {
		summary := watch.NewSummary(grid)
		s.width = summary.Size()
		row := make([]float32, s.width)
		add = func(e *Environment, i int) {
			summary.Apply(row, e.Readings[i*d.Reading:][:d.Reading])
			s.values = append(s.values, row...)
		}
	}
	most := min(max(usualRows, rowsPerAlarm*min(falseAlarmEvery, maxValues)), max(maxValues/s.width, minCohort))
	quota := d.quota(most)
	for index := range d.Environments {
		e := &d.Environments[index]
		rows, first := len(e.Readings)/d.Reading, s.rows()
		count := min(rows, quota, folds*min(max(rows/(folds*longBlock), 1), blocksPerFold))
		for b := range count {
			start, from := s.rows(), portion(rows, b, count)
			for i := from; i < min(portion(rows, b+1, count), from+(quota+count-1)/count); i++ {
				if watch.AllFinite(e.Readings[i*d.Reading:][:d.Reading]) {
					add(e, i)
				}
			}
			if s.rows() > start {
				// The offset keeps a season from being held out of every year at once.
				s.blocks = append(s.blocks, block{span{start, s.rows()}, (len(s.blocks) + index*(count/folds)) % folds, first})
			}
		}
		s.join(span{first, s.rows()})
	}
	return s
}

// portion is n*part/parts, without overflow.
func portion(n, part, parts int) int { return int(int64(n) * int64(part) / int64(parts)) }

// quota is the most rows of one environment that keep the total within most.
func (d *Data) quota(most int) int {
	quota := most
	for ; quota > 1; quota -= 1 + quota/16 {
		total := 0
		for _, e := range d.Environments {
			total += min(quota, len(e.Readings)/d.Reading)
		}
		if total <= most {
			break
		}
	}
	return quota
}

// join makes an environment a cohort, unless it and the last are both short.
func (s *sample) join(environment span) {
	last := len(s.cohorts) - 1
	switch {
	case environment.start == environment.end:
	case last >= 0 && s.cohorts[last].rows() < minCohort && environment.rows() < minCohort:
		s.cohorts[last].end = environment.end
	default:
		s.cohorts = append(s.cohorts, environment)
	}
}

func (s span) rows() int { return s.end - s.start }

// each visits, in order, the rows outside a fold. Fresh is true at the start of
// an environment.
func (s *sample) each(without int, visit func(row []float32, fresh bool)) {
	first := -1
	for _, b := range s.blocks {
		if b.fold == without {
			continue
		}
		for i := b.start; i < b.end; i++ {
			visit(s.row(i), b.first != first)
			first = b.first
		}
	}
}
