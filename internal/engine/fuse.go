package engine

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/kernel"
)

// finish is the work that a product does on its sums before it stores them.
type finish struct {
	addend    *value
	low, high float32
}

func (f finish) clamps() bool {
	return !math.IsInf(float64(f.low), -1) || !math.IsInf(float64(f.high), 1)
}

func unclamped() finish { return finish{low: float32(math.Inf(-1)), high: float32(math.Inf(1))} }

// fusedProduct plans n as min(max(product + addend, low), high), if it has that
// form with any of the three parts.
func (c *compiler) fusedProduct(n *graph.Node) (value, bool) {
	f, core := unclamped(), n
	peel := func(fn kernel.Func, bound *float32) {
		if core.Op != graph.OpMap || core.Func != fn {
			return
		}
		for i, arg := range core.Args {
			if limit, ok := arg.Uniform(); ok && !math.IsNaN(float64(limit)) && c.fusible(core.Args[1-i], n.Scope) {
				*bound, core = limit, core.Args[1-i]
				return
			}
		}
	}
	peel(kernel.Min, &f.high)
	peel(kernel.Max, &f.low)

	var addend *graph.Node
	if core.Op == graph.OpMap && core.Func == kernel.Add {
		i := slices.IndexFunc(core.Args, func(arg *graph.Node) bool { return c.fusible(arg, n.Scope) && c.productUnder(arg) != nil })
		if i < 0 || c.places(core) {
			return value{}, false
		}
		core, addend = core.Args[i], core.Args[1-i]
	}
	if core = c.productUnder(core); core == nil {
		return value{}, false
	}
	// The longer chain first, so that the addend is still in cache.
	for _, arg := range core.Args {
		c.valueOf(arg)
	}
	if addend != nil {
		v := c.reshaped(c.valueOf(addend), addend.Shape, core.Shape)
		f.addend = &v
	}
	var v value
	if core.Op == graph.OpInt8Dense {
		v = c.int8Dense(core, f)
	} else {
		v = c.newProduct(core, f)
	}
	v.buffer.rectified = f.low == 0
	return c.reshaped(v, core.Shape, n.Shape), true
}

// productUnder finds the product that fills all of n, perhaps in another shape.
func (c *compiler) productUnder(n *graph.Node) *graph.Node {
	if n.Op == graph.OpReshape && c.fusible(n.Args[0], n.Scope) {
		n = n.Args[0]
	}
	if n.Op == graph.OpInt8Dense || multiplies(n) && fills(n) {
		return n
	}
	return nil
}

// multiplies reports whether n runs as a product. A sum is a product with ones.
func multiplies(n *graph.Node) bool {
	if n.Op != graph.OpScatter {
		return n.Op == graph.OpContract
	}
	for d, step := range n.Write.Steps {
		if step.By == 0 && n.Space[d] > 1 {
			return true
		}
	}
	return n.SumsRows
}

// writeOrder lists the dims that move n's writes, outermost first.
func writeOrder(n *graph.Node) []int {
	var order []int
	for d, step := range n.Write.Steps {
		if step.By != 0 {
			order = append(order, d)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int {
		s, t := n.Write.Steps[a], n.Write.Steps[b]
		if s.Axis != t.Axis {
			return s.Axis - t.Axis
		}
		return t.By - s.By
	})
	return order
}

// fills reports whether n's writes reach each of its elements exactly once.
func fills(n *graph.Node) bool {
	reached := slices.Repeat([]int{1}, len(n.Shape))
	for _, d := range slices.Backward(writeOrder(n)) {
		step := n.Write.Steps[d]
		if step.By != reached[step.Axis] {
			return false
		}
		reached[step.Axis] *= n.Space[d]
	}
	return slices.Equal(reached, n.Shape)
}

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
	// Plan what the first term reads beforehand, to lie as it does and to zero the memory only when it is needed.
	first, like := n, value{}
	for first.Op == graph.OpMap && first.Func == kernel.Add && c.fusible(first.Args[0], n.Scope) {
		first = first.Args[0]
	}
	lone := first.Op == graph.OpScatter && !multiplies(first)
	if first.Op == graph.OpContract || lone && !c.places(first.Args[0]) {
		for _, arg := range first.Args {
			c.valueOf(arg)
		}
	}
	if lone {
		if v, planned := c.values[first.Args[0]]; planned && len(v.strides) == len(n.Shape) && !v.broadcasts(first.Space) && slices.IsSorted(writeOrder(first)) {
			like = v
		}
	}
	out := c.newValue(n.Scope, n.Shape, like, c.lanesOf(n.Scope))
	c.loopOver(kernel.Copy, n.Shape, out, c.scalar(0, n.Shape))
	c.addTerms(out, n)
	return out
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
