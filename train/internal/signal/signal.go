// Package signal describes windows of raw samples, such as vibration, sound or
// motion. Each description is a graph of standard ONNX operators, so it becomes
// part of the model.
package signal

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/train/dataset"
	"github.com/holdfast/holdfast/train/internal/learn"
	"github.com/holdfast/holdfast/train/network"
)

const (
	// LeastWindow is the fewest rows of a window that is taken for a signal.
	LeastWindow = 32
	// MaxChannels is the most values in a reading whose windows are taken for signals.
	MaxChannels = 64
	// Past fewChannels, a model has no room for a second view of the same spectra.
	fewChannels = 16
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
	// All lists them. The first has band energies, envelope spectra, shape and relations between channels.
	All []*learn.View
	// Watched is what the monitor judges.
	Watched *learn.View

	samples, channels int
	// mean and gain bring each channel to a level of 0 and a usual swing of 1.
	mean, gain []float32
	// gravity is the sensor that feels it, or -1.
	gravity int
	// The views of one graph share its windows. The upright one may be nil.
	plain, turned *window
}

// New measures the channels of some data. No target enters.
func New(d *learn.Data) *Views {
	v := &Views{samples: d.Window, channels: d.ReadingSize()}
	v.measure(few(d))
	return v
}

// few is enough windows to measure.
func few(d *learn.Data) *learn.Data { return d.Subset(learn.Sample(d.All(), 200)) }

// List fills in All and Watched.
func (v *Views) List(d *learn.Data) error {
	v.Watched = v.view("watched", func() network.Value { return v.plain.watched(d.Stride <= 1) })
	v.All = []*learn.View{v.view("spectra", func() network.Value { return v.plain.related() })}
	if v.channels > 1 && v.channels <= fewChannels {
		// Relations between channels are the first thing that another mounting changes.
		v.All = append(v.All, v.view("spectra of each channel", func() network.Value { return v.join((*window).spectral) }))
	}
	if v.gravity >= 0 {
		v.All = append(v.All, v.view("upright spectra", func() network.Value { return v.turned.related() }))
	}
	samples := func() network.Value { return v.join(func(w *window) network.Value { return w.x }) }
	t, err := learn.NewTable(few(d), v.view("", samples))
	if err != nil {
		return err
	}
	kernels, err := newKernels(t)
	v.All = append(v.All, v.view("convolutions", func() network.Value {
		// The kernels are blind to the level.
		return v.plain.Concat(0, v.plain.Flatten(v.plain.level), kernels.rates(v.plain.Builder, samples()))
	}))
	return err
}

func (v *Views) measure(d *learn.Data) {
	var levels, swings []float64
	for c := range v.channels {
		var means, sizes, deviations, values []float64
		for _, row := range d.All() {
			values = values[:0]
			for reading := range slices.Chunk(d.Input(row), v.channels) {
				if drift.Finite(reading[c]) {
					values = append(values, float64(reading[c]))
				}
			}
			if len(values) > 1 && slices.Min(values) < slices.Max(values) {
				mean, deviation := stat.PopMeanStdDev(values, nil)
				means, sizes, deviations = append(means, mean), append(sizes, math.Abs(mean)), append(deviations, deviation)
			}
		}
		if len(means) == 0 {
			means, sizes, deviations = []float64{0}, []float64{0}, []float64{1}
		}
		levels, swings = append(levels, median(sizes)), append(swings, max(median(deviations), 1e-30))
		v.mean, v.gain = append(v.mean, float32(median(means))), append(v.gain, float32(1/swings[c]))
	}
	v.gravity = findGravity(levels, swings)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// view returns one that calls build once the graph has its windows.
func (v *Views) view(name string, build func() network.Value) *learn.View {
	return &learn.View{Name: name, MaxRows: maxRows, Build: func(b *network.Builder, in learn.Inputs) network.Value {
		if v.plain == nil || v.plain.Builder != b {
			raw := v.byChannel(b, in)
			v.plain = v.scaled(b, raw)
			if v.gravity >= 0 {
				v.turned = newWindow(b, v.upright(b, raw))
			}
		}
		return build()
	}}
}

func (v *Views) byChannel(b *network.Builder, in learn.Inputs) network.Value {
	return b.Transpose(b.Reshape(in.Complete, v.samples, v.channels), 1, 0)
}

func (v *Views) scaled(b *network.Builder, raw network.Value) *window {
	return newWindow(b, bounded(b, b.Mul(b.Sub(raw, b.Constant(v.mean, v.channels, 1)), b.Constant(v.gain, v.channels, 1))))
}

// join puts a value of the upright window, if there is one, after that of the plain one.
func (v *Views) join(of func(*window) network.Value) network.Value {
	if v.turned == nil {
		return of(v.plain)
	}
	return v.plain.Concat(0, of(v.plain), of(v.turned))
}

// bounded keeps fourth powers within float32.
func bounded(b *network.Builder, x network.Value) network.Value {
	const largest = 1e7
	return b.Min(b.Max(x, b.Scalar(-largest)), b.Scalar(largest))
}
