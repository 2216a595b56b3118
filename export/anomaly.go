package export

import (
	"errors"
	"math"

	"github.com/holdfast/holdfast/internal/onnx"
	"github.com/holdfast/holdfast/runtime/schema"
)

// withThreshold returns an anomaly model's source with the threshold that keeps a budget.
func (s Source) withThreshold(falseAlarmEvery int) (*Source, error) {
	model, err := onnx.Decode(s.Model)
	if err != nil {
		return nil, err
	}
	threshold := model.Graph.Initializer(schema.ThresholdValue)
	if threshold == nil || threshold.Len() != 1 {
		return nil, errors.New("the anomaly model has no threshold: train it again")
	}
	*threshold = onnx.FloatTensor(threshold.Name, threshold.Dims, []float32{float32(math.Log10(float64(falseAlarmEvery)))})
	s.Model = onnx.Encode(model)
	return &s, nil
}
