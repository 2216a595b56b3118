package engine

import (
	"slices"

	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/kernel"
)

// places reports whether n is best built by adding its terms into zeros, as
// padding, joining and the gradients of views are.
func (c *compiler) places(n *graph.Node) bool {
	result, done := c.placing[n]
	if done {
		return result
	}
	switch {
	case n.Op == graph.OpScatter || n.Op == graph.OpContract:
		result = !multiplies(n) || !fills(n)
	case n.Op == graph.OpMap && n.Func == kernel.Add:
		result = slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return c.fusible(arg, n.Scope) && c.places(arg) })
	}
	c.placing[n] = result
	return result
}

func (c *compiler) assemble(n *graph.Node) value {
	terms := c.termsOf(n)
	// A first term that only places a tensor is copied, and the result lies as that tensor does.
	first := terms[0]
	copied := first.Op == graph.OpScatter && !multiplies(first) && (first == n || c.fusible(first, n.Scope)) && separate(first)
	var like value
	if copied {
		if placed := c.valueOf(first.Args[0]); len(first.Space) == len(n.Shape) && !placed.broadcasts(first.Space) && slices.IsSorted(writeOrder(first)) {
			like = placed
		}
	} else if first.Op == graph.OpContract {
		c.valueOf(first.Args[0]) // before the zeros, which would not stay in cache meanwhile
	}
	out := c.newValue(n.Scope, n.Shape, like, c.lanesOf(n.Scope))
	joined := joins(terms)
	if !joined {
		c.loopOver(kernel.Copy, n.Shape, out, c.scalar(0, n.Shape))
	}
	for i, term := range terms {
		switch {
		case i == 0 && copied || joined:
			c.loopOver(kernel.Copy, term.Space, out.view(term.Write), c.valueOf(term.Args[0]))
		case term == n:
			c.addTerms(out, n)
		default:
			c.accumulate(out, term)
		}
	}
	return out
}

// termsOf unfolds the sum that n is, as far as nothing else needs its parts.
func (c *compiler) termsOf(n *graph.Node) []*graph.Node {
	var terms []*graph.Node
	for top := n; n.Op == graph.OpMap && n.Func == kernel.Add && (n == top || c.fusible(n, top.Scope) && c.places(n)); n = n.Args[0] {
		terms = append(terms, n.Args[1])
	}
	terms = append(terms, n)
	slices.Reverse(terms)
	return terms
}

// separate reports whether no two of a scatter's writes meet.
func separate(n *graph.Node) bool {
	order := writeOrder(n)
	for i := 1; i < len(order); i++ {
		if n.Write.Steps[order[i]].Axis == n.Write.Steps[order[i-1]].Axis {
			return false
		}
	}
	return true
}

// joins reports whether the terms are blocks that follow each other along one axis, and fill it.
func joins(terms []*graph.Node) bool {
	whole := terms[0].Shape
	axis, end := -1, 0
	for _, term := range terms {
		if term.Op != graph.OpScatter || term.SumsRows || len(term.Space) != len(whole) || !term.Write.IsIdentity(term.Space, term.Space) {
			return false
		}
		for d, n := range term.Space {
			if n != whole[d] && axis < 0 {
				axis = d
			}
			if n != whole[d] && d != axis {
				return false
			}
		}
		if axis < 0 || term.Write.Start[axis] != end {
			return false
		}
		end += term.Space[axis]
	}
	return end == whole[axis]
}

// accumulate adds n to dst, without storing n if nothing else needs it.
func (c *compiler) accumulate(dst value, n *graph.Node) {
	if _, planned := c.values[n]; planned || !c.fusible(n, dst.buffer.scope) || !c.addTerms(dst, n) {
		c.loopOver(kernel.Add, n.Shape, dst, dst, c.valueOf(n))
	}
}

func (c *compiler) addTerms(dst value, n *graph.Node) bool {
	// Only gradients may regroup a sum or a product: rounding then differs with the lanes.
	regroups := n.Scope == graph.Total || c.places(n)
	switch {
	case multiplies(n) && regroups:
		c.addProduct(dst, n)
	case n.Op == graph.OpScatter && !multiplies(n):
		c.accumulate(dst.view(n.Write), n.Args[0])
	case n.Op == graph.OpMap && n.Func == kernel.Add && regroups:
		c.accumulate(dst, n.Args[0])
		c.accumulate(dst, n.Args[1])
	case n.Op == graph.OpReshape && regroups:
		regrouped, ok := dst.reshape(n.Shape, n.Args[0].Shape)
		if ok {
			c.accumulate(regrouped, n.Args[0])
		}
		return ok
	default:
		return false
	}
	return true
}
