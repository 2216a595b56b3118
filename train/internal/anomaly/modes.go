package anomaly

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/sampleuv"
)

const (
	mostModes = 16
	// A mode has at least leastMode rows, so that no centre gives one away.
	leastMode   = 20
	lloydRounds = 10
)

// kMeans returns at most k centres of the rows.
func kMeans(rows [][]float64, k int) [][]float64 {
	random := rand.New(rand.NewPCG(0, 0))
	centres, squares := [][]float64{rows[random.IntN(len(rows))]}, make([]float64, len(rows))
	for len(centres) < k {
		for i, row := range rows {
			_, squares[i] = nearest(centres, row)
		}
		next, found := sampleuv.NewWeighted(squares, random).Take()
		if !found {
			break
		}
		centres = append(centres, rows[next])
	}
	for round := 0; round == 0 || round < lloydRounds && k > 1; round++ {
		sums, counts := make([][]float64, len(centres)), make([]int, len(centres))
		for i := range sums {
			sums[i] = make([]float64, len(rows[0]))
		}
		for _, row := range rows {
			i, _ := nearest(centres, row)
			floats.Add(sums[i], row)
			counts[i]++
		}
		centres = nil
		for i, sum := range sums {
			if counts[i] >= min(leastMode, slices.Max(counts)) {
				floats.Scale(1/float64(counts[i]), sum)
				centres = append(centres, sum)
			}
		}
	}
	return centres
}

// nearest returns a row's centre, and its squared distance from it.
func nearest(centres [][]float64, row []float64) (best int, least float64) {
	least = math.Inf(1)
	for i, centre := range centres {
		square := 0.0
		for j, x := range row {
			square += (x - centre[j]) * (x - centre[j])
		}
		if square < least {
			best, least = i, square
		}
	}
	return best, least
}
