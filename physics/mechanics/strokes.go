package mechanics

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/spatial/r2"

	"github.com/holdfast/holdfast/physics/mechanics/fem"
)

// Strokes draws bitmaps that resemble handwriting: one to three curved pen
// strokes of varied width, clear of the edges.
func Strokes(count int, seed uint64) [][]float32 {
	random := rand.New(rand.NewPCG(seed, 2))
	between := func(low, high float64) float64 { return low + (high-low)*random.Float64() }
	bitmaps := make([][]float32, count)
	for i := range bitmaps {
		bitmaps[i] = make([]float32, fem.Pixels)
		radius := between(0.8, 2.2)
		// Control points may lie outside the box: the curve is scaled to fill it.
		extent := r2.Vec{X: between(5, 11.5) - radius, Y: between(8, 11.5) - radius}
		if random.IntN(4) == 0 {
			extent.X, extent.Y = extent.Y, extent.X
		}
		for _, dot := range fit(scribble(random), extent) {
			stamp(bitmaps[i], dot, radius)
		}
	}
	return bitmaps
}

// scribble returns points along cubic Bézier curves, most of which join up.
func scribble(random *rand.Rand) (dots []r2.Vec) {
	const dotsPerStroke = 100
	anywhere := func() r2.Vec { return r2.Vec{X: random.Float64(), Y: random.Float64()} }
	for range 1 + random.IntN(3) {
		control := [4]r2.Vec{anywhere(), anywhere(), anywhere(), anywhere()}
		if len(dots) > 0 && random.IntN(4) > 0 {
			control[0] = dots[random.IntN(len(dots))]
		}
		for step := range dotsPerStroke {
			p, t := control, float64(step)/(dotsPerStroke-1)
			for n := 3; n > 0; n-- {
				for k := range n {
					p[k] = r2.Add(p[k], r2.Scale(t, r2.Sub(p[k+1], p[k])))
				}
			}
			dots = append(dots, p[0])
		}
	}
	return dots
}

// fit stretches the dots to reach extent on each side of the bitmap's centre.
func fit(dots []r2.Vec, extent r2.Vec) []r2.Vec {
	low, high := dots[0], dots[0]
	for _, dot := range dots {
		low = r2.Vec{X: min(low.X, dot.X), Y: min(low.Y, dot.Y)}
		high = r2.Vec{X: max(high.X, dot.X), Y: max(high.Y, dot.Y)}
	}
	for i, dot := range dots {
		dots[i].X = fem.Side/2 + extent.X*(2*(dot.X-low.X)/(high.X-low.X)-1)
		dots[i].Y = fem.Side/2 + extent.Y*(2*(dot.Y-low.Y)/(high.Y-low.Y)-1)
	}
	return dots
}

// stamp draws a disc whose rim fades over one pixel.
func stamp(bitmap []float32, centre r2.Vec, radius float64) {
	for row := max(0, int(centre.Y-radius)-1); row < min(fem.Side, int(centre.Y+radius)+2); row++ {
		for col := max(0, int(centre.X-radius)-1); col < min(fem.Side, int(centre.X+radius)+2); col++ {
			distance := math.Hypot(float64(col)+0.5-centre.X, float64(row)+0.5-centre.Y)
			grey := math.Round(white * min(1, radius+0.5-distance))
			bitmap[row*fem.Side+col] = max(bitmap[row*fem.Side+col], float32(grey))
		}
	}
}
