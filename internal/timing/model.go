package timing

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/holdfast/holdfast/runtime"
)

// MaxBatchValues bounds the input of one timed batch.
const MaxBatchValues = 1 << 26

// Speed is how fast a model runs on one thread of this machine.
type Speed struct {
	Kernels       string  `json:"kernels"`
	Batch         int     `json:"batch"`
	Microseconds  float64 `json:"microseconds"` // for one batch
	RowsPerSecond float64 `json:"rows_per_second"`
	// Difference is the RMS difference between its answers and the first model's.
	Difference float64 `json:"difference,omitempty"`
}

// Models times variants of one model on the same rows: the first one's
// self-test vectors, which are like its readings, or else random numbers.
func Models(batch int, models ...*runtime.Model) ([]Speed, error) {
	first := models[0]
	width := first.InputSize() + first.HistorySize()
	if batch < 1 || batch > MaxBatchValues/max(width, first.OutputSize()) {
		return nil, fmt.Errorf("a batch must have at least one row and at most %d values", MaxBatchValues)
	}
	compared := max(batch, min(64, MaxBatchValues/max(width, first.OutputSize())))
	rows := make([]float32, compared*width)
	m, err := first.Manifest()
	if err != nil {
		return nil, err
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range rows {
		if m != nil && m.SelfTest != nil && len(m.SelfTest.Input) > 0 {
			rows[i] = m.SelfTest.Input[i%len(m.SelfTest.Input)]
		} else {
			rows[i] = random.Float32()
		}
	}

	var runs []func() error
	answers := make([][]float32, len(models))
	for i, model := range models {
		session := model.NewSession()
		answers[i] = make([]float32, compared*first.OutputSize())
		dst := answers[i : i+1]
		if err := session.RunWithHistory(dst, rows); err != nil {
			return nil, err
		}
		runs = append(runs, func() error { return session.RunWithHistory(dst, rows[:batch*width]) })
	}
	seconds, err := Medians(time.Second/2, runs...)
	if err != nil {
		return nil, err
	}
	speeds := make([]Speed, len(models))
	for i, model := range models {
		speeds[i] = Speed{model.Kernels(), batch, seconds[i] * 1e6, float64(batch) / seconds[i], 0}
		if i > 0 {
			speeds[i].Difference = RMSDifference(answers[i], answers[0])
		}
	}
	return speeds, nil
}

// RMSDifference compares two sets of answers.
func RMSDifference(a, b []float32) float64 {
	sum := 0.0
	for i := range a {
		sum += float64(a[i]-b[i]) * float64(a[i]-b[i])
	}
	return math.Sqrt(sum / float64(len(a)))
}
