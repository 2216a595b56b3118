package drift

import "slices"

// Ceiling returns the value at which a target saturates, if it does: its greatest,
// if many labels have that and far fewer any other. The top one of a few set levels is none.
func Ceiling(labels []float64) (float32, bool) {
	const leastRows, leastShare, aboveOthers = 100, 0.05, 5
	sorted := slices.Sorted(slices.Values(labels))
	if len(sorted) < leastRows {
		return 0, false
	}
	most := sorted[len(sorted)-1]
	first, _ := slices.BinarySearch(sorted, most)
	piled := len(sorted) - first
	// The least value may be a floor, and pile up too.
	for i := slices.IndexFunc(sorted, func(y float64) bool { return y > sorted[0] }); i >= 0 && i+piled/aboveOthers < first; i++ {
		if sorted[i] == sorted[i+piled/aboveOthers] {
			return 0, false
		}
	}
	distinct := len(slices.Compact(sorted))
	return float32(most), float64(piled) >= leastShare*float64(len(labels)) && distinct > 10
}
