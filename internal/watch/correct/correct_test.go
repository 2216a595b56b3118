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
		c.Learn([]float32{float32(x)}, 0, row, float32(x*x+0.3*random.NormFloat64()))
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
		c.Learn([]float32{x, x, 0}, x, row, 2+x+float32(0.5*random.NormFloat64()))
	}
	if got := c.Predict([]float32{1, 1, 0}, 1, labels); !(math.Abs(float64(got-3)) < 0.3) {
		t.Errorf("got %g, want about 3", got)
	}
}
