package calibrate

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/watch"
	"github.com/holdfast/holdfast/runtime/monitor"
)

const (
	// rowsPerSupport relates data to the budget that it can check. If n rows
	// raise no alarm, the rate is under 4/n, twice 2/n, with 98% confidence.
	rowsPerSupport = 2
	// spent is the share of the budget that the replay may use. The rest allows
	// for the difference between one stretch of a stream and the next.
	spent = 0.7
	// maxShifted is the share of replayed rows that false alarms may cover.
	maxShifted = 0.02
	// scaleTail is the share of rows at which the statistics are made comparable.
	scaleTail = 0.02
	// enoughAlarms is how many alarms measure a rate well enough to extrapolate it.
	enoughAlarms = 12
	// step is the ratio between the thresholds that are tried.
	step = 1.02
)

// exceeded is the conformal bound that a new value passes with probability at
// most tail, given sorted values. Where they are too few, it is the largest.
func exceeded(sorted []float32, tail float64) float32 {
	rank := int(math.Ceil(float64(len(sorted)+1) * (1 - tail)))
	return sorted[min(max(rank, 1), len(sorted))-1]
}

// envelope gives, for each tail, the largest bound among the cohorts.
func (s *sample) envelope(values []float32, tails ...float32) watch.Vector {
	bounds := make(watch.Vector, len(tails))
	for _, cohort := range s.cohorts {
		sorted := slices.Clone(values[cohort.start:cohort.end])
		slices.Sort(sorted)
		for i, tail := range tails {
			bounds[i] = max(bounds[i], exceeded(sorted, float64(tail)))
		}
	}
	return bounds
}

// tabulate gives the distances at which p-values hold in every cohort.
func (s *sample) tabulate(distances []float32) watch.Vector {
	table := s.envelope(distances, monitor.PValues[:]...)
	for i, p := range monitor.PValues {
		// The margin keeps rounding from splitting a tie. Past the data's
		// resolution, the tail is taken to be heavy.
		table[i] = (table[i]*1.001 + 1e-3) * float32(math.Sqrt(max(1, 1/(float64(p)*float64(len(distances)+1)))))
	}
	return table
}

// setAlarms puts the statistics on one scale, and sets the lowest level on it
// that keeps the budget.
func (s *sample) setAlarms(chart *watch.Chart, statistics [][watch.Statistics]float32, falseAlarmEvery int) {
	values := make([]float32, len(statistics))
	for k := range watch.Statistics {
		for i := range statistics {
			values[i] = statistics[i][k]
		}
		bounds := s.envelope(values, 0.5, scaleTail)
		chart.Usual = append(chart.Usual, bounds[0])
		chart.Alarm = append(chart.Alarm, max(bounds[1], 1.5*bounds[0], bounds[0]+1))
	}
	for i := range statistics {
		values[i] = chart.Score(statistics[i][:])
	}
	level := float32(s.threshold(values, spent/float64(falseAlarmEvery)))
	for k, usual := range chart.Usual {
		chart.Alarm[k] = usual + level*(chart.Alarm[k]-usual)
	}
}

// threshold is the score that raises alarms at the given rate, or more rarely
// if they would otherwise cover too many rows or gather in one cohort.
func (s *sample) threshold(scores []float32, rate float64) float64 {
	level := lowestLevel(scores, func(level float64) bool {
		for _, cohort := range s.cohorts {
			alarms, shifted := replayAlarms(scores[cohort.start:cohort.end], level)
			allowed := rate * float64(cohort.rows())
			if float64(alarms) > allowed+math.Sqrt(allowed) || float64(shifted) > 2*maxShifted*float64(cohort.rows()) {
				return false
			}
		}
		alarms, shifted := replayAlarms(scores, level)
		return float64(alarms) <= rate*float64(len(scores)) && float64(shifted) <= maxShifted*float64(len(scores))
	})
	return max(level, extrapolate(scores, rate))
}

// lowestLevel descends from the highest score for as long as levels are acceptable.
func lowestLevel(scores []float32, acceptable func(level float64) bool) float64 {
	level := max(float64(slices.Max(scores)), 1) * step
	for level > 1 && acceptable(level/step) {
		level /= step
	}
	return level
}

// replayAlarms counts the alarms at a level, and the rows that they cover.
func replayAlarms(scores []float32, level float64) (alarms, shifted int) {
	raise, calm, up := float32(level), float32(level*watch.Calm), false
	for _, score := range scores {
		if !up && score > raise {
			alarms++
		}
		if up = score > raise || up && score > calm; up {
			shifted++
		}
	}
	return alarms, shifted
}

// extrapolate finds the level for a rate at which the replay has too few alarms
// to count, by fitting an exponential tail to its highest peaks.
func extrapolate(scores []float32, rate float64) float64 {
	expected := rate * float64(len(scores))
	if expected >= enoughAlarms {
		return 0
	}
	// A peak is the highest score of a stretch as long as the slowest average.
	var peaks []float32
	for stretch := range slices.Chunk(scores, max(1, min(int(1/watch.Rates[watch.Spans-1]), len(scores)/enoughAlarms))) {
		peaks = append(peaks, slices.Max(stretch))
	}
	slices.Sort(peaks)
	peaks = peaks[max(0, len(peaks)-enoughAlarms-1):]
	base, count, excess := float64(peaks[0]), float64(len(peaks)-1), 0.0
	for _, peak := range peaks {
		excess += float64(peak) - base
	}
	return base + excess/count*math.Log(count/expected)
}
