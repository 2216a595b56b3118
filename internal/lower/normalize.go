package lower

import (
	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/kernel"
	"github.com/holdfast/holdfast/internal/onnx"
)

func batchNormalization(c *call) *value {
	x := c.float(0)
	c.ignore("momentum")
	c.only("training_mode", 0)
	if len(c.source.Outputs) > 1 {
		refuse("it has the outputs of \"training_mode\": export the model in evaluation mode")
	}
	needRank(x, 2, graph.MaxRank)
	x.keepRowsApart(1)
	channels := x.shape[1]
	scale := graph.Mul(c.parameter(1, channels), c.inverseDeviation(c.parameter(4, channels)))
	shift := graph.Sub(c.parameter(2, channels), graph.Mul(c.parameter(3, channels), scale))
	if x.rescaled != nil && shift.Scope == graph.Fixed {
		return x.with(x.rescaled(c.evaluate(scale), c.evaluate(shift)))
	}
	return x.with(graph.Add(graph.Mul(x.node(), alongAxis(scale, 1, x.rank())), alongAxis(shift, 1, x.rank())))
}

func (c *call) inverseDeviation(variance *graph.Node) *graph.Node {
	return reciprocal(graph.Map(kernel.Sqrt, plus(variance, c.number("epsilon", 1e-5))))
}

// standardize gives x zero mean and unit variance over the axes from first on.
func (c *call) standardize(x *value, first int) (result, mean, inverse *graph.Node) {
	x.keepRowsApart(span(first, x.rank())...)
	mean = overTail(x.node(), first, average)
	centred := graph.Sub(x.node(), mean)
	inverse = c.inverseDeviation(overTail(square(centred), first, average))
	return graph.Mul(centred, inverse), mean, inverse
}

func instanceNormalization(c *call) *value {
	x := c.float(0)
	needRank(x, 3, graph.MaxRank)
	x.keepRowsApart(1)
	n, _, _ := c.standardize(x, 2)
	return x.with(c.perChannel(n))
}

// perChannel applies the scale and the bias of each channel.
func (c *call) perChannel(x *graph.Node) *graph.Node {
	return addChannels(graph.Mul(x, alongAxis(c.parameter(1, x.Shape[1]), 1, len(x.Shape))), c.parameter(2, x.Shape[1]))
}

func groupNormalization(c *call) *value {
	x, groups := c.float(0), c.integer("num_groups", 0)
	c.only("stash_type", 1)
	needRank(x, 2, graph.MaxRank)
	x.keepRowsApart(span(1, x.rank())...)
	if groups < 1 || x.shape[1]%groups != 0 {
		refuse("attribute \"num_groups\" is %d, which does not fit shape %v", groups, x.shape)
	}
	n, _, _ := c.standardize(x.with(graph.Reshape(x.node(), x.shape[0], groups, graph.Size(x.shape[1:])/groups)), 2)
	return x.with(c.perChannel(graph.Reshape(n, x.shape...)))
}

func layerNormalization(c *call) []*value {
	x := c.float(0)
	c.only("stash_type", 1)
	n, mean, inverse := c.standardize(x, axisIn(c.integer("axis", -1), x.rank()))
	y := combined(graph.Mul(n, c.float(1).node()), onnx.Float, x, c.args[1])
	if bias := c.optional(2); bias != nil {
		y = combined(graph.Add(y.node(), c.float(2).node()), onnx.Float, y, bias)
	}
	return []*value{y, x.with(mean), x.with(inverse)}
}

func rmsNormalization(c *call) *value {
	x := c.float(0)
	c.only("stash_type", 1)
	first := axisIn(c.integer("axis", -1), x.rank())
	x.keepRowsApart(span(first, x.rank())...)
	n := graph.Mul(x.node(), c.inverseDeviation(overTail(square(x.node()), first, average)))
	return combined(graph.Mul(n, c.float(1).node()), onnx.Float, x, c.args[1])
}
