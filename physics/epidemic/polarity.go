// Package epidemic asks whether an outbreak is speeding up or slowing down.
//
// It holds the experiment of Martin and Kinney, "Loop Polarity Analysis to
// Avoid Underspecification in Deep Learning" (arXiv 2309.10211), and the task
// that a device really has: the same question from noisy reported counts.
package epidemic

import "math"

// Phase is the direction of a level together with the polarity of its loop.
type Phase int

// The first four phases are the classes of the polarity models, in output order.
const (
	GrowthAccelerating Phase = iota
	GrowthSlowing
	DeclineAccelerating
	DeclineSlowing
	// Flat is a level with no direction or no curvature.
	Flat
	// Unknown is a level with a missing value.
	Unknown
)

var phaseNames = []string{
	"growth-accelerating", "growth-slowing", "decline-accelerating", "decline-slowing", "flat", "unknown",
}

func (p Phase) String() string { return phaseNames[p] }

// Positive reports positive polarity: the change, up or down, feeds on itself.
func (p Phase) Positive() bool { return p == GrowthAccelerating || p == DeclineAccelerating }

// tie is the share of a level below which a difference is rounding error.
const tie = 1e-9

// PhaseOf classifies three evenly spaced values of a level. Its polarity is
// sign(c-2b+a) * sign(c-a).
func PhaseOf(a, b, c float64) Phase {
	slope, curvature := c-a, c-2*b+a
	least := tie * (math.Abs(a) + math.Abs(b) + math.Abs(c))
	switch {
	case math.IsNaN(curvature):
		return Unknown
	case math.Abs(slope) <= least || math.Abs(curvature) <= least:
		return Flat
	case slope > 0 && curvature > 0:
		return GrowthAccelerating
	case slope > 0:
		return GrowthSlowing
	case curvature < 0:
		return DeclineAccelerating
	}
	return DeclineSlowing
}
