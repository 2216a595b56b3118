package feed

import "math"

const (
	daysInWeek = 7
	// maxBridge is the most missing periods that are filled in. It is a quarter
	// of the warm-up when that is less.
	maxBridge = 7
)

// bridge fills a short gap in a series of counts, given the reading after it,
// and reports whether it could.
func (f *Feed) bridge(t *track, next []float32, missing int) bool {
	if !f.schema.Counts || missing > min(maxBridge, f.warmup()/4) {
		return false
	}
	for ; missing > 0; missing-- {
		// The totals say how many cases a gap held. Other feeds have lost that.
		if filled := f.push(t, next); !f.cumulative {
			f.estimate(t, filled, missing)
		}
	}
	return true
}

// estimate replaces the newest reading, which holds the count that is known to
// come ahead periods later, by a guess at the one that is missing.
func (f *Feed) estimate(t *track, newest []float32, ahead int) {
	for i := range newest {
		past := func(periods int) float64 { return float64(t.Readings[len(t.Readings)-(periods+1)*f.size+i]) }
		next := past(0)
		if f.schema.PeriodDays == 1 && ahead < daysInWeek && t.Held > daysInWeek+1 {
			// Weekdays differ more than neighbouring weeks do.
			growth := (past(1) + next + 1) / (past(1+daysInWeek) + past(daysInWeek-ahead) + 1)
			newest[i] = float32(min(past(daysInWeek)*min(max(growth, 0.25), 4), math.MaxFloat32))
		} else {
			newest[i] = float32(past(1) + (next-past(1))/float64(ahead+1))
		}
	}
}
