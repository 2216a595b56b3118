package anomaly

import (
	"math"
	"sort"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/train/internal/learn"
)

const (
	// A channel's range is half trusted once it has given trustedSamples independent values.
	trustedSamples = 200
	// jointLag is the span, in rows, of the changes that show which channels move together.
	jointLag = 8
)

// wander allows for channels that move so slowly that training saw only a part of their range.
type wander struct {
	// reach is how far each channel may yet go, in its own deviations.
	reach []float64
	// together is the correlation of their changes. That of slow levels would be chance.
	together mat.SymDense
}

// measureWander returns nil if the data is no series.
func measureWander(d *learn.Data, rows []learn.Row) *wander {
	if len(d.History) == 0 && d.Window <= 1 {
		return nil
	}
	rows = learn.Sample(rows, max(200, min(5000, 4_000_000/d.InputSize())))
	size := d.ReadingSize()
	levels, steps := make([][]float64, size), make([][]float64, size)
	changes := mat.NewDense(len(rows), size, nil)
	for i, row := range rows {
		now, last, earlier := level(d, row, 0), level(d, row, 1), level(d, row, jointLag)
		for j, x := range now {
			if step := x - last[j]; !math.IsNaN(step) {
				levels[j], steps[j] = append(levels[j], x), append(steps[j], step*step/2)
			}
			if change := x - earlier[j]; !math.IsNaN(change) {
				changes.Set(i, j, change)
			}
		}
	}
	samples := float64(d.Rows())
	if d.Window > 1 {
		samples = 0
		for _, e := range d.Environments {
			samples += float64(len(e.X)) / float64(d.InputSize())
		}
	}
	w := &wander{reach: make([]float64, size)}
	for j := range size {
		if variance := stat.PopVariance(levels[j], nil); len(levels[j]) > 2 && variance > 0 {
			// The independent values in a first-order autoregression, whose coefficient is 1 - fresh.
			fresh := min(stat.Mean(steps[j], nil)/variance, 1)
			w.reach[j] = trustedSamples/max(samples*fresh/(2-fresh), 1) - trustedSamples/max(samples, 1)
		}
	}
	standardise(changes)
	w.together.SymOuterK(1/float64(len(rows)), changes.T())
	return w
}

// level is each channel's mean in the input that came lag whole inputs before a row's, or NaN.
func level(d *learn.Data, row learn.Row, lag int) []float64 {
	e, at := &d.Environments[d.Examples[row].Environment], int(d.Examples[row].Index)
	if e.Starts == nil {
		at -= lag
	} else {
		at = sort.SearchInts(e.Starts, e.Starts[at]-lag*e.Width+1) - 1
	}
	sums, counts := make([]float64, d.ReadingSize()), make([]float64, d.ReadingSize())
	if at >= 0 {
		for i, x := range e.Input(at) {
			if j := i % len(sums); drift.Finite(x) {
				sums[j], counts[j] = sums[j]+float64(x), counts[j]+1
			}
		}
	}
	for j := range sums {
		sums[j] /= counts[j]
	}
	return sums
}

// widen adds the wander to a covariance of levels.
func (w *wander) widen(covariance *mat.SymDense) {
	reach := make([]float64, len(w.reach))
	for i := range reach {
		reach[i] = w.reach[i] * math.Sqrt(covariance.At(i, i))
		for j := range i + 1 {
			covariance.SetSym(i, j, covariance.At(i, j)+reach[i]*reach[j]*w.together.At(i, j))
		}
	}
}
