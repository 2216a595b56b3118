package drift

import (
	"math"
	"slices"
)

const (
	// MaxJoint is the most values that are watched jointly, one by one.
	MaxJoint = 64
	// maxChannelAxis is the longest axis of a grid that is taken for channels.
	maxChannelAxis = 16
	// gridCells is the number of regions at which a grid is divided no further.
	gridCells = 16
	// wholeGrid counts the summaries of the whole grid: deviation, roughness,
	// minimum and maximum.
	wholeGrid = 4
)

// Summary reduces a grid to the means of a few regions and to its deviation,
// roughness and extremes. It has no fitted parameters, so it adds nothing to
// the size of a model, and any change to it needs a new calibration format.
type Summary struct {
	runs  []run
	share []float64 // of one value in each region's mean
}

// run is a stretch of consecutive values in one region.
type run struct{ length, region int32 }

// NewSummary divides a grid of the given shape into regions.
func NewSummary(shape []int) *Summary {
	bins := binsOf(shape)
	s := &Summary{share: make([]float64, product(bins))}
	for i := range product(shape) {
		region := 0
		for axis, rest := len(shape)-1, i; axis >= 0; axis-- {
			region = region*bins[axis] + rest%shape[axis]*bins[axis]/shape[axis]
			rest /= shape[axis]
		}
		s.share[region]++
		if last := len(s.runs) - 1; last >= 0 && int(s.runs[last].region) == region {
			s.runs[last].length++
		} else {
			s.runs = append(s.runs, run{1, int32(region)})
		}
	}
	for i, count := range s.share {
		s.share[i] = 1 / count
	}
	return s
}

// binsOf says into how many parts each axis is cut. One short axis is kept
// whole, since it probably holds channels in different units. A picture is only
// halved along each axis: smaller regions at its edges are nearly constant, and
// their rare excursions would push up the alarm's threshold.
func binsOf(shape []int) []int {
	bins := slices.Repeat([]int{1}, len(shape))
	shortest, long := -1, 0
	for axis, n := range shape {
		if n > 1 && n <= maxChannelAxis && (shortest < 0 || n < shape[shortest]) {
			shortest = axis
		}
		if n > maxChannelAxis {
			long++
		}
	}
	if shortest >= 0 {
		bins[shortest] = shape[shortest]
	}
	for grown := true; grown; {
		grown = false
		for axis, n := range shape {
			if 2*bins[axis] <= n && product(bins) < gridCells {
				bins[axis] *= 2
				grown = long < 2
			}
		}
	}
	return bins
}

func product(values []int) int {
	p := 1
	for _, v := range values {
		p *= v
	}
	return p
}

// Size is the number of values in a summary.
func (s *Summary) Size() int { return len(s.share) + wholeGrid }

// Apply writes the summary of a grid of finite values to dst.
func (s *Summary) Apply(dst, grid []float32) {
	var sums [2 * gridCells]float64
	var total, squares, steps float64
	size, first := float64(len(grid)), float64(grid[0])
	low, high, previous := first, first, first
	for _, r := range s.runs {
		sum := 0.0
		for _, value := range grid[:r.length] {
			v := float64(value)
			sum += v
			squares += (v - first) * (v - first)
			steps += (v - previous) * (v - previous)
			previous = v
			if v < low {
				low = v
			}
			if v > high {
				high = v
			}
		}
		sums[r.region] += sum
		total += sum
		grid = grid[r.length:]
	}
	for i, share := range s.share {
		dst[i] = float32(sums[i] * share)
	}
	offset := total/size - first
	whole := dst[len(s.share):]
	whole[0] = float32(math.Sqrt(max(0, squares/size-offset*offset)))
	whole[1] = float32(math.Sqrt(steps/size) / 2)
	whole[2], whole[3] = float32(low), float32(high)
}
