package correct

import "github.com/holdfast/holdfast/internal/drift"

// belief gives the variances of the terms' coefficients, in units of the labels'
// noise. Those of slopes are shared among the channels.
type belief struct {
	// prior is the belief's weight before any label.
	prior                       float64
	passing, bias, slopes, bump float64
	// The drifts are added in each usual gap between labels.
	biasDrift, slopesDrift float64
}

// terms counts the leading terms that the belief has any use for.
func (b belief) terms(channels int) int {
	switch {
	case b.bump > 0:
		return termCount(channels)
	case b.slopes > 0:
		return firstSlope + channels
	}
	return firstSlope
}

var beliefs = [...]belief{
	// The model is right.
	{prior: 1},
	// It is off by a steady amount, or a steady function of the reading.
	{prior: 0.2, bias: 1, biasDrift: 1e-4},
	{prior: 0.2, bias: 1, slopes: 2, bump: 1, biasDrift: 1e-4, slopesDrift: 1e-4},
	// The amount or the function wanders.
	{prior: 0.2, passing: 1, bias: 1, slopes: 0.2, biasDrift: 0.05},
	{prior: 2, passing: 2, bias: 1, slopes: 2.5, bump: 2, biasDrift: 0.04, slopesDrift: 0.012},
	{prior: 0.5, passing: 3, bias: 3, slopes: 5, bump: 16, biasDrift: 0.1, slopesDrift: 0.05},
	// The labels are far more exact than the model has become.
	{prior: 0.05, passing: 2, bias: 200, slopes: 200, bump: 20, biasDrift: 2, slopesDrift: 0.2},
}

// filter is a Kalman filter on the terms' coefficients.
type filter struct {
	Coefficients []float64 `json:"coefficients"`
	// Covariance is the lower triangle, row by row.
	Covariance []float64 `json:"covariance"`
	// Loss is the fading sum of the squared errors made on new labels.
	Loss float64 `json:"loss"`
}

// triangle is the index in a covariance at which a row starts.
func triangle(row int) int { return row * (row + 1) / 2 }

func newFilter(b belief, channels int) filter {
	n := b.terms(channels)
	f := filter{Coefficients: make([]float64, n), Covariance: make([]float64, triangle(n))}
	*f.variance(passing) = b.passing
	f.loosen(channels, b.bias, b.slopes)
	return f
}

func (f *filter) valid(terms int) bool {
	return len(f.Coefficients) == terms && len(f.Covariance) == triangle(terms) && f.Loss >= 0
}

func (f *filter) variance(term int) *float64 { return &f.Covariance[triangle(term)+term] }

// loosen adds uncertainty to the bias, and to the gain and slopes. It stops at a
// ceiling, since no label ever pins the slope of a constant channel.
func (f *filter) loosen(channels int, ofBias, ofSlopes float64) {
	const ceiling, gainShare = 1e6, 0.4
	*f.variance(bias) += min(ofBias, ceiling)
	for term := gain; term < min(firstSlope+channels, len(f.Coefficients)); term++ {
		share := gainShare
		if term != gain {
			share = 1 / float64(channels)
		}
		if v := f.variance(term); *v < ceiling {
			*v += ofSlopes * share
		}
	}
}

// drift lets time pass. Kept is the share of the passing disturbance that
// remains, and jump the variance of a sudden change of the bias.
func (f *filter) drift(b belief, channels int, elapsed, kept, jump float64) {
	if b.bias == 0 {
		return
	}
	f.loosen(channels, b.biasDrift*elapsed+jump, b.slopesDrift*elapsed)
	f.scale(passing, kept)
	*f.variance(passing) += b.passing * (1 - kept*kept)
}

// forget starts a term afresh.
func (f *filter) forget(term int, variance float64) {
	f.scale(term, 0)
	*f.variance(term) = variance
}

func (f *filter) scale(term int, factor float64) {
	f.Coefficients[term] *= factor
	for other := range f.Coefficients {
		f.Covariance[triangle(max(term, other))+min(term, other)] *= factor
	}
	*f.variance(term) *= factor
}

// update learns from a label whose noise has the variance 1/trust.
func (f *filter) update(terms []float32, label, trust float64) {
	var space [firstSlope + drift.MaxJoint + landmarks]float64
	gains := space[:len(terms)] // covariance × terms
	for i, term := range terms {
		row, sum := f.Covariance[triangle(i):][:i+1], 0.0
		for j, v := range row[:i] {
			sum += v * float64(terms[j])
			gains[j] += v * float64(term)
		}
		gains[i] = sum + row[i]*float64(term)
	}
	miss, spread := label, 0.0
	for i, term := range terms {
		miss -= f.Coefficients[i] * float64(term)
		spread += gains[i] * float64(term)
	}
	spread = max(spread, 0) + 1/trust
	f.Loss += trust*miss*miss - f.Loss/memory
	for i, g := range gains {
		g /= spread
		f.Coefficients[i] += g * miss
		row := f.Covariance[triangle(i):][:i+1]
		for j := range row {
			row[j] -= g * gains[j]
		}
	}
}
