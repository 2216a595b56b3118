package learn

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"
)

// biasRidge keeps the bias finite for a class that the rows lack.
const biasRidge = 1e-6

// logistic is the cross-entropy of a linear model with a ridge. It is minimised by
// L-BFGS, in coordinates that a bound on its curvature makes round.
type logistic struct {
	job     *Job
	rows    []Row
	weights []float64
	// features has each row's scaled features and a 1.
	features []float32
	ridge    float64

	root blas64.Triangular
	// at is where loss and gradient were last computed.
	at, gradient []float64
	loss         float64
}

// solve moves solution, which has a column for each output, to the optimum.
func (l *logistic) solve(ctx context.Context, solution *mat.Dense, moments *mat.SymDense) error {
	size, outputs := solution.Dims()
	factors, err := factorize(moments, size, 0.25, l.ridge)
	if err != nil {
		return err
	}
	l.root = factors.RawU().(*mat.TriDense).RawTriangular()
	start := mat.DenseCopyOf(solution).RawMatrix()
	blas64.Trmm(blas.Left, blas.NoTrans, 1, l.root, start)
	problem := optimize.Problem{
		Func:   func(x []float64) float64 { l.evaluate(x); return l.loss },
		Grad:   func(gradient, x []float64) { l.evaluate(x); copy(gradient, l.gradient) },
		Status: func() (optimize.Status, error) { return optimize.NotTerminated, ctx.Err() },
	}
	settings := &optimize.Settings{GradientThreshold: 1e-4, FuncEvaluations: 100, Converger: &optimize.FunctionConverge{Relative: 1e-4, Iterations: 3}}
	// A line search that fails has reached the limit of float32, and its last point stands.
	result, _ := optimize.Minimize(problem, start.Data, settings, &optimize.LBFGS{Linesearcher: &optimize.Backtracking{}})
	if ctx.Err() != nil || result == nil {
		return cmp.Or(ctx.Err(), ErrDiverged)
	}
	solution.Copy(mat.NewDense(size, outputs, l.coefficients(result.X).Data))
	return nil
}

func (l *logistic) coefficients(x []float64) blas64.General {
	outputs := len(x) / l.root.N
	w := blas64.General{Rows: l.root.N, Cols: outputs, Stride: outputs, Data: slices.Clone(x)}
	blas64.Trsm(blas.Left, blas.NoTrans, 1, l.root, w)
	return w
}

func (l *logistic) evaluate(x []float64) {
	if slices.Equal(x, l.at) {
		return
	}
	w := l.coefficients(x)
	size, outputs, classes := w.Rows, w.Cols, len(l.job.Classes)
	vector := func(values []float32, i int) blas32.Vector {
		return blas32.Vector{N: size, Inc: 1, Data: values[i*size:][:size]}
	}
	narrow, sums, scores := make([]float32, size*outputs), make([]float32, size*outputs), make([]float64, outputs)
	l.loss = 0
	for i, value := range w.Data {
		ridge := l.ridge
		if i/outputs == size-1 {
			ridge = biasRidge
		}
		narrow[i%outputs*size+i/outputs], w.Data[i], l.loss = float32(value), ridge*value, l.loss+ridge*value*value/2
	}
	for i, row := range l.rows {
		for k := range scores {
			scores[k] = float64(blas32.Dot(vector(l.features, i), vector(narrow, k)))
		}
		for head, label := range l.job.Target(row) {
			own := scores[head*classes:][:classes]
			top, total := floats.Max(own), 0.0
			l.loss -= l.weights[i] * (own[int(label)] - top)
			for k, score := range own {
				if own[k] = 1; score != top {
					own[k] = math.Exp(max(score-top, -40))
				}
				total += own[k]
			}
			own[int(label)] -= total
			l.loss += l.weights[i] * math.Log(total)
			for k, excess := range own {
				blas32.Axpy(float32(l.weights[i]*excess/total), vector(l.features, i), vector(sums, head*classes+k))
			}
		}
		// Long sums would lose their digits in float32.
		if i%1024 == 1023 || i == len(l.rows)-1 {
			for j := range w.Data {
				w.Data[j] += float64(sums[j%outputs*size+j/outputs])
			}
			clear(sums)
		}
	}
	blas64.Trsm(blas.Left, blas.Trans, 1, l.root, w)
	l.at, l.gradient = append(l.at[:0], x...), w.Data
}
