package graph

import (
	"fmt"
	"slices"
)

// Access maps an index i of some space to an element of a tensor. The element
// starts at Start, and each dimension d of the space moves it along
// Steps[d].Axis by i[d]*Steps[d].By. Several dimensions may move along one
// axis, as the position and the tap of a sliding window do.
type Access struct {
	Start []int // one for each axis of the tensor; nil means zeros
	Steps []Step
}

// Step is how one dimension of a space moves through a tensor. The zero Step
// stays in place: it broadcasts when reading and sums when writing.
type Step struct{ Axis, By int }

// Identity visits a tensor of the given rank in its own order.
func Identity(rank int) Access {
	a := Access{Start: make([]int, rank), Steps: make([]Step, rank)}
	for axis := range a.Steps {
		a.Steps[axis] = Step{axis, 1}
	}
	return a
}

// Apply turns the strides of a tensor's axes into the strides of the space,
// and the offset at which it starts.
func (a Access) Apply(strides []int) (offset int, moved []int) {
	for axis, start := range a.Start {
		offset += start * strides[axis]
	}
	moved = make([]int, len(a.Steps))
	for d, step := range a.Steps {
		if step.By != 0 {
			moved[d] = step.By * strides[step.Axis]
		}
	}
	return offset, moved
}

// IsIdentity reports whether the access visits all of shape in its own order.
func (a Access) IsIdentity(space, shape []int) bool {
	if !slices.Equal(space, shape) {
		return false
	}
	for d, step := range a.Steps {
		if space[d] != 1 && step != (Step{d, 1}) {
			return false
		}
	}
	return true
}

// through composes a, which addresses a view, with that view's own access.
func (a Access) through(view Access) Access {
	out := Access{Start: slices.Clone(view.Start), Steps: make([]Step, len(a.Steps))}
	for axis, start := range a.Start {
		if inner := view.Steps[axis]; inner.By != 0 {
			out.Start[inner.Axis] += start * inner.By
		}
	}
	for d, step := range a.Steps {
		if step.By != 0 && view.Steps[step.Axis].By != 0 {
			inner := view.Steps[step.Axis]
			out.Steps[d] = Step{inner.Axis, inner.By * step.By}
		}
	}
	return out
}

// checked returns a normalised copy of a, once sure that it stays inside shape.
func (a Access) checked(space, shape []int) Access {
	out := Access{Start: make([]int, len(shape)), Steps: make([]Step, len(space))}
	if len(a.Steps) != len(space) || len(space) > MaxRank || a.Start != nil && len(a.Start) != len(shape) {
		fail(fmt.Sprintf("an access of shape %v does not fit a tensor of shape %v", space, shape))
	}
	copy(out.Start, a.Start)
	low, high := make([]int64, len(shape)), make([]int64, len(shape))
	for d, step := range a.Steps {
		if space[d] < 0 || space[d] > MaxSize {
			fail(fmt.Sprintf("shape %v is not valid", space))
		}
		if step.By == 0 || space[d] <= 1 {
			continue
		}
		if step.Axis < 0 || step.Axis >= len(shape) || step.By > MaxSize || step.By < -MaxSize {
			fail(fmt.Sprintf("a step of %d along axis %d does not fit shape %v", step.By, step.Axis, shape))
		}
		out.Steps[d] = step
		reach := int64(step.By) * int64(space[d]-1)
		low[step.Axis] += min(reach, 0)
		high[step.Axis] += max(reach, 0)
	}
	if slices.Contains(space, 0) {
		return out
	}
	for axis, start := range out.Start {
		if start < 0 || start >= shape[axis] || int64(start)+low[axis] < 0 || int64(start)+high[axis] >= int64(shape[axis]) {
			fail(fmt.Sprintf("an access of shape %v reaches outside axis %d of shape %v", space, axis, shape))
		}
	}
	return out
}

// Strides are those of a row-major tensor.
func Strides(shape []int) []int {
	strides := make([]int, len(shape))
	stride := 1
	for axis, n := range slices.Backward(shape) {
		strides[axis] = stride
		stride *= n
	}
	return strides
}
