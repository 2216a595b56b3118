package train

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// maxScreened bounds the columns and answers for which the screen is quick.
const maxScreened = 64

// proposal is a set of inputs to leave out, because what they say about the
// target changes between environments. The search judges it like any candidate.
type proposal struct {
	unstable []bool
	// invariant means that without them no difference between environments is
	// left in a linear model's errors, where with them it is beyond doubt.
	invariant bool
}

// screen looks for unstable inputs with least squares. It returns nil if it
// finds none.
func (t *trainer) screen(logs []float64) (*proposal, error) {
	columns := t.shape[0]
	if t.Method != "" || len(t.groups) < 2 || len(t.shape) > 1 || columns+t.answerSize() > maxScreened {
		return nil, nil
	}
	l, err := t.newLeastSquares(logs)
	if err != nil || len(l.groups) < 2 {
		return nil, err
	}
	all := make([]int, columns)
	for j := range all {
		all[j] = j
	}
	kept := l.invariantSubset(all)
	p := &proposal{invariant: kept != nil}
	if kept == nil {
		kept = l.steadiestSubset(all)
	}
	if len(kept) == columns {
		return nil, nil
	}
	for j := range columns {
		p.unstable = append(p.unstable, !slices.Contains(kept, j))
	}
	return p, nil
}

// eliminate drops columns one by one, each time the one that leaves the lowest
// cost, and returns the subsets on the way with their costs.
func eliminate(kept []int, cost func([]int) float64) (subsets [][]int, costs []float64) {
	for len(kept) > 1 {
		var next []int
		lowest := math.Inf(1)
		for i := range kept {
			fewer := slices.Delete(slices.Clone(kept), i, i+1)
			if c := cost(fewer); next == nil || c < lowest {
				next, lowest = fewer, c
			}
		}
		kept, subsets, costs = next, append(subsets, next), append(costs, lowest)
	}
	return subsets, costs
}

// restore puts back each column that keeps the cost within a limit: what a
// linear model has no use for may still serve a network.
func restore(kept, all []int, cost func([]int) float64, limit float64) []int {
	for _, j := range all {
		if more := append(slices.Clone(kept), j); !slices.Contains(kept, j) && cost(more) <= limit {
			kept = more
		}
	}
	return kept
}

// invariantSubset returns columns on which the errors are alike in every
// environment, as in invariant causal prediction (Peters, Bühlmann and
// Meinshausen, 2016). It returns nil unless all the columns clearly fail that.
func (l *leastSquares) invariantSubset(all []int) []int {
	const alike, different = 6, 30
	if l.discord(all) < different {
		return nil
	}
	// Unstable columns can mask each other from elimination, so single ones are tried too.
	subsets, _ := eliminate(all, l.discord)
	subsets = slices.AppendSeq(subsets, slices.Chunk(all, 1))
	i := slices.IndexFunc(subsets, func(kept []int) bool { return l.discord(kept) < alike })
	if i < 0 {
		return nil
	}
	kept := restore(subsets[i], all, l.discord, alike)
	// A sensor that is merely noisier in some environments is still worth reading.
	if !slices.ContainsFunc(all, func(j int) bool { return !slices.Contains(kept, j) && l.covarianceChanges(j, kept) }) {
		return nil
	}
	return kept
}

// covarianceChanges reports whether column j moves with the errors of the kept
// columns differently from one group to another, by five standard errors.
func (l *leastSquares) covarianceChanges(j int, kept []int) bool {
	for truth, weights := range l.solve(kept) {
		var covariances []float64
		noise := 0.0
		for _, g := range l.groups {
			covariance := g.covariance.At(j, l.columns+truth)
			for n, i := range kept {
				covariance -= weights[n] * g.covariance.At(j, i)
			}
			covariances = append(covariances, covariance)
			noise = max(noise, g.covariance.At(j, j)*g.agreement(kept, weights, l.columns+truth).risk/min(g.rows, 2000))
		}
		if slices.Max(covariances)-slices.Min(covariances) > 5*math.Sqrt(noise) {
			return true
		}
	}
	return false
}

// discord measures how the errors' bias, slope and size differ between groups.
// Sampling noise alone gives less than 3 on average. Rows past 2,000 add nothing,
// or a large set would show differences too small to matter.
func (l *leastSquares) discord(kept []int) float64 {
	var terms []float64
	for _, environments := range l.fit(kept) {
		risk := 1e-9
		for _, a := range environments {
			risk += a.risk / float64(len(environments))
		}
		for e, gain := range rescalingGains(environments) {
			a := environments[e]
			terms = append(terms, min(a.rows, 2000)*((a.bias*a.bias+gain)/risk+square(a.risk/risk-1)/2))
		}
	}
	return stat.Mean(terms, nil)
}

// steadiestSubset returns the columns with the lowest score, if that is clearly
// below the score of them all.
func (l *leastSquares) steadiestSubset(all []int) []int {
	subsets, costs := eliminate(all, l.score)
	if len(costs) == 0 || !(slices.Min(costs) < 0.9*l.score(all)) {
		return all
	}
	lowest := slices.Min(costs)
	return restore(subsets[slices.Index(costs, lowest)], all, l.score, 1.02*lowest)
}

// score is the risk and the charge for instability. Here a bias that differs
// between environments counts as instability too.
func (l *leastSquares) score(kept []int) float64 {
	score, share := 0.0, 1/float64(len(l.groups))
	for _, environments := range l.fit(kept) {
		biases := 0.0
		for _, a := range environments {
			score, biases = score+share*a.risk, biases+share*(a.bias*a.bias-a.slack())
		}
		score += charge(instability(environments)+max(biases, 0), environments)
	}
	return score
}
