package quantize

import (
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/internal/lower"
	"github.com/holdfast/holdfast/internal/onnx"
)

// rewriter writes a copy of a model with each layer at its precision.
type rewriter struct {
	*onnx.Model
	scope *lower.Scope
	names int
}

func rewrite(m *onnx.Model, scope *lower.Scope, layers []*Layer) *onnx.Model {
	r := &rewriter{Model: m.Clone(), scope: scope}
	if len(layers) > 0 {
		// Whatever lowers from an older opset means the same in this one, which has Round.
		const storesConstants = 4
		r.Opset, r.IRVersion = max(r.Opset, lower.MinOpset), max(r.IRVersion, storesConstants)
	}
	nodes := r.Graph.Nodes
	r.Graph.Nodes = nil
	integer := map[int]integerWeights{}
	for _, l := range layers {
		switch l.Precision {
		case Int8Weights:
			restored := r.dequantized(l)
			for _, u := range l.uses {
				nodes[u.node].Inputs = slices.Clone(nodes[u.node].Inputs)
				nodes[u.node].Inputs[u.input] = restored
			}
		case Int8:
			weights := r.integerWeights(l)
			for _, u := range l.uses {
				integer[u.node] = weights
			}
		}
	}
	for i, n := range nodes {
		if weights, ok := integer[i]; ok {
			r.integerDense(&n, weights)
		} else {
			r.Graph.Nodes = append(r.Graph.Nodes, n)
		}
	}
	r.Graph.Prune()
	return r.Model
}

func (r *rewriter) newName(kind string) string {
	for {
		r.names++
		if name := fmt.Sprintf("int8/%s_%d", kind, r.names); !r.scope.Has(name) {
			return name
		}
	}
}

func (r *rewriter) store(t onnx.Tensor) string {
	t.Name = r.newName(t.Name)
	r.Graph.Initializers = append(r.Graph.Initializers, t)
	return t.Name
}

func (r *rewriter) scalar(value float32) string {
	return r.store(onnx.FloatTensor("number", nil, []float32{value}))
}

func (r *rewriter) node(op string, inputs []string, attributes ...onnx.Attribute) string {
	name := r.newName(op)
	r.Graph.Nodes = append(r.Graph.Nodes, onnx.Node{Op: op, Name: name, Inputs: inputs, Outputs: []string{name}, Attributes: attributes})
	return name
}

func (r *rewriter) apply(op string, inputs ...string) string { return r.node(op, inputs) }

func (r *rewriter) cast(x string, to onnx.Type) string {
	return r.node("Cast", []string{x}, onnx.IntAttribute("to", int(to)))
}

// dequantized stores a layer in int8, and returns its float32 form.
func (r *rewriter) dequantized(l *Layer) string {
	levels := r.store(onnx.IntTensor(l.Name, onnx.Int8, l.shape, l.levels))
	if r.Opset >= 13 {
		scales := r.store(onnx.FloatTensor("scales", []int{len(l.scales)}, l.scales))
		return r.node("DequantizeLinear", []string{levels, scales}, onnx.IntAttribute("axis", l.axis))
	}
	// Before that, DequantizeLinear takes only one scale.
	shape := slices.Repeat([]int{1}, len(l.shape))
	shape[l.axis] = len(l.scales)
	return r.apply("Mul", r.cast(levels, onnx.Float), r.store(onnx.FloatTensor("scales", shape, l.scales)))
}

// integerWeights names a stored [inputs, outputs] matrix and its scales.
type integerWeights struct{ levels, scales string }

func (r *rewriter) integerWeights(l *Layer) integerWeights {
	inputs, outputs, levels := l.shape[1-l.axis], l.shape[l.axis], l.levels
	if l.axis == 0 {
		levels = make([]int8, len(levels))
		for i, level := range l.levels {
			levels[i%inputs*outputs+i/inputs] = level
		}
	}
	return integerWeights{
		levels: r.store(onnx.IntTensor(l.Name, onnx.Int8, []int{inputs, outputs}, levels)),
		scales: r.store(onnx.FloatTensor("scales", []int{outputs}, l.scales)),
	}
}

// integerDense replaces a MatMul or a Gemm. Each row is scaled by its own
// largest value, so nothing clips, however far the data shifts, and no row
// changes another's answer. Package lower recognises this very pattern.
func (r *rewriter) integerDense(n *onnx.Node, weights integerWeights) {
	x := n.Inputs[0]
	var scale, sums string
	if r.scope.NonNegative(x) {
		// With no negative values, all 256 levels can go to the positive ones.
		scale = r.rowScale(x, 255)
		levels := r.cast(r.apply("Sub", r.apply("Round", r.apply("Div", x, scale)), r.scalar(128)), onnx.Int8)
		sums = r.apply("MatMulInteger", levels, weights.levels, r.store(onnx.IntTensor("zero", onnx.Int8, nil, []int{-128})))
	} else {
		scale = r.rowScale(r.apply("Abs", x), 127)
		sums = r.apply("MatMulInteger", r.cast(r.apply("Round", r.apply("Div", x, scale)), onnx.Int8), weights.levels)
	}
	// The scales are applied one after the other. Given their product, ONNX
	// Runtime 1.24 fuses the pattern into an operator that gives other answers.
	y := r.apply("Mul", r.apply("Mul", r.cast(sums, onnx.Float), weights.scales), scale)
	if len(n.Inputs) > 2 && n.Inputs[2] != "" {
		r.apply("Add", y, n.Inputs[2])
	}
	r.Graph.Nodes[len(r.Graph.Nodes)-1].Outputs = n.Outputs
}

// rowScale is the spacing of levels that reach each row's largest magnitude.
func (r *rewriter) rowScale(magnitudes string, levels float32) string {
	// The tiny term spares a row of zeros from being divided by zero.
	return r.apply("Add", r.apply("Mul", r.largest(magnitudes), r.scalar(1/levels)), r.scalar(1e-30))
}

// largest is the maximum along the last axis.
func (r *rewriter) largest(x string) string {
	if r.Opset < 18 {
		return r.node("ReduceMax", []string{x}, onnx.IntsAttribute("axes", -1))
	}
	return r.apply("ReduceMax", x, r.store(onnx.IntTensor("axes", onnx.Int64, []int{1}, []int{-1})))
}
