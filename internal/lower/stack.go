package lower

import (
	"slices"

	"github.com/holdfast/holdfast/internal/graph"
)

// stack joins steps of one size into the given shape, and remembers them.
func (s *Scope) stack(parts []*graph.Node, shape ...int) *graph.Node {
	flat := make([]*graph.Node, len(parts))
	for i, part := range parts {
		flat[i] = graph.Reshape(part, part.Size())
	}
	joined := graph.Concat(0, flat...)
	if len(parts) > 1 {
		s.stacks[joined] = flat
	}
	return graph.Reshape(joined, shape...)
}

// unstack rewrites a view of a step or two of a stack, typically the last, to
// read the steps themselves. The stack is then never built.
func (s *Scope) unstack(n *graph.Node) *graph.Node {
	var chain []*graph.Node
	base := n
	for ; (base.Op == graph.OpView || base.Op == graph.OpReshape) && len(chain) < 8; base = base.Args[0] {
		chain = append(chain, base)
	}
	parts := s.stacks[base]
	if parts == nil || n.Size() == 0 || n.Size() > 2*parts[0].Size() {
		return n
	}
	positions := span(0, n.Size())
	s.countFolding(intsNode(positions, len(positions)))
	for _, link := range chain {
		if link.Op == graph.OpView {
			readThrough(link, positions)
		}
	}
	var runs []*graph.Node
	for size := parts[0].Size(); len(positions) > 0; {
		first, count := positions[0], 1
		for count < len(positions) && positions[count] == first+count && (first+count)%size != 0 {
			count++
		}
		if runs = append(runs, graph.Slice(parts[first/size], 0, first%size, count, 1)); len(runs) > 2 {
			return n
		}
		positions = positions[count:]
	}
	return graph.Reshape(graph.Concat(0, runs...), n.Shape...)
}

// readThrough turns positions in a view into positions in what it reads.
func readThrough(view *graph.Node, positions []int) {
	offset, strides := view.Reads[0].Apply(graph.Strides(view.Args[0].Shape))
	for i, rest := range positions {
		positions[i] = offset
		for d, length := range slices.Backward(view.Shape) {
			positions[i] += rest % length * strides[d]
			rest /= length
		}
	}
}
