package engine

import (
	"slices"

	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/kernel"
)

// copyWay says whether simplified dims can be copied in runs, or else which dim
// of the source, if any, lets them be transposed.
func (c *compiler) copyWay(dims []dim) (runs bool, across int) {
	const shortestRun = 4
	inner := dims[len(dims)-1]
	switch {
	case inner.strides[inDst] != 1 || inner.n < shortestRun:
	case inner.strides[inA] == 0 || inner.strides[inA] == 1:
		return true, -1
	case inner.n >= c.set.Width:
		return false, slices.IndexFunc(dims, func(d dim) bool { return d.strides[inA] == 1 && d.n >= shortestRun })
	}
	return false, -1
}

func (c *compiler) planCopy(dims []dim) step {
	runs, across := c.copyWay(dims)
	switch last := len(dims) - 1; {
	case runs:
		return c.planRuns(kernel.Copy, dims)
	case across >= 0:
		return c.planTranspose(slices.Delete(slices.Clone(dims[:last]), across, across+1), dims[last], dims[across])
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
