package lower

import (
	"slices"
	"strings"

	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/onnx"
)

func matMul(c *call) *value {
	a, b := c.float(0), c.float(1)
	if fused := c.quantizedDense(a, b, false); fused != nil {
		return fused
	}
	return matrixProduct(a, b)
}

// matrixProduct multiplies as NumPy's matmul does.
func matrixProduct(a, b *value) *value {
	needRank(a, 1, graph.MaxRank-1)
	needRank(b, 1, graph.MaxRank-1)
	aInner, bInner := a.rank()-1, max(0, b.rank()-2)
	a.keepRowsApart(aInner)
	b.keepRowsApart(bInner)
	if a.shape[aInner] != b.shape[bInner] {
		refuse("shapes %v and %v cannot be multiplied", a.shape, b.shape)
	}

	// The space is the result's axes, then the one that is summed.
	aLead, bLead := a.shape[:max(0, aInner-1)], b.shape[:bInner]
	shape := graph.BroadcastShape(aLead, bLead)
	aSteps, bSteps := broadcastSteps(aLead, len(shape)), broadcastSteps(bLead, len(shape))
	aBatch, bBatch := a.batch.shifted(0, len(shape)-len(aLead)), b.batch.shifted(0, len(shape)-len(bLead))
	if a.rank() > 1 {
		shape, aSteps, bSteps = append(shape, a.shape[aInner-1]), append(aSteps, step(aInner-1, 1)), append(bSteps, graph.Step{})
	}
	if b.rank() > 1 {
		if b.batch.on(bInner + 1) {
			bBatch = b.batch.at(len(shape))
		}
		shape, aSteps, bSteps = append(shape, b.shape[bInner+1]), append(aSteps, graph.Step{}), append(bSteps, step(bInner+1, 1))
	}
	space := append(slices.Clone(shape), a.shape[aInner])
	n := graph.Contract(
		graph.View(a.node(), space, steps(append(aSteps, step(aInner, 1))...)),
		graph.View(b.node(), space, steps(append(bSteps, step(bInner, 1))...)),
		shape, steps(append(graph.Identity(len(shape)).Steps, graph.Step{})...))
	return computed(n, onnx.Float, sameBatch(aBatch, bBatch))
}

// broadcastSteps reads the leading axes of a tensor across rank dimensions.
func broadcastSteps(lead []int, rank int) []graph.Step {
	list := make([]graph.Step, rank)
	for axis, length := range lead {
		if length != 1 {
			list[rank-len(lead)+axis] = step(axis, 1)
		}
	}
	return list
}

// sumOver multiplies a and b, whose axes are named by letters, and sums over the
// letters that the result lacks, as NumPy's einsum does.
func sumOver(result, aAxes string, a *graph.Node, bAxes string, b *graph.Node) *graph.Node {
	letters := result
	for _, letter := range aAxes {
		if !strings.ContainsRune(letters, letter) {
			letters += string(letter)
		}
	}
	space := make([]int, len(letters))
	along := func(axes string, shape []int) graph.Access {
		list := make([]graph.Step, len(letters))
		for axis, letter := range axes {
			d := strings.IndexRune(letters, letter)
			list[d], space[d] = step(axis, 1), shape[axis]
		}
		return steps(list...)
	}
	aRead, bRead := along(aAxes, a.Shape), along(bAxes, b.Shape)
	return graph.Contract(graph.View(a, space, aRead), graph.View(b, space, bRead), space[:len(result)], along(result, space))
}

// dense multiplies x, of shape [rows, inputs], by weights of shape [outputs, inputs].
func dense(x, weights *graph.Node) *graph.Node {
	return matrixProduct(computed(x, onnx.Float, nil), computed(permute(weights, 1, 0), onnx.Float, nil)).node()
}

func gemm(c *call) *value {
	a, b := c.float(0), c.float(1)
	needRank(a, 2, 2)
	needRank(b, 2, 2)
	alpha, beta, flipB := c.number("alpha", 1), c.number("beta", 1), c.flag("transB")
	if c.flag("transA") {
		a = transposed(a, 1, 0)
	}
	y := c.quantizedDense(a, b, flipB)
	fused := y != nil
	if !fused {
		if flipB {
			b = transposed(b, 1, 0)
		}
		y = matrixProduct(a, b)
	}
	n, bias := times(y.node(), alpha), graph.Scalar(0)
	if c.optional(2) != nil {
		bias = times(c.float(2).node(), beta)
		y = combined(graph.Add(n, graph.Broadcast(bias, y.shape)), onnx.Float, y, c.args[2])
	} else {
		y = y.with(n)
	}
	if !fused && b.constant() && b.batch == nil && bias.Scope == graph.Fixed {
		y.rescaled = func(scale, shift []float32) *graph.Node {
			factor := graph.Const(scale, len(scale))
			weights := b.with(graph.Mul(b.node(), times(factor, alpha)))
			return graph.Add(matrixProduct(a, weights).node(), rescaledBias(bias, scale, shift))
		}
	}
	return y
}

func rescaledBias(bias *graph.Node, scale, shift []float32) *graph.Node {
	return graph.Add(graph.Mul(bias, graph.Const(scale, len(scale))), graph.Const(shift, len(shift)))
}
