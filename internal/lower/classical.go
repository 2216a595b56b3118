package lower

import (
	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/onnx"
)

// features returns the input of an ai.onnx.ml operator as [rows, features].
func (c *call) features() *value {
	x := c.float(0)
	needRank(x, 1, 2)
	needElements(x.node())
	if x.keepRowsApart(x.rank() - 1); x.rank() == 1 {
		return x.with(graph.Reshape(x.node(), 1, x.size()))
	}
	return x
}

// postTransforms are in the order in which TreeEnsemble numbers them.
var postTransforms = []string{"NONE", "SOFTMAX", "LOGISTIC"}

// postTransform turns scores into what the operator answers.
func (c *call) postTransform(scores *graph.Node) *graph.Node {
	return transformed(scores, c.choice("post_transform", postTransforms...))
}

func transformed(scores *graph.Node, transform string) *graph.Node {
	switch transform {
	case "LOGISTIC":
		return sigmoid(scores)
	case "SOFTMAX":
		return graph.Softmax(scores, 1)
	}
	return scores
}

// perColumn makes a constant of an attribute's values: one for each column, or one for all.
func (c *call) perColumn(name string, columns int) *graph.Node {
	values := c.numbers(name)
	if len(values) != 1 {
		needLength(name, len(values), columns)
	}
	return finite(name, values, len(values))
}

// finite makes a constant of an attribute's values.
func finite(name string, values []float32, shape ...int) *graph.Node {
	if worst := worstValue(values); worst != 0 {
		refuse("attribute %q holds %v: the model is damaged, or its training diverged", name, worst)
	}
	needLength(name, len(values), graph.Size(shape))
	return graph.Const(values, shape...)
}

// numbers returns a list of floats, from its own attribute or its "_as_tensor" twin.
func (c *call) numbers(name string) []float32 {
	if c.source.Attribute(name+"_as_tensor") != nil {
		return c.tensorList(name+"_as_tensor", -1).Floats()
	}
	if a := c.attribute(name, onnx.KindFloats); a != nil {
		return a.Floats
	}
	return nil
}

func (c *call) texts(name string) []string {
	if a := c.attribute(name, onnx.KindStrings); a != nil {
		return a.Strings
	}
	return nil
}

// list returns integers as the file has them, without a copy.
func (c *call) list(name string) []int64 {
	if a := c.attribute(name, onnx.KindInts); a != nil {
		return a.Ints
	}
	return nil
}

// column is a list that must have the given length.
func (c *call) column(name string, length int) []int64 {
	values := c.list(name)
	needLength(name, len(values), length)
	return values
}

func needLength(name string, got, want int) {
	if got != want {
		refuse("attribute %q lists %d values, and must list %d", name, got, want)
	}
}
