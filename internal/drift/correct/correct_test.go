package correct

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestBumpsLearnACurve(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	c := New(1, 0)
	for row := range int64(200) {
		x := random.NormFloat64()
		c.Learn([]float32{float32(x)}, 0, row, float32(x*x+0.3*random.NormFloat64()), 1)
	}
	for _, x := range []float32{-1.5, 0, 1.5} {
		if got := c.Predict([]float32{x}, 0, 300); math.Abs(float64(got-x*x)) > 0.6 {
			t.Errorf("at %g: got %g, want about %g", x, got, x*x)
		}
	}
}

// Rounding must not build up in a filter that runs for years, even with a
// constant channel and two that are the same.
func TestLongRunStaysAccurate(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 1))
	c := New(3, 0)
	const labels = 30000
	for row := range int64(labels) {
		x := float32(random.NormFloat64())
		c.Learn([]float32{x, x, 0}, x, row, 2+x+float32(0.5*random.NormFloat64()), 1)
	}
	if got := c.Predict([]float32{1, 1, 0}, 1, labels); !(math.Abs(float64(got-3)) < 0.3) {
		t.Errorf("got %g, want about 3", got)
	}
}

// The first labels are the likeliest to mislead.
func TestFirstLabelsCostASoundModelLittle(t *testing.T) {
	const halfWidth = 1.645
	random := rand.New(rand.NewPCG(4, 1))
	x := make([]float32, 9)
	var plain, corrected float64
	for range 100 {
		c := New(len(x), 0)
		for row := range int64(40) {
			for i := range x {
				x[i] = float32(random.NormFloat64())
			}
			miss := float32(random.NormFloat64() / halfWidth)
			left := miss - c.Predict(x, x[0], row)
			plain, corrected = plain+float64(miss*miss), corrected+float64(left*left)
			c.Learn(x, x[0], row, miss, 1)
			c.AdaptWidth(left)
		}
	}
	if cost := math.Sqrt(corrected/plain) - 1; !(cost < 0.03) {
		t.Errorf("the RMSE rose by %.1f%%", 100*cost)
	}
}
