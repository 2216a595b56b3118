package runtime_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/holdfast/holdfast/export/quantize"
	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/runtime"
)

func BenchmarkRun(b *testing.B) {
	for _, name := range []string{"tiny", "mlp", "lenet", "lstm"} {
		float, err := os.ReadFile(testenv.Data(b, "onnx", name+".onnx"))
		if err != nil {
			b.Fatal(err)
		}
		quantized, err := quantize.Model(float, nil)
		if err != nil {
			b.Fatal(err)
		}
		for i, file := range [][]byte{float, quantized.Model} {
			model, err := runtime.Load(file)
			if err != nil {
				b.Fatal(err)
			}
			for _, rows := range []int{1, 256} {
				b.Run(fmt.Sprintf("%s/%s/%d", name, []string{"float", "int8"}[i], rows), func(b *testing.B) {
					session, dst, src := model.NewSession(), make([]float32, rows*model.OutputSize()), make([]float32, rows*model.InputSize())
					for i := range src {
						src[i] = rand.Float32()
					}
					for err := session.Run(dst, src); b.Loop(); err = session.Run(dst, src) {
						if err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		}
	}
}
