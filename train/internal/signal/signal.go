// Package signal describes windows of raw samples, such as vibration, sound or
// motion. Each description is a graph of standard ONNX operators, so it becomes
// part of the model.
package signal

import (
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/train/dataset"
	"github.com/holdfast/holdfast/train/internal/learn"
	"github.com/holdfast/holdfast/train/network"
)

const (
	// LeastWindow and MaxChannels bound the windows that are described.
	LeastWindow, MaxChannels = 32, 64
	// maxRows bounds a fit. Windows past it mostly overlap.
	maxRows = 40_000
	// quiet is the power, as a share of a channel's usual one, that counts as none.
	quiet = 1e-6
)

// Suits reports whether a set's windows can be described.
func Suits(set *dataset.Set) bool {
	return set.Window >= LeastWindow && len(set.Grid) <= 1 && set.ReadingSize() <= MaxChannels
}

// Views are the descriptions of one set's windows.
type Views struct {
	// Spectral has band energies, envelope spectra, shape and relations between channels.
	Spectral *learn.View
	// Convolutions has how often each of many small kernels passes its thresholds.
	Convolutions *learn.View
	// Watched is the part of Spectral that the monitor judges.
	Watched *learn.View

	samples, channels int
	// mean and gain bring each channel to a level of 0 and a usual swing of 1.
	mean, gain []float32
	// latest is shared by the views of one graph.
	latest *window
}

// New measures the channels of some data. No target enters.
func New(d *learn.Data) *Views {
	v := &Views{samples: d.Window, channels: d.ReadingSize()}
	rows := learn.Sample(d.All(), 200)
	for c := range v.channels {
		var means, swings, values []float64
		for _, row := range rows {
			values = values[:0]
			for reading := range slices.Chunk(d.Input(row), v.channels) {
				if drift.Finite(reading[c]) {
					values = append(values, float64(reading[c]))
				}
			}
			if len(values) > 1 && slices.Min(values) < slices.Max(values) {
				mean, swing := stat.PopMeanStdDev(values, nil)
				means, swings = append(means, mean), append(swings, swing)
			}
		}
		if len(swings) == 0 {
			means, swings = []float64{0}, []float64{1}
		}
		v.mean, v.gain = append(v.mean, float32(median(means))), append(v.gain, float32(1/max(median(swings), 1e-30)))
	}
	view := func(name string, build func(*window) network.Value) *learn.View {
		return &learn.View{Name: name, MaxRows: maxRows, Build: func(b *network.Builder, in learn.Inputs) network.Value {
			if v.latest == nil || v.latest.Builder != b {
				v.latest = v.newWindow(b, in.Complete)
			}
			return build(v.latest)
		}}
	}
	v.Spectral = view("spectra", (*window).spectral)
	v.Watched = view("watched", func(w *window) network.Value { return w.watched(d.Stride <= 1) })
	v.Convolutions = view("convolutions", v.newKernels(d, rows).rates)
	return v
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// window is one in a graph under construction. Its values have a row for each channel.
type window struct {
	*network.Builder
	samples, channels int
	// x is the samples less their level, and steps their differences.
	level, x, steps network.Value
	// power and stepPower are their mean squares, and never zero.
	power, stepPower network.Value
	// spectrum is that of x, and is built when first needed.
	spectrum *spectrum
}

func (v *Views) newWindow(b *network.Builder, input network.Value) *window {
	w := &window{Builder: b, samples: v.samples, channels: v.channels}
	x := b.Transpose(b.Reshape(input, v.samples, v.channels), 1, 0)
	x = b.Mul(b.Sub(x, b.Constant(v.mean, v.channels, 1)), b.Constant(v.gain, v.channels, 1))
	// The bound keeps fourth powers within float32.
	const largest = 1e7
	x = b.Min(b.Max(x, b.Scalar(-largest)), b.Scalar(largest))
	w.level = b.Mean(x, 1)
	w.x = b.Sub(x, w.level)
	w.steps = b.Sub(b.Slice(x, 1, 1, v.samples), b.Slice(x, 1, 0, v.samples-1))
	w.power, w.stepPower = w.meanSquare(w.x), w.meanSquare(w.steps)
	return w
}

func (w *window) meanSquare(x network.Value) network.Value {
	return w.Shift(w.Mean(w.Mul(x, x), 1), quiet)
}

// spectral gives every feature of each channel, and then those of pairs.
func (w *window) spectral() network.Value {
	each := []network.Value{w.bandEnergies(w.bands()), w.shape()}
	if w.samples >= leastEnvelope {
		each = append(each, w.envelopeSpectrum())
	}
	return w.Concat(0, append([]network.Value{w.Flatten(w.Concat(1, each...))}, w.relations()...)...)
}

// watched has a column for each channel. A model that answers every row is also held to its newest.
func (w *window) watched(everyRow bool) network.Value {
	// The energy of a band of few bins varies too much to show a change.
	const samplesPerBand = 16
	parts := []network.Value{w.bandEnergies(min(w.bands(), max(w.samples/samplesPerBand, 3))), w.level}
	if everyRow {
		parts = append(parts, w.Slice(w.x, 1, w.samples-1, w.samples))
	}
	return w.Transpose(w.Concat(1, parts...), 1, 0)
}

// shape gives each channel's level, power and roughness, and how its values are distributed.
func (w *window) shape() network.Value {
	swing, squares := w.Sqrt(w.power), w.Mul(w.x, w.x)
	logRatio := func(x, y network.Value) network.Value { return w.Log(w.Shift(w.Div(x, y), 0.01)) }
	loudness := w.Log(w.power)
	parts := []network.Value{
		w.level, loudness, w.Log(w.stepPower), logRatio(w.stepPower, w.power),
		w.Div(w.Mean(w.Mul(squares, w.x), 1), w.Mul(w.power, swing)),                   // skewness
		logRatio(w.Mean(w.Mul(squares, squares), 1), w.Mul(w.power, w.power)),          // kurtosis
		logRatio(w.Largest(w.x, 1), swing), logRatio(w.Neg(w.Smallest(w.x, 1)), swing), // crest factors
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

// relations gives the correlations of pairs of channels, those of their steps, and which of the two leads.
func (w *window) relations() []network.Value {
	var pairs []int
	for apart := 1; apart < w.channels; apart++ {
		for c := 0; c+apart < w.channels && len(pairs) < maxPairs; c++ {
			pairs = append(pairs, c*w.channels+c+apart)
		}
	}
	if pairs == nil {
		return nil
	}
	x := w.Div(w.Slice(w.x, 1, 1, w.samples), w.Sqrt(w.power))
	steps := w.Div(w.steps, w.Sqrt(w.stepPower))
	products := func(x, y network.Value) network.Value {
		return w.Gather(w.Flatten(w.MatMul(x, w.Transpose(y, 1, 0))), 0, pairs...)
	}
	all := w.Concat(0, products(x, x), products(steps, steps), w.Sub(products(x, steps), products(steps, x)))
	return []network.Value{w.Scale(all, 1/float32(w.samples))}
}
