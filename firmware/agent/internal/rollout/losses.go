package rollout

import "math"

const (
	// worseBy is how many times the good model's mean loss a candidate may
	// reach before it counts as worse.
	worseBy = 1.25
	// fewestLabels is the least evidence that can condemn a candidate.
	fewestLabels = 16
)

// losses compares two models' losses on the same labelled readings.
type losses struct {
	n               float64
	candidate, good float64 // sums of the losses
	// wins and defeats count the readings on which the candidate's loss was the lower, and the higher.
	wins, defeats float64
	// A reading's excess is the candidate's loss beyond its allowance.
	squares, lagged, first, last float64
}

func (l *losses) add(candidate, good float64) {
	excess := candidate - worseBy*good
	if l.n++; l.n == 1 {
		l.first = excess
	}
	if candidate < good {
		l.wins++
	} else if candidate > good {
		l.defeats++
	}
	l.candidate += candidate
	l.good += good
	l.squares += excess * excess
	l.lagged += excess * l.last
	l.last = excess
}

// clearlyWorse reports whether the mean excess is positive beyond doubt. It is
// asked after every label, hence the high bar, and neighbouring readings often
// share their errors, so it counts them as fewer independent ones.
func (l *losses) clearlyWorse() bool {
	if l.n < fewestLabels {
		return false
	}
	mean := (l.candidate - worseBy*l.good) / l.n
	variance := max(l.squares/l.n-mean*mean, 0)
	correlation := 0.0
	if variance > 0 {
		// Few labels understate the correlation, by about (1+3ρ)/n.
		sample := (l.lagged - l.n*mean*mean + mean*(l.first+l.last-mean)) / (l.n * variance)
		correlation = min(max(sample+(1+3*sample)/l.n, 0), 0.95)
	}
	independent := l.n * (1 - correlation) / (1 + correlation)
	return mean > (3+20/independent)*math.Sqrt(variance/independent)
}

// clearlyBetter is a sign test, which five wins in a row pass. It is asked only
// of models that are far apart, where each label tells much.
func (l *losses) clearlyBetter() bool {
	return worseBy*l.candidate < l.good && l.wins-l.defeats > 2*math.Sqrt(l.wins+l.defeats)
}
