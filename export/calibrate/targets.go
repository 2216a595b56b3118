package calibrate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/runtime/monitor"
)

const (
	// uncovered is the share of labels that an interval may miss.
	uncovered = 0.1
	// maxAllowance bounds the coverage that is added for errors that come in runs.
	maxAllowance = 0.02
	// batches is the number of stretches in which runs are looked for.
	batches = 30
)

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
				if miss := e.Labels[i] - e.Predictions[i]; (e.HeldOut == nil || e.HeldOut[row]) && drift.Finite(miss) {
					misses, labels = append(misses, max(miss, -miss)), append(labels, float64(e.Labels[i]))
				}
			}
		}
		if len(misses) == 0 {
			return nil
		}
		mean, deviation := stat.PopMeanStdDev(labels, nil)
		least := float32(max(leastDeviation*max(math.Abs(mean), deviation), 1e-30))
		half := max(halfWidth(misses), least)
		targets = append(targets, monitor.Target{HalfWidth: half, Mean: float32(mean), Deviation: max(float32(deviation), half)})
	}
	return targets
}

// halfWidth is the conformal quantile of absolute errors, given in time order.
// Errors that come in runs hold less evidence than their number suggests, and
// held-out blocks then resemble their fitted neighbours. So the coverage is
// raised by the standard error that the runs add to it.
func halfWidth(misses []float32) float32 {
	sorted := slices.Sorted(slices.Values(misses))
	half, size := exceeded(sorted, uncovered), len(misses)/batches
	if size < 2 {
		return half
	}
	var shares [batches]float64
	for i, miss := range misses[:size*batches] {
		if miss > half {
			shares[i/size] += 1 / float64(size)
		}
	}
	// Independent errors rarely pass half as much again as their expected variance.
	excess := stat.Variance(shares[:], nil) - 1.5*uncovered*(1-uncovered)/float64(size)
	return exceeded(sorted, uncovered-min(math.Sqrt(max(excess, 0)/batches), maxAllowance))
}
