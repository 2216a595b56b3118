package anomaly

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/train/network"
)

const (
	// leastTail is how many rows must lie beyond a quantile for it to be believed.
	leastTail = 20
	// spent is the share of a false-alarm budget that held-out rows may use. The
	// rest allows for the difference between one stretch of a stream and the next.
	spent = 0.7
	// No value counts for more than wildest medians in a mean.
	wildest = 20
)

// scale turns a distance into a score: minus the decimal logarithm of the share of
// normal rows that lie as far out. It is linear between knots, and after the last.
type scale struct{ knots, slopes []float64 }

// fitScale takes held-out distances. Past their last sure quantile, the tail is taken to be exponential.
func fitScale(distances []float64) scale {
	sorted := slices.Sorted(slices.Values(distances))
	s, score, rows := scale{knots: []float64{0}}, 0.0, float64(len(sorted))
	var beyond []float64
	for tail := 0.5; beyond == nil || tail*rows >= leastTail; tail = min(tail/math.Sqrt(10), 0.1) {
		beyond = sorted[int(rows*(1-tail)):]
		// The margin keeps a tie among discrete rows from becoming a cliff.
		last := s.knots[len(s.knots)-1]
		knot, next := max(beyond[0], 1.02*last+1e-3), math.Log10(spent/tail)
		s.knots, s.slopes, score = append(s.knots, knot), append(s.slopes, (next-score)/(knot-last)), next
	}
	last := s.knots[len(s.knots)-1]
	for i := range beyond {
		beyond[i] -= last
	}
	s.slopes = append(s.slopes, 1/(math.Ln10*max(typical(beyond), 0.05*last)))
	return s
}

// typical is the mean of the positive values, in which a few wild ones count for little.
func typical(values []float64) (mean float64) {
	positive := slices.DeleteFunc(slices.Sorted(slices.Values(values)), func(x float64) bool { return x <= 0 })
	for _, x := range positive {
		mean += min(x, wildest*positive[len(positive)/2]) / float64(len(positive))
	}
	return mean
}

// widths are those of the stretches that start at each knot.
func (s scale) widths() []float64 {
	widths := slices.Repeat([]float64{math.MaxFloat32}, len(s.knots))
	for i, next := range s.knots[1:] {
		widths[i] = next - s.knots[i]
	}
	return widths
}

func (s scale) score(distance float64) (score float64) {
	for i, width := range s.widths() {
		score += s.slopes[i] * min(max(distance-s.knots[i], 0), width)
	}
	return score
}

func (s scale) build(b *network.Builder, distance network.Value) network.Value {
	within := b.Min(b.Relu(b.Sub(distance, b.Constant(narrow(s.knots)))), b.Constant(narrow(s.widths())))
	return b.Sum(b.Mul(within, b.Constant(narrow(s.slopes))))
}
