package epidemic

import (
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/train/network"
)

// growth describes a window of counts inside a model's graph. Nearly all of it
// is free of the counts' scale and of the outbreak's pace, so that what is
// learnt from simulations carries over.
type growth struct {
	b *network.Builder
	// logs is log(1+count), and level that of the past week's mean.
	logs, level network.Value
	// steps are the changes of level, and pace their recent root mean square.
	steps, pace network.Value
}

// leastPace keeps a window without change from dividing by zero.
const leastPace = 1e-4

func (p *Period) growth(b *network.Builder, window network.Value) growth {
	g := growth{b: b}
	counts := b.Relu(b.Flatten(window))
	g.logs = b.Log(b.Shift(counts, 1))
	if g.level = g.logs; p.week() > 1 {
		means := b.AveragePool(b.Reshape(counts, 1, p.window), network.Window{Size: p.week(), Stride: 1})
		g.level = b.Log(b.Shift(b.Flatten(means), 1))
	}
	g.steps = g.change(g.level, 1)
	g.pace = g.size(g.last(g.steps, p.warmup-p.week()))
	return g
}

func (g growth) last(x network.Value, n int) network.Value {
	return g.b.Slice(x, 0, x.Size()-n, x.Size())
}

// change is each value less the one lag before it.
func (g growth) change(x network.Value, lag int) network.Value {
	return g.b.Sub(g.last(x, x.Size()-lag), g.b.Slice(x, 0, 0, x.Size()-lag))
}

func (g growth) size(x network.Value) network.Value {
	return g.b.Shift(g.b.Sqrt(g.b.Mean(g.b.Mul(x, x))), leastPace)
}

// squashed measures x in a unit, and bounds it so that one dump of cases cannot dominate.
func (g growth) squashed(x, unit network.Value, units float32) network.Value {
	return g.b.Tanh(g.b.Div(x, g.b.Scale(unit, units)))
}

// features is the input of the network.
func (p *Period) features(b *network.Builder, window network.Value) network.Value {
	g := p.growth(b, window)
	// The level tells how much of the noise is that of counting.
	scales := b.Concat(0, b.Log(g.pace), g.last(g.level, 1))
	if p.week() == 1 {
		return b.Concat(0, scales, g.squashed(g.steps, g.pace, 2), b.Tanh(g.last(g.steps, 3)))
	}
	// Comparing like weekdays shows a turn days before the weekly mean does, and
	// the changes from day to day show which weekdays can be trusted.
	weekly, daily := g.last(g.change(g.logs, 7), 21), g.last(g.change(g.logs, 1), 14)
	return b.Concat(0, scales, b.Div(g.steps, g.pace),
		g.squashed(weekly, g.pace, 14), b.Log(b.Div(g.size(weekly), g.pace)),
		g.squashed(daily, g.size(daily), 2), b.Log(b.Div(g.size(daily), g.pace)))
}

// watch gives the monitor the pace, the direction and the roughness of the
// counts. Their size would make every large or small place a novelty.
func (p *Period) watch(b *network.Builder, window, _ network.Value) {
	g := p.growth(b, window)
	direction := b.Div(b.Mean(g.last(g.steps, 2*p.week())), g.pace)
	roughness := g.size(g.last(g.change(g.steps, 1), p.warmup-p.week()-1))
	b.Output(schema.WatchedOutput, b.Concat(0, b.Log(g.pace), direction, b.Log(b.Div(roughness, g.pace))))
}

// favourPolarity tilts the probabilities of the four phases just enough for the
// likeliest phase to have the likelier polarity. Near a peak the two can differ,
// and polarity is the question. Probabilities of a polarity above 2/3 never change.
func favourPolarity(b *network.Builder, probabilities network.Value) network.Value {
	const (
		margin = 0.02 // in log probability, by which the favoured phase then leads
		ramp   = 50   // makes the tilt fade out, not jump, where the polarities tie
	)
	positive := b.Gather(probabilities, 0, int(GrowthAccelerating), int(DeclineAccelerating))
	negative := b.Gather(probabilities, 0, int(GrowthSlowing), int(DeclineSlowing))
	odds := b.Scale(b.Sub(b.Sum(positive), b.Sum(negative)), ramp)
	const tiny = 1e-12
	lead := b.Log(b.Div(b.Shift(b.Largest(positive), tiny), b.Shift(b.Largest(negative), tiny)))
	up := b.Relu(b.Min(odds, b.Shift(b.Neg(lead), margin)))
	down := b.Relu(b.Min(b.Neg(odds), b.Shift(lead, margin)))
	tilted := b.Mul(probabilities, b.Exp(b.Mul(b.Sub(up, down), b.Constant([]float32{1, 0, 1, 0}))))
	return b.Div(tilted, b.Sum(tilted))
}
