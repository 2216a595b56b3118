package trees

import (
	"math"
	"math/rand/v2"
)

// gradients holds the training rows' weighted residuals, and the fixed-point
// statistics that splits are chosen by.
//
// Splits see two gradients at most. More outputs are projected on two
// directions, drawn anew for each tree and turned towards the largest
// residuals, so that the cost of a split does not grow with the outputs.
type gradients struct {
	width     int
	residuals []float32 // width in each row
	hessians  []float32 // one in each row

	stats                       []sums
	gradientScale, hessianScale float64

	random    *rand.Rand
	projected []float32 // two in each row
}

func newGradients(rows, width int, random *rand.PCG) *gradients {
	g := &gradients{
		width: width, residuals: make([]float32, rows*width), hessians: make([]float32, rows),
		stats: make([]sums, rows), random: rand.New(random),
	}
	if width > 2 {
		g.projected = make([]float32, 2*rows)
	}
	return g
}

func (g *gradients) row(row int32) []float32 { return g.residuals[int(row)*g.width:][:g.width] }

// quantize sets the rows' statistics, scaled so that no sum of them overflows.
func (g *gradients) quantize(rows []int32) {
	values, width := g.residuals, g.width
	if width > 2 {
		g.project(rows)
		values, width = g.projected, 2
	}
	hessians, stats := g.hessians, g.stats
	var gradientSum, hessianSum float64
	for _, row := range rows {
		size := math.Abs(float64(values[int(row)*width]))
		if width == 2 {
			size += math.Abs(float64(values[2*int(row)+1]))
		}
		gradientSum += size
		hessianSum += float64(hessians[row])
	}
	const total, tiny = 1 << 30, 1e-60
	gradientScale, hessianScale := total/max(gradientSum, tiny), total/max(hessianSum, 1e-6)
	for _, row := range rows {
		s := sums{1, round(float64(hessians[row]) * hessianScale), round(float64(values[int(row)*width]) * gradientScale), 0}
		if width == 2 {
			s.gradient1 = round(float64(values[2*int(row)+1]) * gradientScale)
		}
		stats[row] = s
	}
	g.gradientScale, g.hessianScale = gradientScale, hessianScale
}

// round adds a number so large that the nearest integer lands in the low bits.
func round(v float64) int32 { return int32(math.Float64bits(v + 3<<51)) }

// project takes one step of subspace iteration, on some of the rows, from random directions.
func (g *gradients) project(rows []int32) {
	const steeringRows = 1024
	from, to := make([][2]float32, g.width), make([][2]float64, g.width)
	for k := range from {
		from[k] = [2]float32{float32(g.random.NormFloat64()), float32(g.random.NormFloat64())}
	}
	step := len(rows)/steeringRows + 1
	for i := g.random.IntN(step); i < len(rows); i += step {
		residuals := g.row(rows[i])
		a, b := dot(residuals, from)
		for k, r := range residuals {
			to[k][0] += float64(a) * float64(r)
			to[k][1] += float64(b) * float64(r)
		}
	}
	orthonormalize(to)
	for k, d := range to {
		from[k] = [2]float32{float32(d[0]), float32(d[1])}
	}
	for _, row := range rows {
		g.projected[2*int(row)], g.projected[2*int(row)+1] = dot(g.row(row), from)
	}
}

func dot(values []float32, directions [][2]float32) (a, b float32) {
	for k, v := range values {
		a += v * directions[k][0]
		b += v * directions[k][1]
	}
	return a, b
}

func orthonormalize(directions [][2]float64) {
	inner := func(i, j int) (sum float64) {
		for _, d := range directions {
			sum += d[i] * d[j]
		}
		return sum
	}
	normalize := func(i int) {
		norm := max(math.Sqrt(inner(i, i)), math.SmallestNonzeroFloat64)
		for k := range directions {
			directions[k][i] /= norm
		}
	}
	normalize(0)
	overlap := inner(0, 1)
	for k := range directions {
		directions[k][1] -= overlap * directions[k][0]
	}
	normalize(1)
}
