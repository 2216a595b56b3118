package lower

import (
	"slices"

	"github.com/holdfast/holdfast/internal/graph"
)

// maxTransform bounds the length of a Fourier transform.
const maxTransform = 1 << 17

// signal returns the first input, whose last axis holds the parts of real or complex numbers.
func (c *call) signal(leastRank, mostRank int) *value {
	x := c.float(0)
	needRank(x, leastRank, mostRank)
	needElements(x.node())
	if x.keepRowsApart(x.rank() - 1); x.shape[x.rank()-1] > 2 {
		refuse("its input has shape %v, whose last axis must be 1 for real numbers or 2 for complex ones", x.shape)
	}
	return x
}

// scalar returns argument i, which is one constant integer if it is given.
func (c *call) scalar(i, otherwise int) int {
	if c.optional(i) == nil {
		return otherwise
	}
	if c.args[i].size() != 1 {
		refuse("input %q must be one integer", c.source.Inputs[i])
	}
	return c.indices(i)[0]
}

func needTransformLength(length int) {
	if length < 1 || length > maxTransform {
		refuse("it transforms %d samples, and the limit is from 1 to %d", length, maxTransform)
	}
}

// transform takes x, of shape [..., length, parts], to [..., bins, 2].
func (c *call) transform(x *graph.Node, onesided bool, sign float64) *graph.Node {
	rank := len(x.Shape)
	lead, length, parts := x.Shape[:rank-2], x.Shape[rank-2], x.Shape[rank-1]
	bins := length
	if onesided {
		if bins = length/2 + 1; parts == 2 || sign > 0 {
			refuse("attribute \"onesided\" is supported only for the forward transform of real numbers")
		}
	}
	y := c.fourier(permute(graph.Reshape(x, graph.Size(lead), length, parts), 0, 2, 1), bins, sign)
	return graph.Reshape(permute(y, 0, 2, 1), slices.Concat(lead, []int{bins, 2})...)
}

func dft(c *call) *value {
	x := c.signal(2, graph.MaxRank)
	axis := c.scalar(2, -2)
	if c.opset < 20 {
		axis = c.integer("axis", 1)
	}
	last := x.rank() - 2
	if axis = axisIn(axis, x.rank()); axis > last {
		refuse("axis %d holds the parts of each number, and cannot be transformed", axis)
	}
	x.keepRowsApart(axis)
	length, after := c.scalar(1, x.shape[axis]), make([]int, x.rank())
	needTransformLength(length)
	after[axis] = max(length-x.shape[axis], 0)
	n := padded(graph.Slice(x.node(), axis, 0, length-after[axis], 1), make([]int, x.rank()), after, 0)

	swap := span(0, x.rank())
	swap[axis], swap[last] = last, axis
	if n = permute(n, swap...); c.flag("inverse") {
		n = times(c.transform(n, c.flag("onesided"), 1), 1/float32(length))
	} else {
		n = c.transform(n, c.flag("onesided"), -1)
	}
	return x.with(permute(n, swap...))
}

func stft(c *call) *value {
	x, hop, length := c.signal(3, 3), c.scalar(1, 0), 0
	x.keepRowsApart(1)
	if c.optional(2) != nil {
		length = c.args[2].size()
	}
	length = c.scalar(3, length)
	if needTransformLength(length); hop < 1 || length > x.shape[1] {
		refuse("frames of %d samples, %d apart, do not fit a signal of %d", length, hop, x.shape[1])
	}
	shape := []int{x.shape[0], 1 + (x.shape[1]-length)/hop, length, x.shape[2]}
	frames := graph.View(x.node(), shape, steps(step(0, 1), step(1, hop), step(1, 1), step(2, 1)))
	if c.optional(2) != nil {
		frames = graph.Mul(frames, graph.Reshape(c.parameter(2, length), length, 1))
	}
	return x.with(c.transform(frames, c.integer("onesided", 1) != 0, -1))
}
