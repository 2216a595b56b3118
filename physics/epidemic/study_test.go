package epidemic

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/internal/testenv"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func TestStudy(t *testing.T) {
	for study, accuracy := range map[Study]float64{{Step: WrittenStep}: 0.61, {Step: FittedStep, Rounds: 2}: 0.74} {
		step := study.Step
		f, err := study.Run(t.Context())
		check(t, err)
		if signs := stat.Mean(f.Signs, nil); signs < f.Ceiling-0.02 || signs > f.Ceiling || math.Abs(signs-accuracy) > 0.02 {
			t.Errorf("step %v: signs score %.3f under a ceiling of %.3f", step, signs, f.Ceiling)
		}
		beaten := 0.0
		for _, e := range f.Rates {
			beaten += indicator(e.LSTM < 0.97*e.Constant)
		}
		if beaten < 3 {
			t.Errorf("step %v: the LSTM beats a constant on %v rates: %v", step, beaten, f.Rates)
		}
	}
}

// The expected figures are those of scipy.stats.ttest_ind.
func TestStudentTest(t *testing.T) {
	statistic, p := studentTest([]float64{5, 6, 7, 9}, []float64{1, 2, 4, 5})
	if math.Abs(statistic-3) > 1e-9 || math.Abs(p-0.0240082) > 1e-6 {
		t.Errorf("t = %v, p = %v", statistic, p)
	}
}

func TestTheTrainedLSTMMatchesPyTorch(t *testing.T) {
	python := testenv.Python(t, "testdata/lstm.py")
	epidemics := SimulateSIR(0, 5, WrittenStep, false, 1)
	run, err := Study{TrainingSteps: 100}.fitRates(t.Context(), epidemics)
	check(t, err)
	examples := rateExamples(epidemics)
	ours, err := answers(run, examples)
	check(t, err)

	request, err := json.Marshal(struct {
		Model  []byte
		States []float32
	}{run.Model, examples.X})
	check(t, err)
	python.Stdin, python.Stderr = bytes.NewReader(request), t.Output()
	reply, err := python.Output()
	check(t, err)
	var theirs []float64
	if check(t, json.Unmarshal(reply, &theirs)); len(theirs) != len(ours) {
		t.Fatalf("PyTorch gave %d values for %d", len(theirs), len(ours))
	}
	typical, worst := Rates{1e-4, 1e-4, 0.1, 5}.values(), 0.0
	for i, value := range theirs {
		worst = max(worst, math.Abs(value-float64(ours[i]))/typical[i%len(typical)])
	}
	if t.Logf("the largest difference is %.1g of a rate's mean", worst); !(worst < 1e-3) {
		t.Fail()
	}
}
