package network_test

import (
	"fmt"
	"log"

	"github.com/holdfast/holdfast/train/network"
)

// A feature graph in front of a network: the model takes the raw columns
// (flow, inlet, outlet) and works out the heat carried for itself.
func Example() {
	b := network.New(1)
	x := b.Input("readings", 3)
	flow, inlet, outlet := b.Slice(x, 0, 0, 1), b.Slice(x, 0, 1, 2), b.Slice(x, 0, 2, 3)
	heat := b.Mul(flow, b.Sub(outlet, inlet))
	features := b.Concat(0, b.Log(flow), b.Scale(heat, 0.01))

	hidden := b.Relu(b.Dense("hidden", features, 16))
	b.Output("fouling", b.Dense("last", hidden, 1))

	net, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(features.Shape(), hidden.Shape())
	fmt.Println(net.Weights)
	// Output:
	// [2] [16]
	// [hidden.weight hidden.bias last.weight last.bias]
}
