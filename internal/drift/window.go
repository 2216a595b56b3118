package drift

import "math"

// WindowParts counts the values that describe one channel of a window.
const WindowParts = 4

// DescribeWindow writes each channel's newest value, then each one's mean, the root
// of its deviation, and the root of its mean step. Roots even out a quiet and a
// loud signal. Missing values are passed over, and what too few cannot give is NaN.
func DescribeWindow(dst, window []float32) {
	size := len(dst) / WindowParts
	copy(dst, window[len(window)-size:])
	for c, newest := range dst[:size] {
		var count, sum, squares, steps float32
		before := newest
		for at := len(window) - 2*size + c; at >= 0; at -= size {
			if x := window[at]; Finite(x) {
				count, sum, squares, steps, before = count+1, sum+(x-newest), squares+(x-newest)*(x-newest), steps+abs(x-before), x
			}
		}
		mean := sum / (count + 1)
		dst[size+c], dst[2*size+c], dst[3*size+c] = newest+mean, sqrt(sqrt(max(squares/(count+1)-mean*mean, 0))), sqrt(steps/count)
		if count == 0 {
			dst[2*size+c] = float32(math.NaN())
		}
	}
}
