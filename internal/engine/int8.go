package engine

import (
	"math"

	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/kernel"
)

// int8Dense quantizes n's input and multiplies in integers. Both operands are
// lists of 32-bit terms: a starting sum, groups of four bytes, then a scale.
// Group g holds inputs g, g+groups, g+2·groups and g+3·groups, so that the
// quantizer needs no shuffles.
func (c *compiler) int8Dense(n *graph.Node, f finish) value {
	x, lanes := n.Args[0], c.lanesOf(n.Scope)
	input, scale := c.valueOf(x), c.valueOf(n.Args[1])
	if !input.rowMajor(x.Shape, lanes) {
		input = c.copyOf(input, x.Shape, n.Scope)
	}
	groups, outputs := divideUp(x.Size(), 4), n.Size()
	terms := groups + 2

	bytes := c.newValue(n.Scope, []int{terms}, value{}, lanes)
	quantize := kernel.Call{
		Values: kernel.Quantizing(n.Int8.ZeroPoint, c.set.Int8.ByteOffset), AStride: 4 * groups * lanes,
		Runs: c.table(nil), Length: groups * lanes, Mode: kernel.RepeatB,
	}
	if scale.lane != 0 {
		quantize.Runs, quantize.Length, quantize.Mode = c.table([]dim{{groups, [4]int{lanes, lanes}}}), lanes, kernel.Plain
	}
	c.emit(step{routine: c.set.Quantize, call: quantize}, operand{bytes.buffer, lanes}, input.operand, scale.operand)
	c.loopOver(kernel.Copy, nil, value{operand: operand{bytes.buffer, (terms - 1) * lanes}, lane: bytes.lane}, scale)

	var p product
	o := orientation{integer: true}
	if lanes > 1 {
		stride := roundUp(terms, align)
		p.dims = []dim{{outputs, [4]int{1, stride}}, {terms, [4]int{0, 1, lanes}}, {lanes, [4]int{1, 0, 1}}}
		p.on[inA], p.on[inB] = c.int8Weights(n, groups, stride, 1), bytes.operand
		o.tiles, o.along, o.span = c.set.Int8.Wide, []int{2}, lanes
	} else {
		stride := roundUp(outputs, align)
		p.dims = []dim{{outputs, [4]int{1, 0, 1}}, {terms, [4]int{0, 1, stride}}}
		p.on[inA], p.on[inB] = bytes.operand, c.int8Weights(n, groups, 1, stride)
		o.tiles, o.along, o.span = c.set.Int8.Single, []int{0}, outputs
	}
	if f.addend != nil {
		addend := *f.addend
		if lanes == 1 && addend.strides[0] != 1 {
			addend = c.copyOf(addend, n.Shape, addend.buffer.scope)
		}
		p.on[inC], p.dims[0].strides[inC], p.dims[len(p.dims)-1].strides[inC] = addend.operand, addend.strides[0], addend.lane
	}
	c.allocate(&p, o, n.Scope)
	c.multiply(p, o, f, false)
	return value{p.on[inDst], []int{p.dims[0].strides[inDst]}, bytes.lane}
}

// int8Weights packs a layer with the given strides between outputs and between terms.
func (c *compiler) int8Weights(n *graph.Node, groups, outputStride, termStride int) operand {
	layer, outputs := n.Int8, n.Size()
	packed := c.newBuffer(graph.Fixed, max(int64(outputs)*int64(outputStride), int64(groups+2)*int64(termStride)))
	words, sums := make([]uint32, outputs), make([]int32, outputs)
	for g := range groups {
		clear(words)
		for k, shift := g, 0; k*outputs < len(layer.Weights); k, shift = k+groups, shift+8 {
			for j, w := range layer.Weights[k*outputs:][:outputs] {
				words[j] |= uint32(uint8(w)) << shift
				sums[j] += int32(w)
			}
		}
		for j, word := range words {
			packed.data[j*outputStride+(g+1)*termStride] = math.Float32frombits(word)
		}
	}
	for j, sum := range sums {
		packed.data[j*outputStride] = math.Float32frombits(uint32(-sum * int32(layer.ZeroPoint+c.set.Int8.ByteOffset)))
		packed.data[j*outputStride+(groups+1)*termStride] = layer.Scales[j]
	}
	return operand{buffer: packed}
}
