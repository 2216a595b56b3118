package train_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/export"
	"github.com/holdfast/holdfast/train"
)

// brief keeps a search short.
var brief = train.Recipe{Steps: 300, Batch: 64}

func TestAutoDropsASpuriousInput(t *testing.T) {
	for _, strengths := range [][]float64{{0.5, 1.5}, {0.5, 1, 1.5}} {
		run := fit(t, simulate(spurious, 4000, strengths...), train.Options{Recipe: brief})
		if got := rmse(t, run, simulate(spurious, 4000, -1), 0); got > 0.6 {
			t.Errorf("trained on %v, %s scores %.3f", strengths, run.Summary.Choice, got)
		}
		var names []string
		for _, result := range run.Summary.Compared() {
			names = append(names, result.Name)
		}
		if slices.Sort(names); !slices.Equal(names, []string{"linear, erm", "mlp, erm", "this model"}) {
			t.Errorf("the summary compares %q", names)
		}
	}
}

// Dropping an input whose slope varies would be perfectly stable, and useless.
func TestAutoKeepsTheOnlySignalThoughItVaries(t *testing.T) {
	gain := func(random *rand.Rand, slope float64) (x, y []float64) {
		a := random.NormFloat64()
		return []float64{a, random.NormFloat64()}, []float64{slope*a + random.NormFloat64()/10}
	}
	run := fit(t, simulate(gain, 1000, 0.5, 1, 1.5), train.Options{Recipe: brief})
	if got := rmse(t, run, simulate(gain, 1000, 1.1), 0); got > 0.35 {
		t.Errorf("%s scores %.3f", run.Summary.Choice, got)
	}
}

func TestAutoLeansOnTheLinearModelWhenSensorsDisagree(t *testing.T) {
	twins := func(random *rand.Rand, _ float64) (x, y []float64) {
		a := random.NormFloat64()
		return []float64{a, a + random.NormFloat64()/50}, []float64{a + math.Abs(a) + random.NormFloat64()/2}
	}
	set := simulate(twins, 2000, 0)
	run := fit(t, set, train.Options{Recipe: brief})
	if got := rmse(t, run, set, 0); got > 0.55 {
		t.Errorf("%s scores %.3f, and the noise is 0.5", run.Summary.Choice, got)
	}
	// Three evenly spaced rows far from the training data lie on a line.
	if far := predict(t, run, []float32{1.5, -2, 2, -1.5, 2.5, -1}); math.Abs(float64(far[0]-2*far[1]+far[2])) > 0.02 {
		t.Errorf("far away the answers are %v", far)
	}
}

func TestAnAutomaticModelRunsInOnnxGo(t *testing.T) {
	tailed := func(random *rand.Rand, level float64) (x, y []float64) {
		a := 1.5 * random.NormFloat64()
		return []float64{math.Exp(a), level}, []float64{math.Abs(a)}
	}
	run := fit(t, simulate(tailed, 200, 0, 1), train.Options{Method: train.ERM, Recipe: train.Recipe{Steps: 100, Batch: 32}})
	if reasons := strings.Join(run.Summary.Reasons, " "); !strings.Contains(reasons, "long tail of x1") || !strings.Contains(reasons, "leans towards") {
		t.Fatalf("the model lacks logarithms or a fallback: %s", reasons)
	}
	result, err := export.Export(t.Context(), export.FromRun(run), export.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if !result.SecondReader.Agrees {
		t.Error(result.SecondReader)
	}
}

func TestAPenaltyIsChosenForANamedMethod(t *testing.T) {
	run := fit(t, simulate(spurious, 4000, 0.5, 1.5), train.Options{Net: train.Linear(), Method: train.IRM})
	if got := rmse(t, run, simulate(spurious, 4000, -1), 0); got > 0.65 || !strings.HasPrefix(run.Summary.Choice, "linear, irm") {
		t.Errorf("%s scores %.3f", run.Summary.Choice, got)
	}
}

func TestAutoTakesAwkwardSets(t *testing.T) {
	many := make([]float64, 40)
	for i := range many {
		many[i] = float64(i) / 40
	}
	classes := simulate(func(random *rand.Rand, class float64) (x, y []float64) {
		return []float64{class + random.NormFloat64()/10}, []float64{class}
	}, 20, 0, 1, 2)
	classes.Classes = []string{"a", "b", "c"}
	constant := simulate(func(*rand.Rand, float64) (x, y []float64) { return []float64{3}, []float64{7} }, 20, 0, 1)
	o := train.Options{Recipe: train.Recipe{Steps: 5}}
	if run := fit(t, simulate(curved, 3, many...), o); len(run.Data.Environments) != 40 || len(run.Summary.Folds) != 5 {
		t.Errorf("40 environments gave the folds %q", run.Summary.Folds)
	}
	if got := predict(t, fit(t, constant, o), []float32{4})[0]; math.Abs(float64(got)-7) > 1e-5 {
		t.Errorf("a constant 7 became %g", got)
	}
	if got := predict(t, fit(t, classes, o), []float32{1}); math.Abs(float64(got[0]+got[1]+got[2])-1) > 1e-5 {
		t.Errorf("the probabilities are %v", got)
	}
	run := fit(t, windows(train.MinRows), o)
	if !slices.ContainsFunc(run.Summary.Candidates, func(r train.Result) bool { return strings.HasPrefix(r.Name, "lstm") }) {
		t.Error("no LSTM was tried on windows")
	}
}

func TestShardsMergeIntoTheUnshardedRun(t *testing.T) {
	set, o := simulate(curved, 100, 0, 1, 2), train.Options{Recipe: train.Recipe{Steps: 10}}
	whole := fit(t, set, o)
	o.Dir = t.TempDir()
	for i := range 3 {
		o.Shard = fmt.Sprintf("%d/3", i+1)
		if _, err := train.Fit(t.Context(), set, o); !errors.Is(err, train.ErrShardDone) {
			t.Fatal(err)
		}
	}
	o.Shard = ""
	if !reflect.DeepEqual(fit(t, set, o), whole) {
		t.Error("the merged run differs")
	}
}
