package calibrate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/internal/watch"
	"github.com/holdfast/holdfast/runtime/monitor"
)

// uncovered is the share of labels that an interval may miss.
const uncovered = 0.1

// fitTargets gives split-conformal intervals, or none if a target has no
// held-out label.
func fitTargets(d *Data) []monitor.Target {
	var targets []monitor.Target
	for t := range d.Targets {
		var misses []float32
		var labels []float64
		for _, e := range d.Environments {
			for row := range len(e.Labels) / d.Targets {
				i := row*d.Targets + t
				if miss := e.Labels[i] - e.Predictions[i]; (e.HeldOut == nil || e.HeldOut[row]) && watch.Finite(miss) {
					misses, labels = append(misses, max(miss, -miss)), append(labels, float64(e.Labels[i]))
				}
			}
		}
		if len(misses) == 0 {
			return nil
		}
		slices.Sort(misses)
		mean, deviation := stat.PopMeanStdDev(labels, nil)
		least := float32(max(leastDeviation*max(math.Abs(mean), deviation), 1e-30))
		half := max(exceeded(misses, uncovered), least)
		targets = append(targets, monitor.Target{HalfWidth: half, Mean: float32(mean), Deviation: max(float32(deviation), half)})
	}
	return targets
}
