package train

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// maxScreened bounds the columns and answers for which the screen is quick.
const maxScreened = 64

// groupMoments describes one group's scaled features, followed by its truths.
type groupMoments struct {
	rows       float64
	mean       []float64
	covariance mat.SymDense
}

// scaledRows returns the rows' features as a scaling leaves them.
func (t *trainer) scaledRows(s scaling, clamped bool, rows []row) (*mat.Dense, error) {
	scaler, err := t.scaler(s, clamped)
	if err != nil {
		return nil, err
	}
	scaled := make([]float32, len(rows)*product(t.shape))
	err = scaler.NewSession().Run(scaled, t.inputs(rows))
	return mat.NewDense(len(rows), product(t.shape), column(scaled, 0, 1)), err
}

// unstableColumns proposes inputs to leave out, because what they say about the
// target changes between environments. It drops them one by one from a linear
// model, and returns the best set on the way, or nil if that is to drop none.
// The search then judges the proposal like any candidate.
func (t *trainer) unstableColumns(logs []float64) ([]bool, error) {
	columns := t.shape[0]
	if t.Method != "" || len(t.groups) < 2 || len(t.shape) > 1 || columns+t.answerSize() > maxScreened {
		return nil, nil
	}
	groups, err := t.measureGroups(logs)
	if err != nil || len(groups) < 2 {
		return nil, err
	}
	kept := make([]int, columns)
	for j := range kept {
		kept[j] = j
	}
	// The first to go are those that were merely useless, so a proposal must gain clearly.
	best, bestScore := kept, 0.9*linearScore(groups, kept, columns)
	for len(kept) > 1 {
		var next []int
		nextScore := math.Inf(1)
		for i := range kept {
			fewer := slices.Delete(slices.Clone(kept), i, i+1)
			if score := linearScore(groups, fewer, columns); score < nextScore {
				next, nextScore = fewer, score
			}
		}
		if kept = next; nextScore < bestScore {
			best, bestScore = kept, nextScore
		}
	}
	// What a linear model has no use for may still serve a network: put it back.
	var unstable []bool
	for j := range columns {
		if more := append(slices.Clone(best), j); !slices.Contains(best, j) && linearScore(groups, more, columns) <= 1.02*bestScore {
			best = more
		}
		unstable = append(unstable, !slices.Contains(best, j))
	}
	if len(best) == columns {
		return nil, nil
	}
	return unstable, nil
}

func (t *trainer) measureGroups(logs []float64) ([]*groupMoments, error) {
	s, err := t.measureScaling(candidate{logs: logs}, fitRows(t.groups))
	if err != nil {
		return nil, err
	}
	var all []*groupMoments
	blank := make([]float32, t.answerSize())
	for _, g := range t.groups {
		rows := sample(g.fit, t.sampleSize())
		if len(rows) < MinRows {
			continue
		}
		features, err := t.scaledRows(s, false, rows)
		if err != nil {
			return nil, err
		}
		truths := mat.NewDense(len(rows), t.answerSize(), nil)
		truths.Apply(func(i, k int, _ float64) float64 {
			_, truth := t.pair(blank, t.target(rows[i]), k)
			return truth
		}, truths)
		var both mat.Dense
		both.Augment(features, truths)
		m := &groupMoments{rows: float64(len(rows))}
		stat.CovarianceMatrix(&m.covariance, &both, nil)
		for j := range m.covariance.SymmetricDim() {
			m.mean = append(m.mean, stat.Mean(mat.Col(nil, j, &both), nil))
		}
		all = append(all, m)
	}
	return all, nil
}

// linearScore is the risk, and the charge for instability, of least squares on
// the kept columns. The truths follow the given number of columns. Here a bias
// that differs between environments counts as instability too.
func linearScore(groups []*groupMoments, kept []int, columns int) float64 {
	size, share := len(groups[0].mean), 1/float64(len(groups))
	center := make([]float64, size)
	for _, g := range groups {
		for j, mean := range g.mean {
			center[j] += share * mean
		}
	}
	pooled := func(i, j int) (sum float64) {
		for _, g := range groups {
			sum += share * (g.covariance.At(i, j) + (g.mean[i]-center[i])*(g.mean[j]-center[j]))
		}
		return sum
	}
	gram := mat.NewSymDense(len(kept), nil)
	for a, i := range kept {
		for b, j := range kept[:a] {
			gram.SetSym(a, b, pooled(i, j))
		}
		gram.SetSym(a, a, pooled(i, i)+1e-3)
	}
	var factors mat.Cholesky
	if !factors.Factorize(gram) {
		return math.Inf(1)
	}
	score := 0.0
	for truth := columns; truth < size; truth++ {
		weights := mat.NewVecDense(len(kept), nil)
		for a, i := range kept {
			weights.SetVec(a, pooled(i, truth))
		}
		if factors.SolveVecTo(weights, weights) != nil {
			return math.Inf(1)
		}
		var environments []agreement
		biases := 0.0
		for _, g := range groups {
			a := g.agreement(kept, weights.RawVector().Data, truth, center)
			environments = append(environments, a)
			score, biases = score+share*a.risk, biases+share*(a.bias*a.bias-a.risk*(0.05+3/a.rows))
		}
		score += charge(instability(environments)+max(biases, 0), environments)
	}
	return score
}

// agreement is that of a linear prediction through center with one truth.
func (g *groupMoments) agreement(kept []int, weights []float64, truth int, center []float64) agreement {
	a := agreement{rows: g.rows, bias: g.mean[truth] - center[truth], truthVariance: g.covariance.At(truth, truth)}
	withTruth := 0.0
	for n, i := range kept {
		a.bias -= weights[n] * (g.mean[i] - center[i])
		withTruth += weights[n] * g.covariance.At(i, truth)
		for m, j := range kept {
			a.variance += weights[n] * weights[m] * g.covariance.At(i, j)
		}
	}
	a.together = withTruth - a.variance
	a.risk = a.truthVariance - 2*withTruth + a.variance + a.bias*a.bias
	return a
}
