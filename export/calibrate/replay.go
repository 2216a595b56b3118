package calibrate

import (
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/holdfast/holdfast/internal/drift"
)

const (
	// A point is pulled in to reachFactor times the squared distance that a
	// share reachTail of the rows exceed.
	reachTail   = 0.02
	reachFactor = 1.5
	// leastNoise is the floor under a feature's variance, where a coordinate has 1.
	leastNoise = 0.05
	// betweenShare discounts the variance between cohorts. Each sits at a known
	// place, so that part has no tail for the threshold to allow for.
	betweenShare = 0.25
	// leadIn is how many rows fill the averages before a block is scored.
	leadIn = 256
)

// replayer runs rows through the device's statistics.
type replayer struct {
	*drift.Tracker
	whitening       *drift.Whitening
	standard, point []float32
}

func newReplayer(whitening *drift.Whitening, chart *drift.ControlChart) *replayer {
	return &replayer{drift.NewTracker(whitening, chart), whitening, make([]float32, whitening.Size()), make([]float32, whitening.Size())}
}

func (r *replayer) distance(row []float32) float32 {
	r.whitening.Standardise(r.standard, row)
	return r.whitening.Apply(r.point, r.standard)
}

func (r *replayer) features(row []float32) []float32 { return r.Features(r.point, r.distance(row)) }

// fit describes the rows outside a fold. The chart has no alarm levels yet.
func (s *sample) fit(without int) (drift.Whitening, drift.ControlChart) {
	whitening := s.fitWhitening(without)
	n := drift.FeatureCount(s.width)
	chart := drift.ControlChart{Centre: make(drift.Vector, n), Weight: make(drift.Vector, drift.Spans*n)}
	r := newReplayer(&whitening, &chart)

	distances := []float32{0}
	s.each(without, func(row []float32) { distances = append(distances, r.distance(row)) })
	slices.Sort(distances)
	chart.Reach = reachFactor * max(exceeded(distances, reachTail), 1)

	sums, used := make([]float64, n), 0
	s.each(without, func(row []float32) {
		features := r.features(row)
		used += min(len(features), 1)
		for i, v := range features {
			sums[i] += float64(v)
		}
	})
	for i, sum := range sums {
		chart.Centre[i] = float32(sum / float64(max(used, 1)))
	}

	for i, variance := range s.averageVariances(newReplayer(&whitening, &chart), without) {
		rate := float64(drift.Rates[i%drift.Spans])
		chart.Weight[i] = float32(1 / (variance + leastNoise*rate/(2-rate)))
	}
	return whitening, chart
}

// averageVariances gives the variance of each moving average over the rows outside a fold.
func (s *sample) averageVariances(r *replayer, without int) []float64 {
	averages := r.Averages(nil)
	squares, sums, total := make([]float64, len(averages)), make([]float64, len(averages)), 0.0
	between := make([]float64, len(averages)/drift.Spans)
	for _, cohort := range s.cohorts {
		clear(sums)
		rows := 0.0
		s.eachIn(cohort, without, func(row []float32) {
			r.Update(r.features(row))
			averages = r.Averages(averages[:0])
			for i, a := range averages {
				sums[i] += float64(a)
				squares[i] += float64(a) * float64(a)
			}
			rows++
		})
		for i, sum := range sums {
			offset := sum * sum / max(rows, 1)
			squares[i] -= offset
			between[i/drift.Spans] += offset / drift.Spans
		}
		total += rows
	}
	floats.Scale(1/max(total, 1), between)
	drift.Bridge(between, s.width)
	for i, square := range squares {
		squares[i] = square/max(total, 1) + betweenShare*between[i/drift.Spans]
	}
	return squares
}

// crossReplay gives each row's squared distance and statistics under a monitor
// that was fitted without the row's block.
func (s *sample) crossReplay() (distances []float32, statistics [][drift.Statistics]float32) {
	distances, statistics = make([]float32, s.rows()), make([][drift.Statistics]float32, s.rows())
	var group sync.WaitGroup
	for fold := range folds {
		group.Go(func() {
			whitening, chart := s.fit(fold)
			r, rest := newReplayer(&whitening, &chart), make(drift.Vector, len(chart.Weight))
			for _, b := range s.blocks {
				if b.fold != fold {
					continue
				}
				r.SetAverages(rest)
				for i := max(b.first, b.start-leadIn); i < b.end; i++ {
					distance := r.distance(s.row(i))
					r.Update(r.Features(r.point, distance))
					if i >= b.start {
						distances[i], statistics[i] = distance, r.Statistics
					}
				}
			}
		})
	}
	group.Wait()
	return distances, statistics
}
