package lower

import (
	"slices"

	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/onnx"
)

// state is what a recurrent layer carries, each of shape [rows, hidden]. A nil
// part is all zeros, and the arithmetic on it is left out.
type state struct{ hidden, cell *graph.Node }

// direction holds the weights of one pass over a sequence.
type direction struct {
	index, hidden int
	recurrence    *graph.Node // [gates*hidden, hidden]
	// The biases have shape [gates*hidden].
	inputBias, recurrenceBias *graph.Node
}

// gates returns count adjacent gates of x, from first on, along its last axis.
func (d direction) gates(x *graph.Node, first, count int) *graph.Node {
	return graph.Slice(x, len(x.Shape)-1, first*d.hidden, count*d.hidden, 1)
}

// cell prepares a direction. It returns the bias to add to the projected
// input, and the step from that sum and one state to the next.
type cell func(d direction) (bias *graph.Node, next func(input *graph.Node, s state) state)

// recur is input + hidden·weightsᵀ.
func recur(input, hidden, weights *graph.Node) *graph.Node {
	if hidden == nil {
		return input
	}
	return graph.Add(dense(hidden, weights), input)
}

func lstm(c *call) []*value {
	c.only("input_forget", 0)
	c.activations("Sigmoid", "Tanh", "Tanh")
	return c.unroll(4, 2, func(d direction) (*graph.Node, func(*graph.Node, state) state) {
		var peepholes *graph.Node
		if c.optional(7) != nil {
			peepholes = row(c.parameter(7, c.args[1].shape[0], 3*d.hidden), d.index)
		}
		// The gates are input, output, forget and candidate.
		return graph.Add(d.inputBias, d.recurrenceBias), func(input *graph.Node, s state) state {
			sums := recur(input, s.hidden, d.recurrence)
			opened := sigmoid(d.gates(sums, 0, 3))
			gate := func(i int, cell *graph.Node) *graph.Node {
				if peepholes == nil || cell == nil {
					return d.gates(opened, i, 1)
				}
				return sigmoid(graph.Add(d.gates(sums, i, 1), graph.Mul(d.gates(peepholes, i, 1), cell)))
			}
			cell := graph.Mul(gate(0, s.cell), tanh(d.gates(sums, 3, 1)))
			if s.cell != nil {
				cell = graph.Add(graph.Mul(gate(2, s.cell), s.cell), cell)
			}
			return state{hidden: graph.Mul(gate(1, cell), tanh(cell)), cell: cell}
		}
	})
}

func gru(c *call) []*value {
	c.activations("Sigmoid", "Tanh")
	resetLast := c.flag("linear_before_reset")
	return c.unroll(3, 1, func(d direction) (*graph.Node, func(*graph.Node, state) state) {
		// The gates are update, reset and candidate.
		if resetLast {
			return d.inputBias, func(input *graph.Node, s state) state {
				sums := recur(d.recurrenceBias, s.hidden, d.recurrence)
				opened := sigmoid(graph.Add(d.gates(input, 0, 2), d.gates(sums, 0, 2)))
				candidate := graph.Add(graph.Mul(d.gates(opened, 1, 1), d.gates(sums, 2, 1)), d.gates(input, 2, 1))
				return blend(d.gates(opened, 0, 1), s.hidden, tanh(candidate))
			}
		}
		gateWeights := graph.Slice(d.recurrence, 0, 0, 2*d.hidden, 1)
		candidateWeights := graph.Slice(d.recurrence, 0, 2*d.hidden, d.hidden, 1)
		return graph.Add(d.inputBias, d.recurrenceBias), func(input *graph.Node, s state) state {
			opened := sigmoid(recur(d.gates(input, 0, 2), s.hidden, gateWeights))
			candidate := d.gates(input, 2, 1)
			if s.hidden != nil {
				candidate = recur(candidate, graph.Mul(d.gates(opened, 1, 1), s.hidden), candidateWeights)
			}
			return blend(d.gates(opened, 0, 1), s.hidden, tanh(candidate))
		}
	})
}

// blend is keep·old + (1-keep)·fresh.
func blend(keep, old, fresh *graph.Node) state {
	if old == nil {
		return state{hidden: graph.Sub(fresh, graph.Mul(keep, fresh))}
	}
	return state{hidden: graph.Add(graph.Mul(keep, graph.Sub(old, fresh)), fresh)}
}

func rnn(c *call) []*value {
	name, activate := "Tanh", tanh
	if a := c.attribute("activations", onnx.KindStrings); a != nil && slices.Contains(a.Strings, "Relu") {
		name, activate = "Relu", graph.Relu
	}
	c.activations(name)
	return c.unroll(1, 1, func(d direction) (*graph.Node, func(*graph.Node, state) state) {
		return graph.Add(d.inputBias, d.recurrenceBias), func(input *graph.Node, s state) state {
			return state{hidden: activate(recur(input, s.hidden, d.recurrence))}
		}
	})
}

// activations refuses any but the given ones, for each direction.
func (c *call) activations(supported ...string) {
	a := c.attribute("activations", onnx.KindStrings)
	if a != nil && !slices.Equal(a.Strings, supported) && !slices.Equal(a.Strings, slices.Repeat(supported, 2)) {
		refuse("attribute \"activations\" is %q, and only %q is supported", a.Strings, supported)
	}
}

// row returns element i along the first axis of x.
func row(x *graph.Node, i int) *graph.Node {
	read := graph.Identity(len(x.Shape))
	read.Start[0], read.Steps = i, read.Steps[1:]
	return graph.View(x, x.Shape[1:], read)
}

// unroll runs a cell over a sequence. It returns every step's hidden state, and
// then the last of each of the given number of states.
func (c *call) unroll(gates, states int, prepare cell) []*value {
	x, batchFirst := c.float(0), c.flag("layout")
	needRank(x, 3, 3)
	needRank(c.arg(2), 3, 3)
	needElements(x.node())
	needElements(c.args[2].node())
	if batchFirst {
		x = transposed(x, 1, 0, 2)
	}
	x.keepRowsApart(0, 2)
	length, rows, channels, hidden := x.shape[0], x.shape[1], x.shape[2], c.args[2].shape[2]
	c.only("hidden_size", hidden)
	if slices.ContainsFunc(c.sequenceLengths(), func(n int) bool { return n != length }) {
		refuse("input \"sequence_lens\" is not supported: give every sequence the full length")
	}
	way, count := c.choice("direction", "forward", "reverse", "bidirectional"), 1
	if way == "bidirectional" {
		count = 2
	}
	c.countPieces(count * length)
	weights, recurrence := c.parameter(1, count, gates*hidden, channels), c.parameter(2, count, gates*hidden, hidden)
	biases := graph.Broadcast(graph.Scalar(0), []int{count, 2 * gates * hidden})
	if c.optional(3) != nil {
		biases = c.parameter(3, biases.Shape...)
	}

	history, last := make([]*graph.Node, length*count), [2][]*graph.Node{}
	for i := range count {
		d := direction{index: i, hidden: hidden, recurrence: row(recurrence, i)}
		d.inputBias, d.recurrenceBias = d.gates(row(biases, i), 0, gates), d.gates(row(biases, i), gates, gates)
		bias, next := prepare(d)
		// One product projects the inputs of all steps.
		inputs := graph.Add(dense(x.node(), row(weights, i)), bias)
		s := state{c.initialState(5, x, d, count), c.initialState(6, x, d, count)}
		for t := range length {
			if way == "reverse" || i == 1 {
				t = length - 1 - t
			}
			s = next(row(inputs, t), s)
			history[t*count+i] = s.hidden
		}
		last[0], last[1] = append(last[0], s.hidden), append(last[1], s.cell)
	}

	results := []*value{computed(c.stack(history, length, count, rows, hidden), onnx.Float, x.batch.at(2))}
	for _, parts := range last[:states] {
		results = append(results, x.with(c.stack(parts, count, rows, hidden)))
	}
	if batchFirst {
		results[0] = transposed(results[0], 2, 0, 1, 3)
		for i := range states {
			results[1+i] = transposed(results[1+i], 1, 0, 2)
		}
	}
	return results
}

func (c *call) sequenceLengths() []int {
	if v := c.optional(4); v != nil && v.constant() {
		return toInts(c.evaluate(v.node()))
	}
	return c.indices(4)
}

// initialState returns one direction's part of argument i, or nil for zeros.
func (c *call) initialState(i int, x *value, d direction, directions int) *graph.Node {
	if c.isZero(c.optional(i)) {
		return nil
	}
	v := c.float(i)
	if needRank(v, 3, 3); c.flag("layout") {
		v = transposed(v, 1, 0, 2)
	}
	if !slices.Equal(v.shape, []int{directions, x.shape[1], d.hidden}) {
		refuse("input %q has shape %v, which does not fit the layer", c.source.Inputs[i], c.args[i].shape)
	}
	v.keepRowsApart(0, 2)
	sameBatch(x.batch, v.batch)
	return c.unstack(row(v.node(), d.index))
}
