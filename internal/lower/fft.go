package lower

import (
	"math"
	"math/bits"
	"slices"

	"github.com/holdfast/holdfast/internal/graph"
)

// The fast Fourier transform is written as a few products by small matrices,
// which run at the processor's full width and have gradients like any other.
//
// Signals are [count, parts, length], where parts is 1 for real numbers and 2
// for complex ones. A pass holds [count, interleaved, 2, done]: the transforms,
// of length done, of each of the interleaved subsequences.

// fourier returns the first bins of the transform of each signal. The sign is
// that of the exponent.
func (s *Scope) fourier(x *graph.Node, bins int, sign float64) *graph.Node {
	count, parts, length := x.Shape[0], x.Shape[1], x.Shape[2]
	radices, cost := planPasses(length, parts, bins)
	// Bluestein's way takes two transforms, at least this long, of a power of two.
	if size := 1 << bits.Len(uint(length+bins-2)); size != length {
		if _, each := planPasses(size, 2, size); 2*each < cost {
			return s.bluestein(x, bins, size, sign)
		}
	}
	done := radices[0]
	kept := min(done, bins)
	matrix := s.rotations(parts, done, kept, func(j, k int) float64 { return sign * fraction(j, k, done) })
	y := sumOver("nmck", "najm", graph.Reshape(x, count, parts, done, length/done), "ajck", matrix)
	for _, radix := range radices[1:] {
		y = graph.Reshape(y, count, radix, length/done/radix, 2, done)
		twiddles := s.rotations(2, radix, done, func(p, k int) float64 { return sign * fraction(p, k, done*radix) })
		y = sumOver("npmck", "npmak", y, "apck", twiddles)
		kept = min(radix, (bins+done-1)/done)
		matrix = s.rotations(2, radix, kept, func(p, q int) float64 { return sign * fraction(p, q, radix) })
		y = sumOver("nmcqk", "npmak", y, "apcq", matrix)
		done, kept = done*radix, done*kept
	}
	return graph.Slice(graph.Reshape(y, count, 2, kept), 2, 0, bins, 1)
}

// planPasses splits a length into the radices that take the fewest
// multiply-adds, and counts those.
func planPasses(length, parts, bins int) (radices []int, cost float64) {
	// A pass also turns each value by its twiddle, and takes it through memory twice.
	const overhead, vector = 32, 8
	var divisors []int
	for d := 1; d*d <= length; d++ {
		if length%d == 0 {
			divisors = append(divisors, d, length/d)
		}
	}
	slices.Sort(divisors)
	divisors = slices.Compact(divisors)
	whole := func(n int) float64 { return float64((n + vector - 1) / vector * vector) }
	plans, costs := make([][]int, len(divisors)), make([]float64, len(divisors))
	for i, done := range divisors {
		plans[i], costs[i] = []int{done}, float64(length)*float64(2*parts)*whole(min(done, bins))
		for j, before := range divisors[:i] {
			radix := done / before
			kept := min(radix, (bins+before-1)/before)
			total := costs[j] + float64(length/before)*whole(before)*float64(overhead+4*kept)
			if before > 1 && before*radix == done && total < costs[i] {
				plans[i], costs[i] = append(slices.Clip(plans[j]), radix), total
			}
		}
	}
	return plans[len(plans)-1], costs[len(costs)-1]
}

// bluestein turns a transform with a large prime factor into a convolution with
// a chirp, which transforms of the given size compute.
func (s *Scope) bluestein(x *graph.Node, bins, size int, sign float64) *graph.Node {
	length := x.Shape[2]
	chirp := func(_, k int) float64 { return sign * fraction(k, k, 2*length) }
	turned := func(x *graph.Node) *graph.Node {
		return sumOver("nck", "nak", x, "ack", graph.Reshape(s.rotations(x.Shape[1], 1, x.Shape[2], chirp), x.Shape[1], 2, x.Shape[2]))
	}
	// The filter wraps around: its end stands for negative offsets.
	filter := s.rotations(2, 1, size, func(_, k int) float64 {
		if k >= bins {
			k = size - k
		}
		return -chirp(0, k)
	})
	response := times(s.fourier(graph.Reshape(filter, 2, 2, size), size, -1), 1/float32(size))
	spectrum := s.fourier(padded(turned(x), []int{0, 0, 0}, []int{0, 0, size - length}, 0), size, -1)
	return turned(s.fourier(sumOver("nck", "nak", spectrum, "ack", response), bins, 1))
}

// fraction is i·j/period, less its whole part.
func fraction(i, j, period int) float64 {
	return float64(int64(i)*int64(j)%int64(period)) / float64(period)
}

// rotations is a constant of shape [parts, rows, 2, columns]: what each part of
// a number gives to each part of that number turned by a fraction of a circle.
func (s *Scope) rotations(parts, rows, columns int, turn func(row, column int) float64) *graph.Node {
	shape := []int{parts, rows, 2, columns}
	s.countConstants(volume(shape))
	data := make([]float32, graph.Size(shape))
	for row := range rows {
		for column := range columns {
			sin, cos := math.Sincos(2 * math.Pi * turn(row, column))
			at := 2*row*columns + column
			if data[at], data[at+columns] = float32(cos), float32(sin); parts == 2 {
				at += 2 * rows * columns
				data[at], data[at+columns] = float32(-sin), float32(cos)
			}
		}
	}
	return graph.Const(data, shape...)
}
