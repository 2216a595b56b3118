package signal

import (
	"math"
	"math/rand/v2"
	"slices"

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

// newKernels draws kernels, and takes their thresholds from their responses to a table of samples.
func newKernels(t *learn.Table) (all kernels, err error) {
	windows, err := t.AppendFeatures(nil, t.All()...)
	if err != nil {
		return nil, err
	}
	channels, samples := t.Shape[0], t.Shape[1]
	random := rand.New(rand.NewPCG(0, 0))
	// The longest kernel spans half the window.
	longest := float64(min(samples/2/(taps-1), 32))
	var dilations []int
	for i := range maxDilations {
		dilations = append(dilations, int(math.Round(math.Pow(longest, float64(i)/(maxDilations-1)))))
	}
	dilations = slices.Compact(dilations)
	for _, dilation := range dilations {
		positions := samples - (taps-1)*dilation
		b := bank{window: network.Window{Dilation: dilation, Stride: (positions + maxPositions - 1) / maxPositions}}
		for range min(kernelCount, maxWeights/taps/channels) / len(dilations) {
			weights := drawKernel(channels, random)
			responses := respond(windows, samples, weights, dilation, random)
			gain := 1 / (ramp * max(responses[len(responses)*5/6]-responses[len(responses)/6], 1e-2))
			for _, weight := range weights {
				b.weights = append(b.weights, weight*gain)
			}
			b.biases = append(b.biases, 0.5-gain*responses[random.IntN(len(responses))])
		}
		all = append(all, b)
	}
	return all, nil
}

func drawKernel(channels int, random *rand.Rand) []float32 {
	pattern := slices.Repeat([]float32{-1}, taps)
	for _, tap := range random.Perm(taps)[:3] {
		pattern[tap] = 2
	}
	weights := make([]float32, channels*taps)
	for _, c := range random.Perm(channels)[:int(math.Pow(float64(min(channels, 4)+1), random.Float64()))] {
		sign := float32(2*random.IntN(2) - 1)
		for tap, weight := range pattern {
			weights[c*taps+tap] = sign * weight
		}
	}
	return weights
}

// respond returns a kernel's responses at one place in each window, in ascending order.
func respond(windows []float32, samples int, weights []float32, dilation int, random *rand.Rand) (responses []float32) {
	for x := range slices.Chunk(windows, len(weights)/taps*samples) {
		at, sum := random.IntN(samples-(taps-1)*dilation), float32(0)
		for i, weight := range weights {
			sum += weight * x[i/taps*samples+at+i%taps*dilation]
		}
		responses = append(responses, sum)
	}
	slices.Sort(responses)
	return responses
}

// rates gives each kernel's share of the positions in x, which has a row for each channel.
func (all kernels) rates(b *network.Builder, x network.Value) network.Value {
	var parts []network.Value
	for _, k := range all {
		count := len(k.biases)
		responses := b.Convolve(x, b.Constant(k.weights, count, len(k.weights)/count/taps, taps), b.Constant(k.biases), k.window)
		parts = append(parts, b.Flatten(b.Mean(b.Min(b.Relu(responses), b.Scalar(1)), 1)))
	}
	return b.Concat(0, parts...)
}
