package signal

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/train/internal/learn"
	"github.com/holdfast/holdfast/train/network"
)

// The kernels follow MiniRocket (Dempster, Schmidt and Webb, 2021): nine taps, of
// which three are 2 and the rest -1, at several dilations and on sums of channels.
// A feature is the share of positions at which a kernel passes a threshold.
const (
	taps = 9
	// There are kernelCount kernels, or fewer if their weights would pass maxWeights.
	kernelCount, maxWeights = 384, 40_000
	maxDilations            = 6
	// A long window is read at no more than maxPositions.
	maxPositions = 128
	// A threshold is a ramp, this share of the response's spread wide, so that rounding tips no count.
	ramp = 0.1
)

// kernels has a bank for each dilation.
type kernels []bank

type bank struct {
	window network.Window
	// The weights are [kernels, channels, taps]. With the biases they put each ramp between 0 and 1.
	weights, biases []float32
}

// newKernels draws kernels, and takes their thresholds from their responses to some rows.
func (v *Views) newKernels(d *learn.Data, rows []learn.Row) (all kernels) {
	random := rand.New(rand.NewPCG(0, 0))
	// The longest kernel spans half the window.
	longest := float64(min(v.samples/2/(taps-1), 32))
	var dilations []int
	for i := range maxDilations {
		dilations = append(dilations, int(math.Round(math.Pow(longest, float64(i)/(maxDilations-1)))))
	}
	dilations = slices.Compact(dilations)
	for _, dilation := range dilations {
		positions := v.samples - (taps-1)*dilation
		b := bank{window: network.Window{Dilation: dilation, Stride: (positions + maxPositions - 1) / maxPositions}}
		for range min(kernelCount, maxWeights/taps/v.channels) / len(dilations) {
			weights := v.drawKernel(random)
			responses := v.respond(d, rows, weights, dilation, random)
			gain := 1 / (ramp * max(responses[len(responses)*5/6]-responses[len(responses)/6], 1e-2))
			for _, weight := range weights {
				b.weights = append(b.weights, weight*gain)
			}
			b.biases = append(b.biases, 0.5-gain*responses[random.IntN(len(responses))])
		}
		all = append(all, b)
	}
	return all
}

func (v *Views) drawKernel(random *rand.Rand) []float32 {
	pattern := slices.Repeat([]float32{-1}, taps)
	for _, tap := range random.Perm(taps)[:3] {
		pattern[tap] = 2
	}
	weights := make([]float32, v.channels*taps)
	for _, c := range random.Perm(v.channels)[:int(math.Pow(float64(min(v.channels, 4)+1), random.Float64()))] {
		sign := float32(2*random.IntN(2) - 1)
		for tap, weight := range pattern {
			weights[c*taps+tap] = sign * weight
		}
	}
	return weights
}

// respond returns a kernel's responses at one place in each row, in ascending order.
func (v *Views) respond(d *learn.Data, rows []learn.Row, weights []float32, dilation int, random *rand.Rand) []float32 {
	responses := []float32{0}
	for _, row := range rows {
		x, sum := d.Input(row)[random.IntN(v.samples-(taps-1)*dilation)*v.channels:], float32(0)
		for i, weight := range weights {
			if c := i / taps; weight != 0 {
				sum += weight * (x[i%taps*dilation*v.channels+c] - v.mean[c]) * v.gain[c]
			}
		}
		if drift.Finite(sum) {
			responses = append(responses, sum)
		}
	}
	slices.Sort(responses)
	return responses
}

// rates gives each kernel's share of positions, and each channel's level, to which the kernels are blind.
func (all kernels) rates(w *window) network.Value {
	parts := []network.Value{w.Flatten(w.level)}
	for _, b := range all {
		responses := w.Convolve(w.x, w.Constant(b.weights, len(b.biases), w.channels, taps), w.Constant(b.biases), b.window)
		parts = append(parts, w.Flatten(w.Mean(w.Min(w.Relu(responses), w.Scalar(1)), 1)))
	}
	return w.Concat(0, parts...)
}
