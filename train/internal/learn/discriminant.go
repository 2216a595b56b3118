package learn

import (
	"context"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/holdfast/holdfast/train/network"
)

// Discriminant is linear discriminant analysis of one target with classes. On
// hundreds of features it costs a small part of logistic regression. Its settings
// are how far the covariance is shrunk, and how far the scores are.
type Discriminant struct{}

var shrinkages, sharpnesses = []float64{4, 1, 0.2, 0.04, 0.008}, []float64{1, 0.5, 0.25, 0.12, 0.06}

// Name implements Learner.
func (Discriminant) Name() string { return "discriminant" }

// Build implements Learner.
func (Discriminant) Build(b *network.Builder, prefix string, t *Table, m *Model, features network.Value) Body {
	return Body{Output: inUnits(b, t.Data, m, LinearLayer(b, prefix, m.Scaling.apply(b, features, false), t.AnswerSize()))}
}

// Fit implements Learner.
func (l Discriminant) Fit(ctx context.Context, job Job) (result Result, err error) {
	rows, weights := job.weighted()
	scaling, err := job.measureScaling(rows, job.Width, true)
	if err != nil {
		return result, err
	}
	scaler, err := job.scaler(scaling)
	if err != nil {
		return result, err
	}
	z, err := job.Run(scaler, rows)
	if err != nil {
		return result, err
	}
	priors, means, within := job.classMoments(z, rows, weights)
	for i, shrinkage := range shrinkages {
		if job.Setting != EverySetting && job.Setting/len(sharpnesses) != i {
			continue
		}
		factors, err := factorize(within, job.Width+1, 1, shrinkage)
		if err != nil {
			return result, err
		}
		var directions mat.Dense
		_ = factors.SolveTo(&directions, means.T()) // shrinkage keeps it well conditioned
		for j, sharpness := range sharpnesses {
			m := &Model{Setting: i*len(sharpnesses) + j, Scaling: scaling, Weights: discriminants(&directions, means, priors, sharpness)}
			if m.Setting == job.Setting {
				result.Model = m
			} else if job.Setting == EverySetting {
				answers, err := Predict(l, job.Table, m, job.HeldOut)
				if err != nil {
					return result, err
				}
				result.Answers = append(result.Answers, answers)
			}
		}
	}
	return result, ctx.Err()
}

// classMoments returns each class's weight and mean, and the covariance within classes.
// They have a last variable that stands for the bias, as factorize expects. It overwrites z.
func (t *Table) classMoments(z []float32, rows []Row, weights []float64) (priors []float64, means *mat.Dense, within *mat.SymDense) {
	size := t.Width
	priors, means, within = make([]float64, len(t.Classes)), mat.NewDense(len(t.Classes), size+1, nil), mat.NewSymDense(size+1, nil)
	for i, row := range rows {
		class := int(t.Target(row)[0])
		priors[class] += weights[i]
		for j, mean := 0, means.RawRowView(class); j < size; j++ {
			mean[j] += (float64(z[i*size+j]) - mean[j]) * weights[i] / priors[class]
		}
	}
	for i, row := range rows {
		root := math.Sqrt(weights[i])
		for j, mean := range means.RawRowView(int(t.Target(row)[0]))[:size] {
			z[i*size+j] = float32(root * (float64(z[i*size+j]) - mean))
		}
	}
	products := blas32.Symmetric{Uplo: blas.Upper, N: size, Stride: size, Data: make([]float32, size*size)}
	for from := 0; from < len(rows); from += 256 {
		blas32.Syrk(blas.Trans, 1, blas32.General{Rows: min(256, len(rows)-from), Cols: size, Stride: size, Data: z[from*size:]}, 1, products)
	}
	for i := range size {
		for j := i; j < size; j++ {
			within.SetSym(i, j, float64(products.Data[i*size+j]))
		}
	}
	within.SetSym(size, size, 1)
	return priors, means, within
}

// discriminants returns the weights of the layer that scores each class.
func discriminants(directions, means *mat.Dense, priors []float64, sharpness float64) map[string][]float32 {
	variables, classes := directions.Dims()
	weights, biases := make([]float32, (variables-1)*classes), make([]float32, classes)
	for i := range weights {
		weights[i] = float32(sharpness * directions.At(i/classes, i%classes))
	}
	for class, prior := range priors {
		biases[class] = float32(math.Log(prior+1e-30) - sharpness*floats.Dot(mat.Col(nil, class, directions), means.RawRowView(class))/2)
	}
	return map[string][]float32{linearWeight: weights, linearBias: biases}
}
