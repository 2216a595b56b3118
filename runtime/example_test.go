package runtime_test

import (
	"fmt"
	"log"

	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/train/network"
)

func Example() {
	// A program would call runtime.Open("model.onnx"). This model is 2a + 3b.
	b := network.New(0)
	b.Output("y", b.MatMul(b.Input("x", 2), b.Constant([]float32{2, 3}, 2, 1)))
	built, err := b.Build()
	if err != nil {
		log.Fatal(err)
	}
	model, err := runtime.Load(built.Encode())
	if err != nil {
		log.Fatal(err)
	}

	session := model.NewSession() // one for each goroutine
	rows := []float32{1, 1, 10, 0}
	answers := make([]float32, 2*model.OutputSize())
	if err := session.Run(answers, rows); err != nil {
		log.Fatal(err)
	}
	fmt.Println(answers)
	// Output: [5 20]
}
