package lower

import (
	"bytes"
	"slices"

	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/kernel"
	"github.com/holdfast/holdfast/internal/onnx"
)

// levels are the 256 values that a quantized tensor can take. The zero point
// is counted as for int8, whichever type holds them.
type levels struct {
	scale     float32
	zeroPoint int
}

// grid marks a value as source rounded to some levels.
type grid struct {
	source *graph.Node
	levels
}

// int8Weights marks a matrix as stored integers times scales along an axis.
type int8Weights struct {
	tensor *onnx.Tensor
	scales []float32
	axis   int
}

// quantization is the scales and zero points of a QuantizeLinear or
// DequantizeLinear: one of each, or one for each index along an axis.
type quantization struct {
	scales, zeros []float32
	axis, rank    int
}

func (c *call) quantization(x *value) quantization {
	c.only("block_size", 0)
	c.float(1)
	q := quantization{scales: c.data(1), axis: c.integer("axis", 1), rank: x.rank()}
	if q.zeros = make([]float32, len(q.scales)); c.optional(2) != nil {
		q.zeros = c.data(2)
	}
	if len(q.scales) != 1 {
		q.axis = axisIn(q.axis, x.rank())
		x.keepRowsApart(q.axis)
	}
	if len(q.zeros) != len(q.scales) || len(q.scales) != 1 && len(q.scales) != x.shape[q.axis] {
		refuse("%d scales and %d zero points do not fit shape %v", len(q.scales), len(q.zeros), x.shape)
	}
	return q
}

func (q quantization) spread(values []float32) *graph.Node {
	if len(values) == 1 {
		return graph.Scalar(values[0])
	}
	return alongAxis(graph.Const(values, len(values)), q.axis, q.rank)
}

// levels returns the one set of levels of a tensor of the given type, if it has one.
func (q quantization) levels(kind onnx.Type) (levels, bool) {
	if len(q.scales) != 1 || kind.Size() != 1 || !(q.scales[0] > 0) {
		return levels{}, false
	}
	zeroPoint := toInt(q.zeros[0] - lowest(kind) - 128)
	return levels{q.scales[0], zeroPoint}, zeroPoint == int(int8(zeroPoint))
}

func lowest(kind onnx.Type) float32 {
	if kind == onnx.Int8 {
		return -128
	}
	return 0
}

func quantize(c *call) *value {
	x, kind := c.float(0), onnx.Type(c.integer("output_dtype", 0))
	c.ignore("saturate") // only for 8-bit floats
	c.only("precision", 0)
	if zero := c.optional(2); zero != nil {
		kind = zero.kind
	} else if kind == 0 {
		kind = onnx.Uint8
	}
	if kind != onnx.Int8 && kind != onnx.Uint8 {
		refuse("it quantizes to %v, and only int8 and uint8 are supported", kind)
	}
	q := c.quantization(x)
	steps := graph.Map(kernel.Round, graph.Div(x.node(), q.spread(q.scales)))
	n := clamp(graph.Add(steps, q.spread(q.zeros)), lowest(kind), lowest(kind)+255)
	y := computed(n, kind, x.batch)
	if l, ok := q.levels(kind); ok {
		y.grid = &grid{x.node(), l}
		// Pools and reshapes are wrapped in a second rounding that changes nothing.
		if x.grid != nil && x.grid.levels == l {
			y.rounded = x
		}
	}
	return y
}

func dequantize(c *call) *value {
	x := c.arg(0)
	if kind := c.integer("output_dtype", 0); kind != 0 {
		c.only("output_dtype", int(onnx.Float))
	}
	if x.kind == onnx.Float {
		refuse("input %q must hold integers", c.source.Inputs[0])
	}
	q := c.quantization(x)
	if x.tensor != nil {
		return dequantizeStored(x.tensor, q)
	}
	l, ok := q.levels(x.kind)
	if !ok || x.grid == nil || x.grid.levels != l {
		return computed(graph.Mul(graph.Sub(x.node(), q.spread(q.zeros)), q.spread(q.scales)), onnx.Float, x.batch)
	}
	if x.rounded != nil {
		return x.rounded
	}
	steps := graph.Map(kernel.Round, graph.Div(x.grid.source, graph.Scalar(l.scale)))
	y := computed(times(clamp(steps, float32(-128-l.zeroPoint), float32(127-l.zeroPoint)), l.scale), onnx.Float, x.batch)
	y.grid = x.grid
	return y
}

func dequantizeStored(t *onnx.Tensor, q quantization) *value {
	v := &value{kind: onnx.Float, shape: t.Dims, build: func() *graph.Node {
		data, run := t.Floats(), t.Len()
		if len(q.scales) > 1 {
			run = graph.Size(t.Dims[q.axis+1:])
		}
		for start := 0; start < len(data); {
			for channel, scale := range q.scales {
				for i, zero := start, q.zeros[channel]; i < start+run; i++ {
					data[i] = (data[i] - zero) * scale
				}
				start += run
			}
		}
		return graph.Const(data, t.Dims...)
	}}
	if t.Type == onnx.Int8 && !slices.ContainsFunc(q.zeros, func(zero float32) bool { return zero != 0 }) {
		v.weights = &int8Weights{t, q.scales, q.axis}
	}
	return v
}

// int8Layer lays a stored matrix out for graph.Int8Dense, or returns nil when
// that cannot take it. A flipped matrix is stored as [outputs, inputs].
func (s *Scope) int8Layer(t *onnx.Tensor, flipped bool, scales []float32) *graph.Int8Layer {
	s.countValues(t.Len())
	inputs, outputs := t.Dims[0], t.Dims[1]
	if flipped {
		inputs, outputs = outputs, inputs
	}
	if len(scales) == 1 {
		scales = slices.Repeat(scales, outputs)
	}
	if t.Len() == 0 || inputs > graph.MaxInt8Inputs || len(scales) != outputs || bytes.IndexByte(t.Data, 0x80) >= 0 {
		return nil
	}
	weights := make([]int8, len(t.Data))
	if flipped {
		for j := range outputs {
			for k, b := range t.Data[j*inputs : (j+1)*inputs] {
				weights[k*outputs+j] = int8(b)
			}
		}
	} else {
		for i, b := range t.Data {
			weights[i] = int8(b)
		}
	}
	return &graph.Int8Layer{Weights: weights, Scales: scales}
}

// isVector reports whether a holds one vector of the given length for each row.
func isVector(a *value, length int) bool {
	return a.rank() > 0 && a.size() == length && a.shape[a.rank()-1] == length && !a.batch.on(a.rank()-1) && !a.constant()
}

// quantizedDense multiplies in integers when a QDQ model has quantized both a
// vector and the weights. Otherwise it returns nil.
func (s *Scope) quantizedDense(a, b *value, flipped bool) *value {
	if a.grid == nil || b.weights == nil || b.rank() != 2 {
		return nil
	}
	inner := 0
	if flipped {
		inner = 1
	}
	if !isVector(a, b.shape[inner]) || len(b.weights.scales) > 1 && b.weights.axis == inner {
		return nil
	}
	layer := s.int8Layer(b.weights.tensor, flipped, b.weights.scales)
	if layer == nil {
		return nil
	}
	layer.ZeroPoint = a.grid.zeroPoint
	shape := append(slices.Clone(a.shape[:a.rank()-1]), len(layer.Scales))
	return a.with(graph.Reshape(graph.Int8Dense(a.grid.source, graph.Scalar(a.grid.scale), layer), shape...))
}
