package network

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/internal/onnx"
)

// axis turns an axis of the row, which may count from the end, into ONNX's.
func (b *Builder) axis(x Value, axis int) int {
	rank := len(x.shape)
	if axis < -rank || axis >= rank {
		b.Fail(fmt.Errorf("axis %d is outside shape %v", axis, x.shape))
		return 0
	}
	return (axis+rank)%rank + x.batchAxes()
}

// axes is axis for a list, in which none means all.
func (b *Builder) axes(x Value, axes []int) []int {
	var list []int
	for _, axis := range axes {
		list = append(list, b.axis(x, axis))
	}
	if len(axes) == 0 {
		for axis := range x.shape {
			list = append(list, b.axis(x, axis))
		}
	}
	return list
}

func (v Value) batchAxes() int {
	if v.perRow {
		return 1
	}
	return 0
}

// Reshape gives the elements of a row another shape. One length may be -1, for
// whatever is left.
func (b *Builder) Reshape(x Value, shape ...int) Value {
	shape = slices.Clone(shape)
	if rest := slices.Index(shape, -1); rest >= 0 && array.Size(shape) < 0 {
		shape[rest] = x.Size() / -array.Size(shape)
	}
	switch {
	case array.Size(shape) != x.Size() || slices.ContainsFunc(shape, func(length int) bool { return length < 1 }):
		b.Fail(fmt.Errorf("shape %v cannot become %v", x.shape, shape))
	case slices.Equal(shape, x.shape):
		return x
	case x.perRow && len(shape) == 1:
		return b.node("Flatten", []Value{x}, onnx.IntAttribute("axis", 1))
	case x.perRow:
		// Zero keeps the batch. onnx-go gets -1 wrong.
		shape = slices.Insert(shape, 0, 0)
	}
	return b.node("Reshape", []Value{x, b.integers(shape...)})
}

// Flatten makes a vector of each row.
func (b *Builder) Flatten(x Value) Value { return b.Reshape(x, -1) }

// Transpose puts the axes in the given order.
func (b *Builder) Transpose(x Value, order ...int) Value {
	perm := append(make([]int, x.batchAxes()), b.axes(x, order)...)
	return b.node("Transpose", []Value{x}, onnx.IntsAttribute("perm", perm...))
}

// Slice keeps the elements from start up to end along an axis.
func (b *Builder) Slice(x Value, axis, start, end int) Value {
	return b.SliceEvery(x, axis, start, end, 1)
}

// SliceEvery is Slice with a stride. Negative indices and strides mean what
// they do in Python.
func (b *Builder) SliceEvery(x Value, axis, start, end, stride int) Value {
	v := b.node("Slice", []Value{x, b.integers(start), b.integers(end), b.integers(b.axis(x, axis)), b.integers(stride)})
	if v.Size() == 0 {
		b.Fail(fmt.Errorf("the slice from %d to %d along axis %d of shape %v is empty", start, end, axis, x.shape))
	}
	return v
}

// Gather keeps the listed elements along an axis.
func (b *Builder) Gather(x Value, axis int, indices ...int) Value {
	return b.node("Gather", []Value{x, b.integers(indices...)}, onnx.IntAttribute("axis", b.axis(x, axis)))
}

// Concat joins values along an axis. Either all or none depend on the input.
func (b *Builder) Concat(axis int, parts ...Value) Value {
	if len(parts) == 0 || slices.ContainsFunc(parts, func(v Value) bool { return v.perRow != parts[0].perRow }) {
		b.Fail(errors.New("the parts to join must all depend on the input, or none of them"))
		return Value{}
	}
	return b.node("Concat", parts, onnx.IntAttribute("axis", b.axis(parts[0], axis)))
}

// Pad adds zeros before and after x along an axis.
func (b *Builder) Pad(x Value, axis, before, after int) Value {
	if axis = b.axis(x, axis); b.err != nil {
		return Value{}
	}
	rank := x.batchAxes() + len(x.shape)
	amounts := make([]int, 2*rank)
	amounts[axis], amounts[rank+axis] = before, after
	return b.node("Pad", []Value{x, b.integers(amounts...)})
}

// DepthToSpace turns [channels·block², height, width] into
// [channels, height·block, width·block], as PyTorch's pixel shuffle does.
func (b *Builder) DepthToSpace(x Value, block int) Value {
	return b.node("DepthToSpace", []Value{x}, onnx.IntAttribute("blocksize", block), onnx.StringAttribute("mode", "CRD"))
}
