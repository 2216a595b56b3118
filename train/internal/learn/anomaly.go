package learn

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/train/network"
)

// UnboundedHistory is History where it has not been held to the range of training.
func (in Inputs) UnboundedHistory(b *network.Builder) network.Value {
	absent, _ := gaps(b, in.rawHistory)
	return where(b, absent, in.History, in.rawHistory)
}

// Conditional fills the unknown values of z, which are 0, with their likeliest
// under a centred Gaussian. Its precision matrix has a diagonal of ones.
func Conditional(b *network.Builder, z, unknown network.Value, precision []float32) network.Value {
	all := func(x float32) []float32 { return slices.Repeat([]float32{x}, z.Size()) }
	m := imputer{mean: all(0), low: all(-math.MaxFloat32), high: all(math.MaxFloat32), gain: all(1), precision: precision}
	return m.estimate(b, z, unknown)
}
