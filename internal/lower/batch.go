package lower

import (
	"slices"

	"github.com/holdfast/holdfast/internal/graph"
)

const (
	mixesRows     = "it works across the free dimension of the input, so one row would change another's answer: export the model with a fixed input shape"
	usesBatchSize = "it depends on the size of the batch: export the model with a fixed input shape"
)

// batchAxis locates the free batch in a tensor. With n rows the axis is n times
// as long, and goes on to the next row every inner elements.
type batchAxis struct{ axis, inner int }

// at returns the same batch on another axis.
func (b *batchAxis) at(axis int) *batchAxis {
	if b == nil {
		return nil
	}
	return &batchAxis{axis, b.inner}
}

// shifted follows the batch when, from the given axis on, axes move by an amount.
func (b *batchAxis) shifted(from, by int) *batchAxis {
	if b == nil || b.axis < from {
		return b
	}
	return b.at(b.axis + by)
}

func (b *batchAxis) on(axis int) bool { return b != nil && b.axis == axis }

// keepRowsApart refuses to work along an axis that holds the batch.
func (v *value) keepRowsApart(axes ...int) {
	if slices.ContainsFunc(axes, v.batch.on) {
		refuse(mixesRows)
	}
}

// sameBatch returns the batch of tensors that meet element by element.
func sameBatch(a, b *batchAxis) *batchAxis {
	if a == nil {
		return b
	}
	if b != nil && *a != *b {
		refuse(mixesRows)
	}
	return a
}

// broadcastBatch returns the batch of operands that broadcast to one shape.
func broadcastBatch(shape []int, operands ...*value) (batch *batchAxis) {
	for _, v := range operands {
		own := v.batch.shifted(0, len(shape)-v.rank())
		if own != nil && v.shape[v.batch.axis] != shape[own.axis] {
			refuse(mixesRows)
		}
		batch = sameBatch(batch, own)
	}
	return batch
}

// reshapedBatch follows v's batch into a shape whose given axis grows with it.
// When none does the model runs only one row at a time, as we do.
func (v *value) reshapedBatch(shape []int, axis int) *batchAxis {
	if v.batch == nil || axis < 0 || v.size() == 0 {
		return nil
	}
	inner, tail := v.batch.inner*graph.Size(v.shape[v.batch.axis+1:]), graph.Size(shape[axis+1:])
	if inner%tail != 0 || shape[axis]%(inner/tail) != 0 {
		refuse(mixesRows)
	}
	return &batchAxis{axis, inner / tail}
}

// probeRows is a second batch size. Shape arithmetic is done for it too, which
// tells the sizes that stand for the batch from those that happen to be 1.
const probeRows = 3

// probe repeats a step of shape arithmetic for a batch of probeRows.
func (c *call) probe(op operator, results []*value) {
	again, probed := *c, false
	for i, v := range c.args {
		if v == nil || v.probed == nil || i == op.shapeInput-1 {
			continue
		}
		if !probed {
			again.args, probed = slices.Clone(c.args), true
		}
		again.args[i] = v.with(v.probed)
	}
	if !probed {
		return
	}
	for i, other := range again.run(op) {
		v := results[i]
		if !v.constant() || v.batch != nil || !slices.Equal(v.shape, other.shape) {
			refuse(usesBatchSize)
		}
		results[i] = v.with(c.folded(v.node()))
		if twin := c.folded(other.node()); !slices.Equal(twin.Data, results[i].built.Data) {
			results[i].probed = twin
		}
	}
}

// sizes returns argument i as a shape, and the axis of it that grows with the
// batch, or -1.
func (c *call) sizes(i int) (shape []int, growing int) {
	if c.arg(i).rank() != 1 || c.args[i].size() > graph.MaxRank {
		refuse("input %q is not a shape", c.source.Inputs[i])
	}
	shape, growing = c.indices(i), -1
	if c.args[i].probed == nil {
		return shape, growing
	}
	for axis, size := range toInts(c.args[i].probed.Data) {
		if size == shape[axis] {
			continue
		}
		if growing >= 0 || size <= 0 || size != probeRows*shape[axis] {
			refuse(usesBatchSize)
		}
		growing = axis
	}
	return shape, growing
}

// repeatedBatch is the batch of a tensor that repeats along a growing axis.
func repeatedBatch(shape []int, growing int) *batchAxis {
	if growing < 0 {
		return nil
	}
	return &batchAxis{growing, shape[growing]}
}
