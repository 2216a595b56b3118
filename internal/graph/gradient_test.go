package graph_test

import (
	"math"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/kernel"
)

func TestAFilledValueLearnsOnlyWhereItIsUsed(t *testing.T) {
	x, fill := graph.Input(2), graph.Weight(2)
	gradients := graph.Gradients([]*graph.Node{graph.Map(kernel.Fill, x, fill)}, []*graph.Node{graph.Scalar(3)}, []*graph.Node{x, fill})
	got := graph.Eval(1, map[*graph.Node][]float64{x: {math.NaN(), 5}, fill: {1, 1}}, gradients...)
	if !slices.Equal(got[0], []float64{0, 3}) || !slices.Equal(got[1], []float64{3, 0}) {
		t.Errorf("got %v", got)
	}
}
