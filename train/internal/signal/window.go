package signal

import "github.com/holdfast/holdfast/train/network"

// window is one in a graph under construction. Its values have a row for each channel.
type window struct {
	*network.Builder
	samples, channels int
	// x is the samples less their level, and steps their differences.
	level, x, steps network.Value
	// power and stepPower are their mean squares, and never zero.
	power, stepPower network.Value
	// These are built when first needed.
	spectrum        *spectrum
	features, tails network.Value
}

func newWindow(b *network.Builder, x network.Value) *window {
	shape := append(x.Shape(), 1, 1) // it has none after an error
	w := &window{Builder: b, channels: shape[0], samples: shape[1], level: b.Mean(x, 1)}
	w.x = b.Sub(x, w.level)
	w.steps = b.Sub(b.Slice(x, 1, 1, w.samples), b.Slice(x, 1, 0, w.samples-1))
	w.power, w.stepPower = w.meanSquare(w.x), w.meanSquare(w.steps)
	return w
}

func (w *window) meanSquare(x network.Value) network.Value {
	return w.Shift(w.Mean(w.Mul(x, x), 1), quiet)
}

// spectral gives every feature of each channel.
func (w *window) spectral() network.Value {
	if w.features.Shape() != nil {
		return w.features
	}
	each := []network.Value{w.bandEnergies(w.bands()), w.shape()}
	if w.samples >= leastEnvelope {
		each = append(each, w.envelopeSpectrum())
	}
	w.features = w.Flatten(w.Concat(1, each...))
	return w.features
}

// watched has a column for each channel. A model that answers every row is also held to its newest.
func (w *window) watched(everyRow bool) network.Value {
	// The energy of a band of few bins varies too much to show a change.
	const samplesPerBand = 16
	// Each recording has a slight offset of its own, so a level counts only past half the usual swing.
	offset := w.Sub(w.Relu(w.Shift(w.level, -0.5)), w.Relu(w.Shift(w.Neg(w.level), -0.5)))
	parts := []network.Value{w.bandEnergies(min(w.bands(), max(w.samples/samplesPerBand, 3))), w.kurtosis(), offset}
	if everyRow {
		parts = append(parts, w.Slice(w.x, 1, w.samples-1, w.samples))
	}
	return w.Transpose(w.Concat(1, parts...), 1, 0)
}

func (w *window) logRatio(x, y network.Value) network.Value { return w.Log(w.Shift(w.Div(x, y), 0.01)) }

func (w *window) kurtosis() network.Value {
	if w.tails.Shape() == nil {
		squares := w.Mul(w.x, w.x)
		w.tails = w.logRatio(w.Mean(w.Mul(squares, squares), 1), w.Mul(w.power, w.power))
	}
	return w.tails
}

// shape gives each channel's level, power and roughness, and how its values are distributed.
func (w *window) shape() network.Value {
	swing, squares := w.Sqrt(w.power), w.Mul(w.x, w.x)
	loudness := w.Log(w.power)
	parts := []network.Value{
		w.level, loudness, w.Log(w.stepPower), w.logRatio(w.stepPower, w.power),
		w.Div(w.Mean(w.Mul(squares, w.x), 1), w.Mul(w.power, swing)), // skewness
		w.kurtosis(),
		w.logRatio(w.Largest(w.x, 1), swing), w.logRatio(w.Neg(w.Smallest(w.x, 1)), swing), // crest factors
		w.Div(w.Mean(w.Abs(w.steps), 1), w.Sqrt(w.stepPower)),
	}
	if w.channels > 1 {
		// A gain that all channels share, as from another mounting or wearer, leaves this as it is.
		parts = append(parts, w.Sub(loudness, w.Mean(loudness, 0)))
	}
	return w.Concat(1, parts...)
}

// maxPairs bounds the pairs of channels that are related. Neighbours come first.
const maxPairs = 64

// related adds to spectral the correlations of pairs of channels, those of their steps, and which of the two leads.
func (w *window) related() network.Value {
	var pairs []int
	for apart := 1; apart < w.channels; apart++ {
		for c := 0; c+apart < w.channels && len(pairs) < maxPairs; c++ {
			pairs = append(pairs, c*w.channels+c+apart)
		}
	}
	if pairs == nil {
		return w.spectral()
	}
	x := w.Div(w.Slice(w.x, 1, 1, w.samples), w.Sqrt(w.power))
	steps := w.Div(w.steps, w.Sqrt(w.stepPower))
	products := func(x, y network.Value) network.Value {
		return w.Gather(w.Flatten(w.MatMul(x, w.Transpose(y, 1, 0))), 0, pairs...)
	}
	all := w.Concat(0, products(x, x), products(steps, steps), w.Sub(products(x, steps), products(steps, x)))
	return w.Concat(0, w.spectral(), w.Scale(all, 1/float32(w.samples)))
}
