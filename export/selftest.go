package export

import (
	"slices"

	"github.com/holdfast/holdfast/internal/onnx"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/schema"
)

// probeInputs returns a few rows from across the environments: fewer when rows
// are large, since the manifest holds them as text.
func (e *evidence) probeInputs() []float32 {
	var rows [][]float32
	for _, s := range e.trials {
		for _, row := range s.rows {
			rows = append(rows, s.env.Input(row))
		}
	}
	return slices.Concat(spaced(rows, max(1, min(8, 2048/e.trained.InputSize())))...)
}

// selfTest records what a file answers for a few rows.
func (e *evidence) selfTest(file []byte, m *onnx.Model) (*schema.SelfTest, error) {
	model, err := runtime.Load(file)
	if err != nil {
		return nil, err
	}
	test := &schema.SelfTest{Input: e.probeInputs()}
	test.Output = make([]float32, len(test.Input)/model.InputSize()*model.OutputSize())
	if err := model.NewSession().Run(test.Output, test.Input); err != nil {
		return nil, err
	}
	share := 0.002
	// Where activations are rounded, a last bit can tip one to the next level.
	if slices.ContainsFunc(m.Graph.Nodes, func(n onnx.Node) bool { return n.Op == "Round" || n.Op == "QuantizeLinear" }) {
		share = 0.1
	}
	test.Tolerance = e.tolerance(test.Output, share)
	return test, nil
}

// tolerance allows a share of the answers' deviation, and float32's own error.
func (e *evidence) tolerance(answers []float32, share float64) float32 {
	return float32(share*e.deviation(0)) + 1e-5*max(slices.Max(answers), -slices.Min(answers))
}
