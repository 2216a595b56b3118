package export

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/runtime"
)

// What int8 may cost. The promise is an RMSE within 2% of the float model's,
// on shifted data too, so the data at hand must leave a wide margin.
const (
	// As shares of the float model's RMSE, in each environment: the change in
	// RMSE, and the RMS difference between the two models' answers. The second
	// bounds what a shift can add to the first.
	maxRMSEChange = 0.005
	maxDifference = 0.04
	// Where no RMSE is known: the RMS difference, as a share of the deviation of
	// the answers.
	maxBlindDifference = 0.04
)

// Comparison holds both files to the trained model in one environment.
type Comparison struct {
	Environment string
	// Rows is how many were compared: those held out, where there are enough.
	Rows int
	// Trained, Float and Int8 are the scores, by the result's metric.
	Trained, Float, Int8 float64
	// FloatDifference and Int8Difference are the RMS differences from the
	// trained model's answers.
	FloatDifference, Int8Difference float64
}

func rms(a, b []float32) float64 {
	sum := 0.0
	for i := range a {
		difference := float64(a[i]) - float64(b[i])
		sum += difference * difference
	}
	return math.Sqrt(sum / float64(len(a)))
}

func column(values []float32, index, width int) []float32 {
	picked := make([]float32, 0, len(values)/width)
	for i := index; i < len(values); i += width {
		picked = append(picked, values[i])
	}
	return picked
}

func (s *sample) labels() []float32 {
	var labels []float32
	for _, row := range s.rows {
		labels = append(labels, s.env.Target(row)...)
	}
	return labels
}

// deviation is how far an output of the trained model varies from row to row.
// It is never so small that rounding alone would exceed it.
func (e *evidence) deviation(output int) float64 {
	width, variance, square := e.trained.Outputs()[output].Size, 0.0, 0.0
	for index := range width {
		var values []float64
		for _, s := range e.trials {
			for _, v := range column(s.trained[output], index, width) {
				values = append(values, float64(v))
			}
		}
		mean, v := stat.PopMeanVariance(values, nil)
		variance, square = variance+v, square+mean*mean
	}
	return math.Sqrt(max(variance, 1e-8*square, 1e-60) / float64(width))
}

// judge returns a candidate's worst error, as a share of what is allowed.
func (e *evidence) judge(ctx context.Context, candidate []byte) (float64, error) {
	model, err := runtime.Load(candidate)
	if err != nil {
		return 0, fmt.Errorf("the int8 model does not load: %w", err)
	}
	deviations := make([]float64, len(model.Outputs()))
	for i := range deviations {
		deviations[i] = e.deviation(i)
	}
	worst := 0.0
	for _, s := range e.trials {
		outputs, err := predict(ctx, model, s.env, s.rows)
		if err != nil {
			return 0, err
		}
		for i, output := range outputs {
			if i == 0 && e.regresses() {
				worst = max(worst, s.costInRMSE(output, len(e.data.Targets)))
			} else {
				worst = max(worst, rms(output, s.trained[i])/(maxBlindDifference*deviations[i]))
			}
		}
	}
	if math.IsNaN(worst) {
		return math.MaxFloat32, nil
	}
	return worst, nil
}

// costInRMSE is judge for a regressor's predictions, each target apart.
func (s *sample) costInRMSE(predictions []float32, targets int) float64 {
	worst, all := 0.0, s.labels()
	for target := range targets {
		labels, trained, got := column(all, target, targets), column(s.trained[0], target, targets), column(predictions, target, targets)
		if rmse := rms(trained, labels); !slices.Equal(got, trained) {
			worst = max(worst, math.Abs(rms(got, labels)/rmse-1)/maxRMSEChange, rms(got, trained)/rmse/maxDifference)
		}
	}
	return worst
}

// accuracy is the share of rows whose first target gets the largest probability.
func (s *sample) accuracy(probabilities []float32) float64 {
	classes, right := len(probabilities)/len(s.rows), 0
	for i, row := range s.rows {
		p := probabilities[i*classes : (i+1)*classes]
		if slices.Index(p, slices.Max(p)) == int(s.env.Target(row)[0]) {
			right++
		}
	}
	return float64(right) / float64(len(s.rows))
}

func (e *evidence) metric() (string, func(*sample, []float32) float64) {
	switch {
	case e.regresses():
		return "RMSE", func(s *sample, predictions []float32) float64 { return rms(predictions, s.labels()) }
	case e.labelled():
		return "accuracy", (*sample).accuracy
	}
	return "", func(*sample, []float32) float64 { return 0 }
}

// compare loads the finished files as a device would, and scores them.
func (e *evidence) compare(ctx context.Context, floatFile, int8File []byte) (string, []Comparison, error) {
	floatModel, err := loadAndTest(floatFile)
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", FloatFile, err)
	}
	int8Model, err := loadAndTest(int8File)
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", Int8File, err)
	}
	samples, err := e.draw(ctx, comparisonFactor*e.trialRows)
	if err != nil {
		return "", nil, err
	}
	metric, score := e.metric()
	var comparisons []Comparison
	for _, s := range samples {
		float, err := predict(ctx, floatModel, s.env, s.rows)
		if err != nil {
			return "", nil, err
		}
		rounded, err := predict(ctx, int8Model, s.env, s.rows)
		if err != nil {
			return "", nil, err
		}
		comparisons = append(comparisons, Comparison{
			Environment: s.env.Name, Rows: len(s.rows),
			Trained: score(&s, s.trained[0]), Float: score(&s, float[0]), Int8: score(&s, rounded[0]),
			FloatDifference: rms(float[0], s.trained[0]), Int8Difference: rms(rounded[0], s.trained[0]),
		})
	}
	return metric, comparisons, nil
}

func loadAndTest(file []byte) (*runtime.Model, error) {
	model, err := runtime.Load(file)
	if err != nil {
		return nil, err
	}
	return model, model.SelfTest()
}
