package lower

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/onnx"
)

func constant(c *call) *value {
	if len(c.source.Attributes) != 1 {
		refuse("it must have exactly one attribute")
	}
	a := &c.source.Attributes[0]
	c.ignore(a.Name)
	var t onnx.Tensor
	switch a.Kind {
	case onnx.KindTensor:
		t = *a.Tensor
	case onnx.KindFloat:
		t = onnx.FloatTensor("", nil, []float32{a.Float})
	case onnx.KindFloats:
		t = onnx.FloatTensor("", []int{len(a.Floats)}, a.Floats)
	case onnx.KindInt:
		t = onnx.IntTensor("", onnx.Int64, nil, []int64{a.Int})
	case onnx.KindInts:
		t = onnx.IntTensor("", onnx.Int64, []int{len(a.Ints)}, a.Ints)
	default:
		refuse("attribute %q is not supported", a.Name)
	}
	return c.storedAttribute(a.Name, &t)
}

func (c *call) storedAttribute(name string, t *onnx.Tensor) *value {
	v := c.stored(t)
	if t.Type.Size() == 0 {
		refuse("attribute %q is %v, which is not supported: export the model in float32", name, t.Type)
	}
	return v
}

func constantOfShape(c *call) *value {
	shape, growing := c.sizes(0)
	graph.Size(shape)
	fill := computed(graph.Scalar(0), onnx.Float, nil)
	if a := c.attribute("value", onnx.KindTensor); a != nil {
		fill = c.storedAttribute(a.Name, a.Tensor)
		fill.checkFinite(a.Name, true)
	}
	return computed(graph.Broadcast(graph.Reshape(fill.node()), shape), fill.kind, repeatedBatch(shape, growing))
}

func shapeOf(c *call) *value {
	x := c.arg(0)
	start := clampIndex(c.integer("start", 0), x.rank(), 0, x.rank())
	end := clampIndex(c.integer("end", x.rank()), x.rank(), start, x.rank())
	sizes := slices.Clone(x.shape[start:end])
	v := computed(intsNode(sizes, len(sizes)), onnx.Int64, nil)
	if x.batch != nil && x.batch.axis >= start && x.batch.axis < end {
		sizes[x.batch.axis-start] *= probeRows
		v.probed = intsNode(sizes, len(sizes))
	}
	return v
}

// clampIndex resolves an index that may count from the end of length elements.
func clampIndex(index, length, low, high int) int {
	if index < 0 {
		index += length
	}
	return max(low, min(index, high))
}

func rangeOf(c *call) *value {
	scalar := func(i int) float64 {
		needRank(c.arg(i), 0, 0)
		return float64(c.data(i)[0])
	}
	start, limit, delta := scalar(0), scalar(1), scalar(2)
	count := max(math.Ceil((limit-start)/delta), 0)
	if !(count <= maxPieces) {
		refuse("it counts %v values, past the limit of %d", count, maxPieces)
	}
	data := make([]float32, int(count))
	for i := range data {
		data[i] = float32(start + float64(i)*delta)
	}
	v := computed(graph.Const(data, len(data)), c.args[0].kind, nil)
	c.checkExact(v)
	return v
}
