package network_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/lower"
	"github.com/holdfast/holdfast/train/network"
)

type (
	builder = network.Builder
	value   = network.Value
)

// build makes a network of one step, on rows of shape [2, 3].
func build(seed uint64, step func(b *builder, x value) value) (*network.Network, error) {
	b := network.New(seed)
	b.Output("y", step(b, b.Input("x", 2, 3)))
	return b.Build()
}

func TestStepsWorkOnOneRow(t *testing.T) {
	for name, test := range map[string]struct {
		step func(b *builder, x value) value
		want []float32
	}{
		"sum of all":    {func(b *builder, x value) value { return b.Sum(x) }, []float32{21}},
		"mean":          {func(b *builder, x value) value { return b.Mean(x, 0) }, []float32{2.5, 3.5, 4.5}},
		"largest":       {func(b *builder, x value) value { return b.Largest(x, -1) }, []float32{3, 6}},
		"transpose":     {func(b *builder, x value) value { return b.Transpose(x, 1, 0) }, []float32{1, 4, 2, 5, 3, 6}},
		"gather":        {func(b *builder, x value) value { return b.Gather(x, 1, 2, 0) }, []float32{3, 1, 6, 4}},
		"reversed":      {func(b *builder, x value) value { return b.SliceEvery(x, 1, -1, -9, -2) }, []float32{3, 1, 6, 4}},
		"pad":           {func(b *builder, x value) value { return b.Pad(x, 1, 1, 1) }, []float32{0, 1, 2, 3, 0, 0, 4, 5, 6, 0}},
		"greater":       {func(b *builder, x value) value { return b.Greater(x, b.Scalar(4)) }, []float32{0, 0, 0, 0, 1, 1}},
		"pool":          {func(b *builder, x value) value { return b.MaxPool(x, network.Window{Size: 2, Stride: 1}) }, []float32{2, 3, 5, 6}},
		"matrix first":  {func(b *builder, x value) value { return b.MatMul(b.Constant([]float32{-1, 1}, 1, 2), x) }, []float32{3, 3, 3}},
		"wider operand": {func(b *builder, x value) value { return b.Mul(b.Flatten(b.Sum(x)), b.Constant([]float32{1, 2}, 2, 1)) }, []float32{21, 42}},
	} {
		net, err := build(1, test.step)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		g, err := lower.File(net.Encode())
		if err != nil {
			t.Fatal(err)
		}
		if got := graph.Eval(1, map[*graph.Node][]float32{g.Input: {1, 2, 3, 4, 5, 6}}, g.Outputs...)[0]; !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestTheFirstErrorIsKept(t *testing.T) {
	for want, step := range map[string]func(b *builder, x value) value{
		"do not broadcast":         func(b *builder, x value) value { return b.Add(x, b.Constant([]float32{1, 2})) },
		"axis 2 is outside":        func(b *builder, x value) value { return b.Sum(x, 2) },
		"cannot become [4]":        func(b *builder, x value) value { return b.Reshape(x, 4) },
		"must be at least 1":       func(b *builder, x value) value { return b.Dense("d", x, 0) },
		"limit of 256 MiB":         func(b *builder, x value) value { return b.Dense("d", x, 1<<30) },
		"is empty":                 func(b *builder, x value) value { return b.Slice(x, 0, 5, 6) },
		"kernel_shape":             func(b *builder, x value) value { return b.Conv("c", x, 1, network.Window{Size: 9}) },
		"cannot take a value":      func(b *builder, x value) value { return b.LSTM("l", b.Flatten(x), 4) },
		"do not fill a constant":   func(b *builder, _ value) value { return b.Constant([]float32{1}, 2) },
		"must all depend on the i": func(b *builder, x value) value { return b.Concat(0, x, b.Constant(make([]float32, 3), 1, 3)) },
	} {
		_, err := build(1, func(b *builder, x value) value {
			broken := step(b, x)
			return b.Concat(0, b.Dense("next", b.Flatten(b.Pad(broken, 0, 1, 1)), 2), b.LSTM("last", b.Scale(broken, 2), 2))
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheSeedDecidesTheWeights(t *testing.T) {
	seeded := func(seed uint64) *network.Network {
		net, err := build(seed, func(b *builder, x value) value { return b.Dense("same", b.Dense("same", b.LSTM("l", x, 4), 3), 1) })
		if err != nil {
			t.Fatal(err)
		}
		return net
	}
	one, two := seeded(1), seeded(2)
	if !bytes.Equal(one.Encode(), seeded(1).Encode()) || bytes.Equal(one.Encode(), two.Encode()) {
		t.Error("the weights do not follow the seed")
	}
	if !bytes.Equal(one.WithValues(two.Values()).Encode(), two.Encode()) || !bytes.Equal(one.Encode(), seeded(1).Encode()) {
		t.Error("WithValues must give a copy with the other weights")
	}
	g, err := lower.File(one.Encode(), one.Weights...)
	if err != nil {
		t.Fatal(err)
	}
	if slices.Contains(graph.Gradients(g.Outputs, []*graph.Node{graph.Scalar(1)}, g.Weights), nil) || len(g.Weights) != 7 {
		t.Errorf("not every one of %v has a gradient", one.Weights)
	}
}
