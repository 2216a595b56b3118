package rollout

import (
	"fmt"
	"math"
	"slices"

	"github.com/holdfast/holdfast/runtime/monitor"
	"github.com/holdfast/holdfast/runtime/stream"
)

const (
	// Two answers depart when the distance between them is this many times what their intervals span of it.
	farBeyond = 2
	// A candidate's interval counts for at most this many of the good model's,
	// or one in other units would excuse itself with an interval to match.
	widest = 3
	// absurd is a ratio between answers, or a number of the target's deviations, that no shift explains.
	absurd = 100
	// Classifiers depart when they differ by this much in the probability of the good one's class.
	probabilityDrop = 0.5
)

// departure returns the first target on which the trial's answer is far from the
// good model's, or -1. The good model is a witness only where it vouches for
// itself, so one that was retrained after a shift is free to differ. On
// probation the trial must vouch for itself too.
func (u *Runner) departure(good *Runner, own, other *stream.Record, answering bool) int {
	if other.Status == stream.Fault {
		return -1
	}
	vouched := other.Status == "" || other.Status == stream.OK && (!answering || own.Status == stream.OK)
	for i := range min(len(own.Classes), len(other.Classes)) {
		mine, theirs := own.Classes[i], other.Classes[i]
		if !vouched || mine.Name == theirs.Name {
			continue
		}
		if class := slices.Index(u.Stream.Schema().Classes, theirs.Name); class >= 0 && theirs.Probability()-mine.Probabilities[class] > probabilityDrop {
			return i
		}
	}
	for i := range min(len(own.Prediction), len(other.Prediction)) {
		// Labels may have corrected either model, and so hide a departure or feign one.
		mine, theirs := uncorrected(own, i), float64(other.Prediction[i])
		distance := min(math.Abs(mine-theirs), math.Abs(mine-uncorrected(other, i)))
		switch {
		case len(other.Lower) == 0:
			if ratio := math.Abs(mine / theirs); vouched && theirs != 0 && (ratio > absurd || ratio < 1.0/absurd) {
				return i
			}
		case vouched:
			reach := reachOf(other, i, mine > theirs)
			if distance > farBeyond*(reach+min(reachOf(own, i, mine < theirs), widest*reach)) && distance > rounding*math.Abs(theirs) {
				return i
			}
		case i < len(good.trained):
			target := good.trained[i]
			if min(distance, math.Abs(mine-float64(target.Mean))) > absurd*float64(target.Deviation) {
				return i
			}
		}
	}
	return -1
}

// rounding is a relative difference that int8 alone may make, however narrow the intervals.
const rounding = 0.01

func uncorrected(r *stream.Record, target int) float64 {
	if len(r.Uncorrected) > 0 {
		return float64(r.Uncorrected[target])
	}
	return float64(r.Prediction[target])
}

// reachOf is how far an interval extends above or below its prediction.
func reachOf(r *stream.Record, target int, above bool) float64 {
	if len(r.Lower) == 0 {
		return 0
	} else if above {
		return float64(r.Upper[target] - r.Prediction[target])
	}
	return float64(r.Prediction[target] - r.Lower[target])
}

// trainedTargets describes the labels that the runner's model was trained on, if it knows them.
func (u *Runner) trainedTargets() []monitor.Target {
	if described, _ := u.Manifest(); described != nil && len(described.Monitor) > 0 { // the stream has read both
		if calibration, err := monitor.Parse(described.Monitor); err == nil {
			return calibration.Targets
		}
	}
	return nil
}

func describeDeparture(own, other *stream.Record, target int) string {
	if len(own.Classes) > 0 {
		return fmt.Sprintf(", such as %q for %q at row %d", own.Classes[target].Name, other.Classes[target].Name, own.Row)
	}
	return fmt.Sprintf(", such as %.4g for %.4g at row %d", uncorrected(own, target), other.Prediction[target], own.Row)
}

// favoured reports whether labels prefer the trial on every target on which it has departed.
// With none noted, as after a restart, they must on any.
func (u *Runner) favoured() (better bool) {
	for target := range len(u.losses) / 2 {
		if u.losses[u.targets+target].clearlyBetter() {
			better = true
		} else if u.departed[target] {
			return false
		}
	}
	return better
}
