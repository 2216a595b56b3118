package rollout

import (
	"math"
	"math/rand/v2"
	"testing"
)

// condemned returns the share of trials in which a candidate, whose errors are
// ratio times the good model's, is found clearly worse within so many labels.
func condemned(ratio, correlation float64, labels int) float64 {
	const trials = 400
	random, count := rand.New(rand.NewPCG(3, 4)), 0.0
	for range trials {
		var l losses
		a, b, fresh := random.NormFloat64(), random.NormFloat64(), math.Sqrt(1-correlation*correlation)
		for range labels {
			a, b = correlation*a+fresh*random.NormFloat64(), correlation*b+fresh*random.NormFloat64()
			if l.add(ratio*math.Abs(a), math.Abs(b)); l.clearlyWorse() {
				count++
				break
			}
		}
	}
	return count / trials
}

func TestClearlyWorse(t *testing.T) {
	for _, c := range []struct {
		ratio, correlation float64
		labels             int
		least, most        float64
	}{
		{1, 0, 2000, 0, 0.005},
		{1, 0.9, 2000, 0, 0.01},
		{2, 0, 300, 0.95, 1},
		{3, 0.9, 1000, 0.95, 1},
		{10, 0, 40, 0.95, 1},
	} {
		share := condemned(c.ratio, c.correlation, c.labels)
		if t.Logf("%+v: %.3f", c, share); share < c.least || share > c.most {
			t.Fail()
		}
	}
}
