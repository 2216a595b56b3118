package search

import (
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/train/internal/learn"
)

// leastSquares fits any subset of the columns from moments alone, with every
// group counting alike. Its variables are the scaled features, then the truths.
type leastSquares struct {
	columns int
	groups  []*groupMoments
	pooled  *mat.SymDense
}

type groupMoments struct {
	rows float64
	// offset is the group's mean, less the mean of all groups.
	offset     []float64
	covariance mat.SymDense
}

// agreement holds the moments of one prediction and its truth in one group.
type agreement struct {
	rows                     float64
	bias, variance, together float64 // mean residual; of the prediction; of the prediction and the residual
	risk, truthVariance      float64
}

// newLeastSquares returns nil unless two groups are large enough to compare.
func newLeastSquares(t *learn.Table, groups [][]learn.Row) (*leastSquares, error) {
	const leastRows, mostRows = 10, 5000
	groups = slices.DeleteFunc(slices.Clone(groups), func(g []learn.Row) bool { return len(g) < leastRows })
	if len(groups) < 2 {
		return nil, nil
	}
	for i, g := range groups {
		groups[i] = learn.Sample(g, mostRows)
	}
	features, err := t.Standardised(slices.Concat(groups...))
	if err != nil {
		return nil, err
	}
	l := &leastSquares{columns: t.Width, pooled: mat.NewSymDense(t.Width+t.AnswerSize(), nil)}
	for _, g := range groups {
		l.groups, features = append(l.groups, measureGroup(t, g, features)), features[len(g)*t.Width:]
	}
	share := 1 / float64(len(l.groups))
	for j := range l.pooled.SymmetricDim() {
		center := 0.0
		for _, g := range l.groups {
			center += share * g.offset[j]
		}
		for _, g := range l.groups {
			g.offset[j] -= center
		}
	}
	for _, g := range l.groups {
		l.pooled.AddSym(l.pooled, &g.covariance)
		l.pooled.SymRankOne(l.pooled, 1, mat.NewVecDense(len(g.offset), g.offset))
	}
	l.pooled.ScaleSym(share, l.pooled)
	return l, nil
}

func measureGroup(t *learn.Table, rows []learn.Row, features []float32) *groupMoments {
	both := mat.NewDense(len(rows), t.Width+t.AnswerSize(), nil)
	var values []float32
	for i, row := range rows {
		values = t.AppendTruth(append(values[:0], features[i*t.Width:][:t.Width]...), row)
		for j, value := range values {
			if k := j - t.Width; k >= 0 && !t.Classifies() {
				value = (value - t.Scale.Mean[k]) / t.Scale.Deviation[k]
			}
			both.Set(i, j, float64(value))
		}
	}
	m := &groupMoments{rows: float64(len(rows))}
	stat.CovarianceMatrix(&m.covariance, both, nil)
	for j := range m.covariance.SymmetricDim() {
		m.offset = append(m.offset, stat.Mean(mat.Col(nil, j, both), nil))
	}
	return m
}

// solve returns the weights of the kept columns for each truth. Columns that
// cannot be solved predict nothing.
func (l *leastSquares) solve(kept []int) [][]float64 {
	var gram mat.SymDense
	gram.SubsetSym(l.pooled, kept)
	for a := range kept {
		gram.SetSym(a, a, gram.At(a, a)+1e-3)
	}
	var factors mat.Cholesky
	solvable := factors.Factorize(&gram)
	var all [][]float64
	for truth := l.columns; truth < l.pooled.SymmetricDim(); truth++ {
		weights := mat.NewVecDense(len(kept), nil)
		for a, i := range kept {
			weights.SetVec(a, l.pooled.At(i, truth))
		}
		if !solvable || factors.SolveVecTo(weights, weights) != nil {
			weights.Zero()
		}
		all = append(all, weights.RawVector().Data)
	}
	return all
}

// fit returns, for each truth and group, how the kept columns' prediction agrees.
func (l *leastSquares) fit(kept []int) [][]agreement {
	var all [][]agreement
	for truth, weights := range l.solve(kept) {
		var environments []agreement
		for _, g := range l.groups {
			environments = append(environments, g.agreement(kept, weights, l.columns+truth))
		}
		all = append(all, environments)
	}
	return all
}

func (g *groupMoments) agreement(kept []int, weights []float64, truth int) agreement {
	a := agreement{rows: g.rows, bias: g.offset[truth], truthVariance: g.covariance.At(truth, truth)}
	withTruth := 0.0
	for n, i := range kept {
		a.bias -= weights[n] * g.offset[i]
		withTruth += weights[n] * g.covariance.At(i, truth)
		a.variance += weights[n] * weights[n] * g.covariance.At(i, i)
		for m, j := range kept[:n] {
			a.variance += 2 * weights[n] * weights[m] * g.covariance.At(i, j)
		}
	}
	a.together = withTruth - a.variance
	a.risk = a.truthVariance - 2*withTruth + a.variance + a.bias*a.bias
	return a
}
