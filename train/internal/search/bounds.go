package search

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/train/network"
)

// bounds hold each target's least and greatest possible value.
type bounds struct{ least, most []float32 }

const unbounded = math.MaxFloat32

// findBounds holds at zero a target that comes close to it often and never passes
// it, and one that saturates at its ceiling.
func (s *Search) findBounds() (b bounds) {
	for j := 0; j < len(s.data.Targets) && !s.data.Classifies() && !s.Paper; j++ {
		var labels []float64
		near := 0
		for _, row := range s.data.All() {
			y := s.data.Target(row)[j]
			if labels = append(labels, float64(y)); y < s.data.Scale.Deviation[j]/4 {
				near++
			}
		}
		b.least, b.most = append(b.least, -unbounded), append(b.most, unbounded)
		if slices.Min(labels) >= 0 && near >= max(len(labels)/100, 3) {
			b.least[j] = 0
		}
		if ceiling, saturates := drift.Ceiling(labels); saturates {
			b.most[j] = ceiling
		}
	}
	return b
}

// hold keeps answers within the bounds.
func (b bounds) hold(answers []float32) {
	for i := 0; i < len(answers) && b.least != nil; i++ {
		if drift.Finite(answers[i]) {
			answers[i] = min(max(answers[i], b.least[i%len(b.least)]), b.most[i%len(b.most)])
		}
	}
}

// build is hold as a graph.
func (b bounds) build(g *network.Builder, answer network.Value) network.Value {
	if b.least == nil {
		return answer
	}
	if slices.Min(b.least) == 0 {
		answer = g.Relu(answer) // which even onnx-go has
	} else if slices.Max(b.least) == 0 {
		answer = g.Max(answer, g.Constant(b.least))
	}
	if slices.Min(b.most) < unbounded {
		answer = g.Min(answer, g.Constant(b.most))
	}
	return answer
}
