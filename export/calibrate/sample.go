package calibrate

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/runtime/monitor"
)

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
	// outlier marks rows that are replayed but not fitted.
	outlier []bool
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

// judged returns the size of what the monitor judges, and a function that
// appends it for one row.
func judged(d *Data, c *monitor.Calibration) (int, func(dst []float32, e *Environment, row int) []float32) {
	reading := func(e *Environment, row int) []float32 { return e.Readings[row*d.Reading:][:d.Reading] }
	width := d.Reading
	add := func(dst []float32, e *Environment, row int) []float32 { return append(dst, reading(e, row)...) }
	switch {
	case d.Watched > 0:
		width = d.Watched
		add = func(dst []float32, e *Environment, row int) []float32 {
			return append(dst, e.Watched[row*width:][:width]...)
		}
	case c.Grid != nil:
		summary := drift.NewSummary(c.Grid)
		width = summary.Size()
		add = func(dst []float32, e *Environment, row int) []float32 {
			dst = append(dst, make([]float32, width)...)
			summary.Apply(dst[len(dst)-width:], reading(e, row))
			return dst
		}
	case c.Windowed:
		width *= drift.WindowParts
		add = func(dst []float32, e *Environment, row int) []float32 {
			dst = append(dst, make([]float32, width)...)
			drift.DescribeWindow(dst[len(dst)-width:], e.Window(row))
			return dst
		}
	}
	return width, add
}

// complete drops the rows that lack a value, which the monitor never judges. Where
// most do, it lends each gap a value of its column instead.
func (s *sample) complete() {
	whole := 0
	for i := range s.rows() {
		if drift.AllFinite(s.row(i)) {
			whole++
		}
	}
	random := rand.New(rand.NewPCG(0, 0))
	for column := 0; column < s.width && 2*whole < s.rows(); column++ {
		var known []float32
		for at := column; at < len(s.values); at += s.width {
			if drift.Finite(s.values[at]) {
				known = append(known, s.values[at])
			}
		}
		for at := column; at < len(s.values) && len(known) > 0; at += s.width {
			if !drift.Finite(s.values[at]) {
				s.values[at] = known[random.IntN(len(known))]
			}
		}
	}
	// before counts the rows that are kept ahead of each row.
	before, kept := make([]int, s.rows()+1), s.values[:0]
	for i := range s.rows() {
		if drift.AllFinite(s.row(i)) {
			kept = append(kept, s.row(i)...)
		}
		before[i+1] = len(kept) / s.width
	}
	blocks := s.blocks
	s.values, s.blocks = kept, nil
	for _, b := range blocks {
		if b = (block{span{before[b.start], before[b.end]}, b.fold, before[b.first]}); b.rows() > 0 {
			s.blocks = append(s.blocks, b)
		}
	}
	for i, b := range s.blocks {
		if i+1 == len(s.blocks) || s.blocks[i+1].first != b.first {
			s.join(span{b.first, b.end})
		}
	}
}

// isSeries reports whether the rows of the environments follow one another smoothly.
func (s *sample) isSeries() bool {
	var scale drift.Whitening
	scale.Mean, scale.Gain, _ = s.moments(noFold)
	order, standard, share := drift.NewOrder(s.width), make([]float32, s.width), 0.0
	order.Rows, order.Nearer = 0, 0.5
	for i := range s.rows() {
		scale.Standardise(standard, s.row(i))
		order.Add(standard)
		share += float64(order.Nearer) / float64(s.rows())
	}
	return share > 0.52+1.5/math.Sqrt(float64(s.rows()))
}

// gather takes the complete rows of each environment. Of data too long to
// replay it takes the start of each block, which keeps rows in their order.
func gather(d *Data, c *monitor.Calibration) *sample {
	width, add := judged(d, c)
	s := &sample{width: width}
	most := min(max(usualRows, rowsPerAlarm*min(c.FalseAlarmEvery, maxValues)), max(maxValues/width, minCohort))
	quota := d.quota(most)
	for index := range d.Environments {
		e := &d.Environments[index]
		rows, first := len(e.Readings)/d.Reading, s.rows()
		count := min(rows, quota, folds*min(max(rows/(folds*longBlock), 1), blocksPerFold))
		for b := range count {
			start, from := s.rows(), portion(rows, b, count)
			for i := from; i < min(portion(rows, b+1, count), from+(quota+count-1)/count); i++ {
				s.values = add(s.values, e, i)
			}
			if s.rows() > start {
				// The offset keeps a season from being held out of every year at once.
				s.blocks = append(s.blocks, block{span{start, s.rows()}, (len(s.blocks) + index*(count/folds)) % folds, first})
			}
		}
	}
	s.complete()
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

// markOutliers finds the few rows with a value far outside its channel's range, such
// as an unmarked -9999. One of them would blind the monitor to that channel.
func (s *sample) markOutliers() {
	const probes, tail, ranges, maxShare = 1000, 0.01, 3, 0.02
	low, high := make([]float32, s.width), make([]float32, s.width)
	values := make([]float32, min(probes, s.rows()))
	for channel := range s.width {
		for i := range values {
			values[i] = s.row(portion(s.rows(), i, len(values)))[channel]
		}
		slices.Sort(values)
		from, to := exceeded(values, 1-tail), exceeded(values, tail)
		low[channel], high[channel] = from-ranges*(to-from), to+ranges*(to-from)
	}
	s.outlier = make([]bool, s.rows())
	count := 0
	for i := range s.outlier {
		for channel, v := range s.row(i) {
			// A channel with no range is a rare category, not an outlier.
			if (v < low[channel] || v > high[channel]) && low[channel] < high[channel] {
				s.outlier[i] = true
				count++
				break
			}
		}
	}
	if float64(count) > maxShare*float64(s.rows()) {
		clear(s.outlier)
	}
}

// each visits, in order, the rows outside a fold that are not outliers.
func (s *sample) each(without int, visit func(row []float32)) {
	s.eachIn(span{0, s.rows()}, without, visit)
}

func (s *sample) eachIn(rows span, without int, visit func(row []float32)) {
	for _, b := range s.blocks {
		for i := max(b.start, rows.start); i < min(b.end, rows.end) && b.fold != without; i++ {
			if !s.outlier[i] {
				visit(s.row(i))
			}
		}
	}
}
