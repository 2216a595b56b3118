package anomaly

import (
	"math"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/train/internal/learn"
	"github.com/holdfast/holdfast/train/internal/signal"
	"github.com/holdfast/holdfast/train/network"
)

// aspect is one description of a row, which is judged by a Gaussian of its own.
type aspect struct {
	name string
	// features has as many values for each channel, channel after channel. Unknown
	// is 1 for those that the row cannot give.
	features, unknown network.Value
	// level says that there is one feature for each channel, which moves with its level.
	level bool
}

const bandsAspect = "its power in frequency bands"

// describer adds the aspects of some data to a graph.
type describer struct {
	*learn.Data
	// floors are added to the size of each channel's movements before their
	// logarithm is taken, so that a still moment is not infinitely strange.
	floors []float32
	// signals is set for windows long enough to have a spectrum.
	signals *signal.Views
}

func newDescriber(d *learn.Data, rows []learn.Row) describer {
	size := d.ReadingSize()
	sums, counts := make([]float64, size), make([]float64, size)
	add := func(j int, step float32) {
		if drift.Finite(step) {
			sums[j], counts[j] = sums[j]+math.Abs(float64(step)), counts[j]+1
		}
	}
	var x []float32
	for _, row := range learn.Sample(rows, 500) {
		x = d.AppendInputs(x[:0], row)
		for i := size; i < d.InputSize(); i++ {
			add(i%size, x[i]-x[i-size])
		}
		for j := 0; j < size && len(d.History) > 0; j++ {
			add(j, x[len(x)-size+j])
		}
	}
	floors := make([]float32, size)
	for j := range floors {
		floors[j] = float32(max(sums[j]/max(counts[j], 1)/4, 1e-20))
	}
	if signal.Suits(d.Set) {
		return describer{d, floors, signal.New(d)}
	}
	return describer{d, floors, nil}
}

func (d describer) aspects(b *network.Builder) []aspect {
	in := d.Inputs(b)
	if !d.CanImpute() {
		in.Missing = b.Scale(in.Raw, 0)
	}
	if d.Window > 1 {
		return d.ofWindow(b, in)
	}
	reading := aspect{"the reading", b.Flatten(in.Complete), b.Flatten(in.Missing), true}
	if len(d.History) == 0 {
		return []aspect{reading}
	}
	return append([]aspect{reading}, d.ofHistory(b, in)...)
}

// ofHistory describes the recent past, from feed.HalfLives.
func (d describer) ofHistory(b *network.Builder, in learn.Inputs) []aspect {
	size, history := d.ReadingSize(), in.UnboundedHistory(b)
	past := func(i int) network.Value { return b.Slice(history, 0, i*size, (i+1)*size) }
	// An average equals the next longer one until it has its full span of rows
	// behind it, and while its channel is missing.
	young := func(i int) network.Value { return b.Shift(b.Neg(b.Greater(b.Abs(past(i+1)), b.Scalar(0))), 1) }
	pair := func(x, y network.Value) network.Value {
		return b.Flatten(b.Concat(1, b.Reshape(x, size, 1), b.Reshape(y, size, 1)))
	}
	short, starting := b.Sub(in.Complete, b.Add(past(0), past(1))), young(1)
	return []aspect{
		{"its short average", short, starting, true},
		{"its long average", b.Sub(short, past(2)), young(2), true},
		{"its trend", past(2), young(2), false},
		{"its latest changes", pair(past(0), past(1)), pair(starting, starting), false},
		{"the size of its steps", b.Log(b.Add(past(len(d.History)), b.Constant(d.floors))), starting, false},
	}
}

func (d describer) ofWindow(b *network.Builder, in learn.Inputs) []aspect {
	byChannel := func(v network.Value) network.Value { return b.Transpose(b.Reshape(v, d.Window, -1), 1, 0) }
	x, missing := byChannel(in.Complete), b.Mean(byChannel(in.Missing), 1)
	// Differences from the newest value keep their digits in a long sum.
	newest := b.Slice(x, 1, d.Window-1, d.Window)
	x = b.Sub(x, newest)
	mean := b.Mean(x, 1)
	centred := b.Sub(x, mean)
	sizes := b.Concat(1,
		b.Sqrt(b.Mean(b.Mul(centred, centred), 1)), b.Largest(b.Abs(centred), 1),
		b.Mean(b.Abs(b.Sub(b.Slice(x, 1, 1, d.Window), b.Slice(x, 1, 0, d.Window-1))), 1))
	// A few estimated values hardly change a window.
	gappy := b.Greater(missing, b.Scalar(0.02))
	each := func(features network.Value) network.Value { return b.Flatten(b.Add(b.Scale(features, 0), gappy)) }
	spread := b.Log(b.Add(sizes, b.Constant(d.floors, len(d.floors), 1)))
	aspects := []aspect{
		{"the window's mean", b.Flatten(b.Add(mean, newest)), b.Flatten(gappy), true},
		{"its spread, peak and steps", b.Flatten(spread), each(spread), false},
	}
	if d.signals == nil {
		return aspects
	}
	energies := d.signals.BandEnergies(b, in)
	return append(aspects, aspect{bandsAspect, b.Flatten(energies), each(energies), false})
}
