package learn

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/holdfast/holdfast/train/network"
)

// Linear is ridge or logistic regression, solved to its optimum. Its settings
// are the ridge's strength and, if it Clamps, whether inputs are held in their range.
type Linear struct{ Clamps bool }

// The strengths of the ridge, on scaled features and a mean loss, strongest first.
var (
	ridges         = []float64{1, 0.3, 0.1, 0.03, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6, 1e-9}
	logisticRidges = []float64{0.3, 0.03, 3e-3, 3e-4, 1e-5}
)

// Suits reports whether a table is narrow enough for an exact solution to be quick.
func (Linear) Suits(t *Table) bool {
	return t.Width <= 1024 && (!t.Classifies() || t.Width*t.AnswerSize() <= 4096)
}

// Name implements Learner.
func (Linear) Name() string { return "linear, erm" }

func (t *Table) ridges() []float64 {
	if t.Classifies() {
		return logisticRidges
	}
	return ridges
}

// Fit implements Learner.
func (l Linear) Fit(ctx context.Context, job Job) (result Result, err error) {
	strengths := job.ridges()
	if job.Setting != EverySetting {
		strengths = strengths[job.Setting%len(strengths):][:1]
	}
	models, err := solveLinear(ctx, &job, strengths)
	if err != nil || job.Setting != EverySetting {
		if err == nil {
			result.Model, models[0].Setting = &models[0], job.Setting
		}
		return result, err
	}
	for setting := range 2 * len(models) {
		if m := models[setting%len(models)]; setting < len(models) || l.Clamps {
			m.Setting = setting
			answers, err := Predict(l, job.Table, &m, job.HeldOut)
			if err != nil {
				return result, err
			}
			result.Answers = append(result.Answers, answers)
		}
	}
	return result, nil
}

// Build implements Learner.
func (Linear) Build(b *network.Builder, prefix string, t *Table, m *Model, features network.Value) Body {
	return Body{Output: inUnits(b, t.Data, m, LinearLayer(b, prefix, m.Scaling.apply(b, features, m.Setting >= len(t.ridges())), t.AnswerSize()))}
}

// The names of a linear layer's weights.
const linearWeight, linearBias = "linear.weight", "linear.bias"

// LinearLayer maps x to that many values. It starts from zero, so that in a
// descent directions which the data never explores stay unused.
func LinearLayer(b *network.Builder, prefix string, x network.Value, size int) network.Value {
	weights := b.Weight(prefix+linearWeight, network.Fill(0), x.Size(), size)
	return b.Flatten(b.Add(b.MatMul(b.Flatten(x), weights), b.Weight(prefix+linearBias, network.Fill(0), 1, size)))
}

// solveLinear returns a model for each strength of the ridge.
func solveLinear(ctx context.Context, job *Job, strengths []float64) ([]Model, error) {
	rows, weights := job.weighted()
	base := Model{Targets: job.measureTargets(rows, false)}
	var err error
	if base.Scaling, err = job.measureScaling(rows, job.Shape[len(job.Shape)-1], false); err != nil {
		return nil, err
	}
	scaler, err := job.scaler(base.Scaling)
	if err != nil {
		return nil, err
	}
	// The variables are the scaled features, a 1 for the bias, and any numeric targets.
	size, outputs := job.Width+1, job.AnswerSize()
	variables := size + len(job.Targets)
	moments := mat.NewSymDense(variables, nil)
	var kept []float32 // for a logistic fit, which needs its rows again
	chunk := blas64.General{Cols: variables, Stride: variables}
	for done := 0; done < len(rows); done += chunk.Rows {
		chunk.Rows, chunk.Data = min(len(rows)-done, 512), chunk.Data[:0]
		scaled, err := job.Run(scaler, rows[done:done+chunk.Rows])
		if err != nil || ctx.Err() != nil {
			return nil, cmp.Or(err, ctx.Err())
		}
		for i, row := range rows[done : done+chunk.Rows] {
			root := math.Sqrt(weights[done+i])
			for _, z := range scaled[i*job.Width:][:job.Width] {
				chunk.Data = append(chunk.Data, root*float64(z))
			}
			chunk.Data = append(chunk.Data, root)
			for j, y := range job.Target(row) {
				chunk.Data = append(chunk.Data, root*float64(y-base.Targets.Mean[j])/float64(base.Targets.Deviation[j]))
			}
			if job.Classifies() {
				kept = append(append(kept, scaled[i*job.Width:][:job.Width]...), 1)
			}
		}
		blas64.Syrk(blas.Trans, 1, chunk, 1, moments.RawSymmetric())
	}
	models, solution := make([]Model, len(strengths)), mat.NewDense(size, outputs, nil)
	for i, strength := range strengths {
		if job.Classifies() {
			err = (&logistic{job: job, rows: rows, weights: weights, features: kept, ridge: strength}).solve(ctx, solution, moments)
		} else {
			err = solveRidge(solution, moments, strength)
		}
		if err != nil {
			return nil, err
		}
		values := make([]float32, size*outputs)
		for j, w := range solution.RawMatrix().Data {
			values[j] = float32(w)
		}
		models[i] = base
		models[i].Weights = map[string][]float32{linearWeight: values[:job.Width*outputs], linearBias: values[job.Width*outputs:]}
	}
	return models, nil
}

// factorize factors the first size variables' moments, scaled and with a ridge on all but the bias.
func factorize(moments *mat.SymDense, size int, scale, ridge float64) (*mat.Cholesky, error) {
	gram := mat.NewSymDense(size, nil)
	gram.ScaleSym(scale, moments.SliceSym(0, size))
	for j := range size - 1 {
		gram.SetSym(j, j, gram.At(j, j)+ridge)
	}
	var factors mat.Cholesky
	if !factors.Factorize(gram) {
		return nil, ErrDiverged
	}
	return &factors, nil
}

func solveRidge(solution *mat.Dense, moments *mat.SymDense, ridge float64) error {
	size, _ := solution.Dims()
	factors, err := factorize(moments, size, 1, ridge)
	if err != nil {
		return err
	}
	solution.Apply(func(i, j int, _ float64) float64 { return moments.At(i, size+j) }, solution)
	// A weak ridge on like columns is badly conditioned, and still a solution.
	_ = factors.SolveTo(solution, solution)
	return nil
}
