package calibrate

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/runtime/monitor"
)

const (
	// rowsPerSupport relates data to the budget that it can check. If n rows
	// raise no alarm, the rate is under 3/n with 95% confidence.
	rowsPerSupport = 3
	// spent is the share of the budget that the replay may use. The rest allows
	// for the difference between one stretch of a stream and the next.
	spent = 0.7
	// maxShifted is the share of replayed rows that false alarms may cover.
	maxShifted = 0.02
	// scaleTail is the share of rows at which the statistics are made comparable.
	scaleTail = 0.02
	// enoughAlarms is how many alarms measure a rate well enough to extrapolate it.
	enoughAlarms = 12
	// lowestFitted is the score under which peaks say little about the tail, and
	// usualExcess is by how much a peak passes a level when rows are Gaussian.
	lowestFitted = 0.5
	usualExcess  = 0.5
	// gridTolerance allows for batches of images, which are independent enough
	// to give tight thresholds yet differ a little from one batch to the next.
	gridTolerance = 0.2
	// spectrumTolerance does so for recordings, of which each has a slight colour of its own.
	spectrumTolerance = 0.3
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
func (s *sample) envelope(values []float32, tails ...float32) drift.Vector {
	bounds := make(drift.Vector, len(tails))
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
func (s *sample) tabulate(distances []float32) drift.Vector {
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
func (s *sample) setAlarms(chart *drift.ControlChart, statistics [][drift.Statistics]float32, falseAlarmEvery int) {
	values := make([]float32, len(statistics))
	for k := range drift.Statistics {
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

// tolerate lets each average wander by that many deviations more than it did in
// the replay.
func tolerate(chart *drift.ControlChart, deviations float32) {
	for i, weight := range chart.Weight {
		chart.Weight[i] = 1 / (1/weight + deviations*deviations)
	}
}

// threshold is the score that raises alarms at the given rate, or more rarely
// if they would otherwise cover too many rows or gather in one cohort.
func (s *sample) threshold(scores []float32, rate float64) float64 {
	level := max(float64(slices.Max(scores)), 1) * step
	for level > 1 && s.keepsBudget(scores, level/step, rate) {
		level /= step
	}
	return max(level, extrapolate(scores, rate))
}

func (s *sample) keepsBudget(scores []float32, level, rate float64) bool {
	var alarms, covered int
	for _, cohort := range s.cohorts {
		peaks, rows := replayAlarms(scores[cohort.start:cohort.end], level)
		// One cohort's count is noisier than the total, so it has some slack.
		allowed := rate * float64(cohort.rows())
		if float64(len(peaks)) > allowed+math.Sqrt(allowed) || float64(rows) > 2*maxShifted*float64(cohort.rows()) {
			return false
		}
		alarms, covered = alarms+len(peaks), covered+rows
	}
	return float64(alarms) <= rate*float64(len(scores)) && float64(covered) <= maxShifted*float64(len(scores))
}

// replayAlarms gives the highest score of each alarm at a level, and counts the
// rows that the alarms cover.
func replayAlarms(scores []float32, level float64) (peaks []float32, covered int) {
	up := false
	for _, score := range scores {
		was := up
		if up = drift.Alarmed(score/float32(level), was); !up {
			continue
		}
		if !was {
			peaks = append(peaks, score)
		}
		peaks[len(peaks)-1] = max(peaks[len(peaks)-1], score)
		covered++
	}
	return peaks, covered
}

// extrapolate finds the level for a rate at which the replay has too few alarms
// to count. It lowers the level until there are enough, and fits an exponential
// tail to their peaks.
func extrapolate(scores []float32, rate float64) float64 {
	var peaks []float32
	var base, length float64
	for level := float64(slices.Max(scores)); level > lowestFitted && len(peaks) < enoughAlarms; level /= step {
		if found, covered := replayAlarms(scores, level); len(found) > len(peaks) {
			peaks, base, length = found, level, float64(covered)/float64(len(found))
		}
	}
	wanted := float64(len(scores)) * min(rate, maxShifted/length)
	if wanted > 2*enoughAlarms {
		return 0
	}
	// The prior is one peak with a usual excess. It matters only for short data.
	count, excess := float64(len(peaks)), usualExcess
	for _, peak := range peaks {
		excess += float64(peak) - base
	}
	// The fewer alarms the replay can show, the less it is believed.
	wanted *= wanted / (wanted + 2)
	return max(base, lowestFitted) + excess/max(count, 1)*math.Log((count+1)/wanted)
}
