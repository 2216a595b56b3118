package signal

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/holdfast/holdfast/train/network"
)

// Channels that come in threes may be the axes of sensors on one body, of which
// one feels gravity. Each sensor's part along gravity, and the size of its part
// across it, stay the same however the body is turned.
const axes = 3

// findGravity returns the sensor whose level stands out most from its swing, or -1 if none does.
func findGravity(levels, swings []float64) (sensor int) {
	sensor, best := -1, 0.5
	for i := 0; i < len(levels) && len(levels)%axes == 0; i += axes {
		if ratio := floats.Norm(levels[i:i+axes], 2) / floats.Norm(swings[i:i+axes], 2); ratio > best {
			sensor, best = i/axes, ratio
		}
	}
	return sensor
}

// upright turns raw samples, with a row for each channel, into two rows for each sensor.
func (v *Views) upright(b *network.Builder, raw network.Value) network.Value {
	sensors := v.channels / axes
	gains := make([]float32, sensors)
	for c, gain := range v.gain {
		gains[c/axes] += 1 / gain / axes
	}
	x := bounded(b, b.Div(b.Reshape(raw, sensors, axes, v.samples), b.Constant(gains, sensors, 1, 1)))
	length := func(x network.Value) network.Value { return b.Sqrt(b.Sum(b.Mul(x, x), 1)) }
	down := b.Mean(b.Slice(x, 0, v.gravity, v.gravity+1), 2)
	down = b.Div(down, b.Shift(length(down), float32(math.Sqrt(quiet))))
	along := b.Sum(b.Mul(x, down), 1)
	return b.Reshape(b.Concat(1, along, length(b.Sub(x, b.Mul(along, down)))), 2*sensors, v.samples)
}
