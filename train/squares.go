package train

import (
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/internal/array"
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

// scaledRows returns the rows' features as a scaling leaves them.
func (t *trainer) scaledRows(s scaling, c clamping, rows []row) (*mat.Dense, error) {
	scaler, err := t.scaler(s, c)
	if err != nil {
		return nil, err
	}
	scaled := make([]float32, len(rows)*array.Size(t.shape))
	err = scaler.NewSession().Run(scaled, t.inputs(rows))
	return mat.NewDense(len(rows), array.Size(t.shape), column(scaled, 0, 1)), err
}

func (t *trainer) newLeastSquares(logs []float64) (*leastSquares, error) {
	s, err := t.measureScaling(candidate{logs: logs}, fitRows(t.groups))
	if err != nil {
		return nil, err
	}
	l := &leastSquares{columns: t.shape[0], pooled: mat.NewSymDense(t.shape[0]+t.answerSize(), nil)}
	for _, g := range t.groups {
		if len(g.fit) < MinRows {
			continue
		}
		m, err := t.measureGroup(s, sample(g.fit, 5000))
		if err != nil {
			return nil, err
		}
		l.groups = append(l.groups, m)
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

func (t *trainer) measureGroup(s scaling, rows []row) (*groupMoments, error) {
	features, err := t.scaledRows(s, clampNone, rows)
	if err != nil {
		return nil, err
	}
	truths, blank := mat.NewDense(len(rows), t.answerSize(), nil), make([]float32, t.answerSize())
	truths.Apply(func(i, k int, _ float64) float64 {
		_, truth := t.pair(blank, t.target(rows[i]), k)
		return truth
	}, truths)
	var both mat.Dense
	both.Augment(features, truths)
	m := &groupMoments{rows: float64(len(rows))}
	stat.CovarianceMatrix(&m.covariance, &both, nil)
	for j := range m.covariance.SymmetricDim() {
		m.offset = append(m.offset, stat.Mean(mat.Col(nil, j, &both), nil))
	}
	return m, nil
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
