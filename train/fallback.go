package train

import (
	"errors"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/train/network"
)

// fallback is a linear model that takes over from the networks as a row's
// inputs stop fitting together as they did in training. No held-out environment
// can show how a network behaves there, and a linear model fails more gently.
type fallback struct {
	member
	// whitening maps clamped, scaled features to a vector whose squared length,
	// the novelty, is below 1 for 95% of the training rows.
	whitening []float32
	// haste is how fast the networks lose their share as novelty passes 1.
	haste float32
}

// newFallback weighs the two as if each unit of novelty added 30% to the
// networks' risk, against the excess risk that the linear model always has.
func (t *trainer) newFallback(linear member, linearRisk, networkRisk float64) (*fallback, error) {
	const perNovelty = 0.3
	scaled, err := t.scaledRows(linear.Scaling, clampAll, sample(fitRows(t.groups), t.sampleSize()))
	if err != nil {
		return nil, err
	}
	rows, columns := scaled.Dims()
	var covariance mat.SymDense
	stat.CovarianceMatrix(&covariance, scaled, nil)
	for j := range columns {
		covariance.SetSym(j, j, covariance.At(j, j)+1e-3)
	}
	var factors mat.Cholesky
	var inverse mat.TriDense
	if !factors.Factorize(&covariance) || inverse.InverseTri(factors.RawU()) != nil {
		return nil, errors.New("the inputs' covariance cannot be inverted: look for extreme values in the data")
	}
	var white mat.Dense
	white.Mul(scaled, &inverse)
	lengths := make([]float64, rows)
	for i := range lengths {
		lengths[i] = mat.Norm(white.RowView(i), 2)
	}
	slices.Sort(lengths)
	usual := max(stat.Quantile(0.95, stat.Empirical, lengths, nil), 1)
	f := &fallback{member: linear, haste: float32(perNovelty * networkRisk / max(linearRisk-networkRisk, networkRisk/20, 1e-12))}
	for i := range columns {
		for j := range columns {
			f.whitening = append(f.whitening, float32(inverse.At(i, j)/usual))
		}
	}
	return f, nil
}

// blend moves each of the outputs towards the fallback's own, by the novelty of z.
func (f *fallback) blend(b *network.Builder, z network.Value, outputs, own []network.Value) {
	columns, size := z.Size(), outputs[0].Size()
	white := b.MatMul(z, b.Constant(f.whitening, columns, columns))
	// A matrix of ones sums the squares, once for each value of an output.
	// onnx-go cannot multiply a value by itself, so one factor is a copy.
	novelty := b.MatMul(b.Mul(white, b.Scale(white, 1)), b.Constant(slices.Repeat([]float32{1}, columns*size), columns, size))
	doubt := b.Shift(b.Scale(b.Relu(b.Shift(novelty, -1)), f.haste), 1)
	for i := range outputs {
		outputs[i] = b.Add(own[i], b.Div(b.Sub(outputs[i], own[i]), doubt))
	}
}
