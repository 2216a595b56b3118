package engine

import (
	"slices"

	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/kernel"
)

// apply computes f of the arguments into a new tensor that lies as they do.
func (c *compiler) apply(f kernel.Func, scope graph.Scope, shape []int, args ...value) value {
	var like value
	if i := slices.IndexFunc(args, func(v value) bool { return !v.broadcasts(shape) }); i >= 0 {
		like = args[i]
	}
	lanes, gap := c.lanesOf(scope), 1
	if lanes == 1 && like.strides != nil && scope == graph.PerRow {
		shape, gap = c.withGaps(shape, like, args)
	}
	out := c.newValue(scope, shape, like, lanes*gap)
	out.buffer.rectified = f == kernel.Max && slices.ContainsFunc(args, func(v value) bool {
		return v.buffer.rectified || v.buffer.scope == graph.Fixed && v.buffer.data[v.offset] == 0
	})

	values := append([]value{out}, args...)
	dims := simplify(loops(shape, lanes, values...))
	if gap > 1 {
		between := dim{n: gap}
		for i, stride := range dims[len(dims)-1].strides {
			between.strides[i] = stride / gap
		}
		dims = simplify(append(dims, between))
	}
	if s := dims[0].strides; len(dims) == 1 && max(s[inA], s[inB]) == 1 && min(s[inA], s[inB]) >= 0 {
		dims[0].n = roundUp(dims[0].n, c.set.Width) // buffers end on whole vectors
	}
	c.loop(f, dims, operands(values)...)
	return out
}

// withGaps finds where computing the values in between is cheaper than skipping
// them: when the innermost axis takes every second value, as after pooling, or
// when its rows are padded. It returns the shape to compute, and that spacing.
func (c *compiler) withGaps(shape []int, like value, args []value) (_ []int, gap int) {
	axes := slices.DeleteFunc(axesLike(like, shape), func(axis int) bool { return shape[axis] == 1 })
	if len(axes) == 0 {
		return shape, 1
	}
	inner := axes[len(axes)-1]
	gap = like.strides[inner]
	if gap != 1 && gap != 2 || slices.ContainsFunc(args, func(v value) bool { return v.strides[inner] != 0 && v.strides[inner] != gap }) {
		return shape, 1
	}
	runs := simplify(loops(shape, 1, append([]value{like}, args...)...))
	if n := shape[inner]; gap == 1 && len(runs) > 1 && runs[len(runs)-1].n == n && 3*n >= c.set.Width {
		shape = slices.Clone(shape)
		shape[inner] = roundUp(n, c.set.Width)
		if pitch := like.strides[axes[len(axes)-2]]; pitch > n && pitch < shape[inner] {
			shape[inner] = pitch
		}
	}
	return shape, gap
}

func operands(values []value) []operand {
	list := make([]operand, len(values))
	for i, v := range values {
		list[i] = v.operand
	}
	return list
}

// copyOf copies v into row-major order.
func (c *compiler) copyOf(v value, shape []int, scope graph.Scope) value {
	out := c.newValue(scope, shape, value{}, c.lanesOf(scope))
	out.buffer.rectified = v.buffer.rectified
	c.loopOver(kernel.Copy, shape, out, v)
	return out
}

// loopOver computes f into values[0], which may also be an argument.
func (c *compiler) loopOver(f kernel.Func, shape []int, values ...value) {
	lanes := 1
	if values[inDst].lane != 0 {
		lanes = c.lanes
	}
	c.loop(f, simplify(loops(shape, lanes, values...)), operands(values)...)
}

// loop computes f over simplified dims. An argument that vectors cannot read
// where it lies is first copied to lie as the destination does.
func (c *compiler) loop(f kernel.Func, dims []dim, on ...operand) {
	if f == kernel.Copy {
		c.emit(c.planCopy(dims), on...)
		return
	}
	if inner := &dims[len(dims)-1].strides; inner[inDst] == 1 {
		for i := inA; i < len(on); i++ {
			repeats := inner[i] == 0 && f.Binary() && inner[inA+inB-i] != 0
			if inner[i] != 1 && !repeats {
				on[i] = c.pack(on[i], dims, i, len(dims)-1, 1)
			}
		}
	}
	c.emit(c.planRuns(f, merge(dims)), on...)
}

func (c *compiler) planRuns(f kernel.Func, dims []dim) step {
	s := step{routine: c.set.Loops[f], call: kernel.Call{Length: 1}}
	if last := len(dims) - 1; last >= 0 && dims[last].strides[inDst] == 1 {
		inner := dims[last]
		dims, s.call.Length = dims[:last], inner.n
		if inner.strides[inA] == 0 {
			s.call.Mode = kernel.RepeatA
		} else if f.Binary() && inner.strides[inB] == 0 {
			s.call.Mode = kernel.RepeatB
		}
	}
	s.call.Runs = c.table(dims)
	return s
}

// planCopy picks runs, a transposition or single moves for simplified dims.
func (c *compiler) planCopy(dims []dim) step {
	const shortestRun = 4
	last := len(dims) - 1
	inner := dims[last]
	if inner.strides[inDst] == 1 && inner.n >= shortestRun {
		if inner.strides[inA] == 0 || inner.strides[inA] == 1 {
			return c.planRuns(kernel.Copy, dims)
		}
		across := slices.IndexFunc(dims, func(d dim) bool { return d.strides[inA] == 1 && d.n >= 4 })
		if across >= 0 && inner.n >= c.set.Width {
			return c.planTranspose(slices.Delete(slices.Clone(dims[:last]), across, across+1), inner, dims[across])
		}
	}
	return step{routine: kernel.Gather, call: kernel.Call{Runs: c.table(dims)}}
}

// planTranspose covers the plane of down and across with blocks. The last
// block of each overlaps its neighbour, so no edge is left over.
func (c *compiler) planTranspose(outer []dim, down, across dim) step {
	const band = 64 // rows of the source at a time, so that both sides stay in cache
	width := c.set.Width
	var blocks []kernel.Offsets
	for _, plane := range c.table(outer) {
		for top := 0; top < down.n; top += band {
			for left := 0; left < across.n; left += align {
				for row := top; row < min(top+band, down.n); row += width {
					for column := left; column < min(left+align, across.n); column += 4 {
						blocks = append(blocks, moved(moved(plane, down, min(row, down.n-width)), across, min(column, across.n-4)))
					}
				}
			}
		}
	}
	return step{
		routine: c.set.Transpose, divisible: down.n%width == 0 && across.n%4 == 0,
		call: kernel.Call{Runs: blocks, AStride: 4 * down.strides[inA], DstStride: 4 * across.strides[inDst]},
	}
}

// packing identifies a rearranged copy, so that products can share it.
type packing struct {
	operand
	dims [graph.MaxRank + 2]dim
}

// packPlan lays out a copy of operand i that is contiguous along dims[inner],
// padded to a multiple. It returns the copy's loops, its strides and its size.
func packPlan(dims []dim, i, inner, multiple int) (copying []dim, strides []int, size float64) {
	strides = make([]int, len(dims))
	strides[inner], size = 1, float64(roundUp(dims[inner].n, multiple))
	// Rows a multiple of 1 KiB apart would crowd into a few cache sets.
	if multiple > 1 && int(size)%256 == 0 {
		size += align
	}
	copying = []dim{{dims[inner].n, [4]int{1, dims[inner].strides[i]}}}
	for d, loop := range slices.Backward(dims) {
		if d != inner && loop.strides[i] != 0 {
			strides[d] = int(min(size, maxMemory))
			copying = append(copying, dim{loop.n, [4]int{strides[d], loop.strides[i]}})
			size *= float64(loop.n)
		}
	}
	return simplify(copying), strides, size
}

func packingOf(from operand, copying []dim) packing {
	p := packing{operand: from}
	copy(p.dims[:], copying)
	return p
}

// pack copies operand i as packPlan says, and updates its strides in dims.
func (c *compiler) pack(from operand, dims []dim, i, inner, multiple int) operand {
	copying, strides, size := packPlan(dims, i, inner, multiple)
	for d, stride := range strides {
		dims[d].strides[i] = stride
	}
	key := packingOf(from, copying)
	to, done := c.packed[key]
	if !done {
		to = operand{buffer: c.newBuffer(from.buffer.scope, int64(min(size, maxMemory)))}
		c.emit(c.planCopy(copying), to, from)
		c.packed[key] = to
	}
	return to
}
