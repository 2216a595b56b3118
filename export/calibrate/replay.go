package calibrate

import (
	"slices"
	"sync"

	"github.com/holdfast/holdfast/internal/watch"
)

const (
	// A point is pulled in to reachFactor times the squared distance that a
	// share reachTail of the rows exceed.
	reachTail   = 0.02
	reachFactor = 1.5
	// leastNoise is the floor under a feature's variance, where a coordinate has 1.
	leastNoise = 0.05
	// leadIn is how many rows fill the averages before a block is scored.
	leadIn = 256
)

// replayer runs rows through the device's statistics.
type replayer struct {
	*watch.Tracker
	space           *watch.Space
	standard, point []float32
}

func newReplayer(space *watch.Space, chart *watch.Chart) *replayer {
	return &replayer{watch.NewTracker(space, chart), space, make([]float32, space.Size()), make([]float32, space.Size())}
}

func (r *replayer) distance(row []float32) float32 {
	r.space.Standardise(r.standard, row)
	return r.space.Locate(r.point, r.standard)
}

func (r *replayer) features(row []float32) []float32 { return r.Features(r.point, r.distance(row)) }

// fit describes the rows outside a fold. The chart has no alarm levels yet.
func (s *sample) fit(without int) (watch.Space, watch.Chart) {
	space := s.fitSpace(without)
	n := watch.FeatureCount(s.width)
	chart := watch.Chart{Centre: make(watch.Vector, n), Weight: make(watch.Vector, watch.Spans*n)}
	r := newReplayer(&space, &chart)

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

	r = newReplayer(&space, &chart) // now with the centres
	var averages watch.Vector
	squares := make([]float64, len(chart.Weight))
	s.each(without, func(row []float32) {
		r.Update(r.features(row))
		averages = r.Averages(averages[:0])
		for i, a := range averages {
			squares[i] += float64(a * a)
		}
	})
	for i, square := range squares {
		rate := float64(watch.Rates[i%watch.Spans])
		chart.Weight[i] = float32(1 / (square/float64(len(distances)) + leastNoise*rate/(2-rate)))
	}
	return space, chart
}

// crossReplay gives each row's squared distance and statistics under a monitor
// that was fitted without the row's block.
func (s *sample) crossReplay() (distances []float32, statistics [][watch.Statistics]float32) {
	distances, statistics = make([]float32, s.rows()), make([][watch.Statistics]float32, s.rows())
	var group sync.WaitGroup
	for fold := range folds {
		group.Go(func() {
			space, chart := s.fit(fold)
			r, rest := newReplayer(&space, &chart), make(watch.Vector, len(chart.Weight))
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
