package train_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
	"github.com/holdfast/holdfast/train/network"
)

// draw makes one example of the environment with the given setting.
type draw func(random *rand.Rand, setting float64) (x, y []float64)

// simulate draws a table with an environment for each setting.
func simulate(example draw, rows int, settings ...float64) *dataset.Set {
	set := &dataset.Set{}
	for _, setting := range settings {
		random := rand.New(rand.NewPCG(1, math.Float64bits(setting)))
		e := dataset.Environment{Name: fmt.Sprint(setting), Rows: rows}
		for range rows {
			x, y := example(random, setting)
			for _, value := range x {
				e.X = append(e.X, float32(value))
			}
			for _, value := range y {
				e.Y = append(e.Y, float32(value))
			}
		}
		set.Environments = append(set.Environments, e)
	}
	for j := range len(set.Environments[0].X) / rows {
		set.Features = append(set.Features, dataset.Feature{Name: fmt.Sprint("x", j+1)})
	}
	for j := range len(set.Environments[0].Y) / rows {
		set.Targets = append(set.Targets, fmt.Sprint("y", j+1))
	}
	return set
}

// spurious has a cause x1, and an effect x2 whose strength is the setting.
func spurious(random *rand.Rand, strength float64) (x, y []float64) {
	cause := random.NormFloat64()
	target := cause + 0.5*random.NormFloat64()
	return []float64{cause, strength*target + 0.3*random.NormFloat64()}, []float64{target}
}

// curved has no noise, and inputs and targets in very different units.
func curved(random *rand.Rand, shift float64) (x, y []float64) {
	a, b := random.NormFloat64()+shift, random.NormFloat64()
	return []float64{1000 + 50*a, b / 1000}, []float64{500 + 100*(math.Abs(b)+a/2), (a - b) / 100}
}

func fit(t *testing.T, set *dataset.Set, o train.Options) *train.Run {
	t.Helper()
	run, err := train.Fit(t.Context(), set, o)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

// predict returns the model's first output for each row of inputs.
func predict(t *testing.T, run *train.Run, inputs []float32) []float32 {
	t.Helper()
	model, err := run.Load()
	if err != nil {
		t.Fatal(err)
	}
	outputs := make([]float32, len(inputs)/model.InputSize()*model.OutputSize())
	if err := model.NewSession().Run(outputs, inputs); err != nil {
		t.Fatal(err)
	}
	return outputs
}

// rmse is the error of target j in the first environment of a set.
func rmse(t *testing.T, run *train.Run, set *dataset.Set, j int) float64 {
	t.Helper()
	e, sum := &set.Environments[0], 0.0
	predictions := predict(t, run, e.X)
	for i := range e.Rows {
		sum += math.Pow(float64(predictions[i*len(set.Targets)+j]-e.Target(i)[j]), 2)
	}
	return math.Sqrt(sum / float64(e.Rows))
}

var smallMLP = train.Options{Net: train.MLP(16), Method: train.ERM, Recipe: train.Recipe{Steps: 200}}

func TestEachMethodFitsSeveralTargetsInTheirUnits(t *testing.T) {
	set, test := simulate(curved, 500, -0.3, 0.3), simulate(curved, 500, 0)
	for _, method := range []train.Method{train.ERM, train.IRM, train.REx, train.IGA, train.GroupDRO} {
		run := fit(t, set, train.Options{Net: train.MLP(16), Method: method, Penalty: 0.1, Recipe: train.Recipe{Steps: 600}})
		if large, small := rmse(t, run, test, 0), rmse(t, run, test, 1); large > 8 || small > 0.0015 {
			t.Errorf("%s has errors %g and %g, where the deviations are 78 and 0.014", method, large, small)
		}
		if len(run.Summary.Fits) != 1 || run.Summary.Candidates != nil {
			t.Errorf("%s fitted more than the one model named", method)
		}
	}
}

func TestIRMDropsTheSpuriousInputThatERMUses(t *testing.T) {
	set, test := simulate(spurious, 4000, 0.5, 1.5), simulate(spurious, 4000, -1)
	erm := rmse(t, fit(t, set, train.Options{Net: train.Linear(), Method: train.ERM}), test, 0)
	irm := rmse(t, fit(t, set, train.Options{Net: train.Linear(), Method: train.IRM, Penalty: 100}), test, 0)
	if erm < 1 || irm > 0.6 {
		t.Errorf("ERM scores %.3f, and IRM %.3f", erm, irm)
	}
}

func TestThePenaltyMeansTheSameInAnyUnits(t *testing.T) {
	set, scaled := simulate(spurious, 500, 0.5, 1.5), simulate(spurious, 500, 0.5, 1.5)
	for _, e := range scaled.Environments {
		for i := range e.Y {
			e.Y[i] *= 1000
		}
	}
	o := train.Options{Net: train.Linear(), Method: train.IRM, Penalty: 3}
	row := []float32{1, -1}
	if plain, large := predict(t, fit(t, set, o), row)[0], predict(t, fit(t, scaled, o), row)[0]; math.Abs(float64(plain-large/1000)) > 1e-3 {
		t.Errorf("the answers are %g and %g", plain, large)
	}
}

func TestTheSeedAloneDecidesTheModel(t *testing.T) {
	set, o := simulate(curved, 300, -0.3, 0.3), smallMLP
	o.Workers = 1
	one := fit(t, set, o)
	o.Workers = 3
	if !bytes.Equal(one.Model, fit(t, set, o).Model) {
		t.Error("the number of workers changed the model")
	}
	o.Seed = 1
	if bytes.Equal(one.Model, fit(t, set, o).Model) {
		t.Error("the seed did not change the model")
	}
}

func TestAnEnsembleAveragesItsSeeds(t *testing.T) {
	set, o, row := simulate(curved, 300, -0.3, 0.3), smallMLP, []float32{1020, 0.001}
	mean := float32(0)
	for o.Seed = range 3 {
		mean += predict(t, fit(t, set, o), row)[0] / 3
	}
	o.Seed, o.Seeds = 0, 3
	if got := predict(t, fit(t, set, o), row)[0]; math.Abs(float64(got-mean)) > 1e-3 {
		t.Errorf("the ensemble says %g and its members %g", got, mean)
	}
}

func TestValidationRowsAreNeverFitted(t *testing.T) {
	set, o := simulate(spurious, 200, 1), train.Options{Net: train.Linear(), Method: train.ERM, Validation: train.LastFifth, Recipe: train.Recipe{Noise: 0.01}}
	before := fit(t, set, o)
	for i, held := range before.HeldOut[0] {
		if held != (i >= 160) {
			t.Fatalf("row %d is marked %t", i, held)
		} else if held {
			set.Environments[0].Y[i], set.Environments[0].X[2*i] = 50, -50
		}
	}
	if rows := []float32{0, 0, 1, 0, 0, 1}; !slices.Equal(predict(t, before, rows), predict(t, fit(t, set, o), rows)) {
		t.Error("validation rows changed a linear fit")
	}
}

func TestBlocksCoverEveryHourOfTenDays(t *testing.T) {
	var held [24]int
	for row := range 240 {
		if train.Blocks(0, row, 240) {
			held[row%24]++
		}
	}
	if slices.Min(held[:]) != 2 || slices.Max(held[:]) != 2 {
		t.Errorf("the hours are held out %v times", held)
	}
}

func TestAnInputThatNeverVariedHasNoEffect(t *testing.T) {
	set := simulate(func(random *rand.Rand, _ float64) (x, y []float64) {
		a := random.NormFloat64()
		return []float64{a, 0.1}, []float64{a}
	}, 200, 0)
	if got := predict(t, fit(t, set, smallMLP), []float32{1, 0.1, 1, 900}); got[0] != got[1] {
		t.Errorf("the answers are %v", got)
	}
}

func TestARareEventInALargeSetCounts(t *testing.T) {
	set := simulate(func(*rand.Rand, float64) (x, y []float64) { return []float64{0}, []float64{0} }, 200_000, 0)
	set.Environments[0].X[1234], set.Environments[0].Y[1234] = 1, 1
	if got := predict(t, fit(t, set, train.Options{Net: train.Linear(), Method: train.ERM}), []float32{0, 1}); got[1] <= got[0] {
		t.Errorf("the answers are %v", got)
	}
}

func TestClassProbabilitiesAreCalibrated(t *testing.T) {
	chance := func(x float64) float64 { return 1 / (1 + math.Exp(-2*x)) }
	set := simulate(func(random *rand.Rand, _ float64) (x, y []float64) {
		x, y = []float64{random.NormFloat64()}, []float64{0, 1}
		if random.Float64() < chance(x[0]) {
			y = []float64{1, 0}
		}
		return x, y
	}, 5000, 0, 1)
	set.Classes = []string{"no", "yes"}
	// So much noise flattens the scores, and calibration must restore them.
	model, err := fit(t, set, train.Options{Net: train.Linear(), Method: train.ERM, Recipe: train.Recipe{Noise: 0.4}}).Load()
	if err != nil {
		t.Fatal(err)
	}
	outputs := [][]float32{{0, 0}, {0, 0}}
	if err := model.NewSession().RunAll(outputs, []float32{0.8}); err != nil {
		t.Fatal(err)
	}
	if want := chance(0.8); math.Abs(float64(outputs[0][1])-want) > 0.025 || math.Abs(float64(outputs[1][0])-want) > 0.025 {
		t.Errorf("the probabilities are %v, and the truth %.3f", outputs, want)
	}
}

func TestLeNetTakesAnyGrid(t *testing.T) {
	for _, grid := range [][]int{{1, 5}, {3, 3}, {9, 40}, {2, 8, 8}, {8, 8, 3}, {64}} {
		set := simulate(func(random *rand.Rand, _ float64) (x, y []float64) {
			level := random.NormFloat64()
			for range (&dataset.Schema{Grid: grid}).ReadingSize() {
				x = append(x, level+random.NormFloat64()/10)
			}
			return x, []float64{level}
		}, 100, 0)
		set.Features, set.Grid = nil, grid
		run := fit(t, set, train.Options{Net: train.LeNet(), Method: train.ERM, Recipe: train.Recipe{Steps: 80, Batch: 16}})
		if got := rmse(t, run, set, 0); got > 0.3 {
			t.Errorf("on %v the error is %g", grid, got)
		}
	}
}

// windows is a series whose target is its reading of two rows earlier.
func windows(rows int) *dataset.Set {
	set := simulate(func(random *rand.Rand, _ float64) (x, y []float64) {
		return []float64{random.NormFloat64()}, []float64{0}
	}, rows+3, 0)
	e := &set.Environments[0]
	set.Window, e.Width, e.Rows, e.Y = 4, 4, rows, e.X[1:rows+1]
	for i := range rows {
		e.Starts = append(e.Starts, i)
	}
	return set
}

func TestLSTMRemembers(t *testing.T) {
	run := fit(t, windows(600), train.Options{Net: train.LSTM(8), Method: train.ERM, Recipe: train.Recipe{Steps: 600}})
	if got := predict(t, run, []float32{-1, 0.7, 0.2, -0.5})[0]; math.Abs(float64(got)-0.7) > 0.15 {
		t.Errorf("the answer is %g", got)
	}
}

func TestHooksBecomePartOfTheModel(t *testing.T) {
	set := simulate(func(random *rand.Rand, _ float64) (x, y []float64) {
		a, b := 1+random.Float64(), 1+random.Float64()
		return []float64{a, b}, []float64{3 * a / b}
	}, 300, 0)
	run := fit(t, set, train.Options{
		Net: train.Linear(), Method: train.ERM, Task: "ratio", Version: 7,
		Features: func(b *network.Builder, x network.Value) network.Value {
			return b.Div(b.Slice(x, 0, 0, 1), b.Slice(x, 0, 1, 2))
		},
		Outputs: func(b *network.Builder, _, features network.Value) { b.Output("ratio", features) },
		Adjust:  func(b *network.Builder, y network.Value) network.Value { return b.Shift(y, 10) },
		Augment: func(_, y []float32, _ *rand.Rand) { y[0]++ },
	})
	model, err := run.Load()
	if err != nil {
		t.Fatal(err)
	}
	outputs := [][]float32{{0}, {0}}
	if err := model.NewSession().RunAll(outputs, []float32{100, 10}); err != nil {
		t.Fatal(err)
	}
	if math.Abs(float64(outputs[0][0])-41) > 0.05 || outputs[1][0] != 10 || run.Task != "ratio" || run.Version != 7 {
		t.Errorf("the outputs are %v, for task %q version %d", outputs, run.Task, run.Version)
	}
}

func TestACustomNetWithItsOwnLoss(t *testing.T) {
	set := simulate(func(random *rand.Rand, _ float64) (x, y []float64) {
		a := 1 + 9*random.Float64()
		return []float64{a}, []float64{5 * a * a}
	}, 300, 0)
	// Only the extra loss can tell the two halves of the exponent apart.
	var pinned float32 = 0.5
	power := train.Net{Name: "power", Raw: true, LogTargets: true, Recipe: train.Recipe{Steps: 2500, Rate: 0.1},
		Build: func(b *network.Builder, prefix string, x network.Value, size int) train.Body {
			half := b.Mul(b.Log(x), b.Weight(prefix+"half", network.Fill(0), 1, 1))
			miss := b.Sub(half, b.Scale(b.Log(x), pinned))
			return train.Body{Output: b.Add(half, b.Dense(prefix+"rest", b.Log(x), size)), Loss: b.Mul(miss, miss)}
		}}
	run := fit(t, set, train.Options{Net: power, Method: train.ERM, Seeds: 2})
	if got := predict(t, run, []float32{100})[0]; math.Abs(float64(got)/50_000-1) > 0.02 {
		t.Errorf("5 × 100² came to %g", got)
	}
	if pinned = 1.5; bytes.Equal(run.Model, fit(t, set, train.Options{Net: power, Method: train.ERM, Seeds: 2}).Model) {
		t.Error("the extra loss had no effect")
	}
}

func TestThePapersProtocol(t *testing.T) {
	set := simulate(spurious, 100, 0.5, 1.5)
	run := fit(t, set, train.Options{Net: train.Linear(), Method: train.REx, Penalty: 10, Paper: true, Recipe: train.Recipe{Steps: 100, Warmup: 0.5}})
	// From zero, Adam at 0.001 moves a weight by at most that in each step.
	if got := predict(t, run, []float32{1, 0, 0, 0}); got[0]-got[1] < 0.05 || got[0]-got[1] > 0.101 {
		t.Errorf("the weight of x1 is %g", got[0]-got[1])
	}
	if kept := run.Summary.Fits[0].Kept; kept < 50 || slices.Index(run.HeldOut[0], true) != 80 {
		t.Errorf("step %d was kept, and the held-out rows are %v", kept, run.HeldOut[0])
	}
}

func TestDivergenceIsAnError(t *testing.T) {
	o := smallMLP
	o.Rate, o.Dir = 1e30, t.TempDir()
	if _, err := train.Fit(t.Context(), simulate(curved, 100, 0), o); !errors.Is(err, train.ErrDiverged) {
		t.Errorf("the error is %v", err)
	}
	if _, err := train.Open(o.Dir); err == nil {
		t.Error("a diverged run was saved")
	}
}

func TestRefusals(t *testing.T) {
	two := simulate(spurious, 50, 1, 2)
	for want, c := range map[string]struct {
		set *dataset.Set
		train.Options
	}{
		"at least 10 rows":    {simulate(spurious, 9, 1), train.Options{}},
		"the data has one":    {simulate(spurious, 50, 1), train.Options{Method: train.IRM}},
		"large enough":        {simulate(spurious, 2, 1, 2, 3, 4, 5), train.Options{}},
		"lenet reads grids":   {two, train.Options{Net: train.LeNet()}},
		"add --window":        {two, train.Options{Net: train.LSTM(4)}},
		"no method":           {two, train.Options{Method: "sgd"}},
		"belongs to one":      {two, train.Options{Penalty: 1}},
		"must be finite":      {two, train.Options{Method: train.REx, Penalty: math.NaN()}},
		"two halves":          {two, train.Options{Method: train.IRM, Recipe: train.Recipe{Batch: 8}}},
		"is 7 in every row":   {simulate(func(random *rand.Rand, _ float64) (x, y []float64) { return []float64{random.Float64()}, []float64{7} }, 20, 0), train.Options{}},
		"have no penalty":     {two, train.Options{Net: train.Trees(), Method: train.REx}},
		"needs an output":     {two, train.Options{Shard: "1/2"}},
		"limit of 256 MiB":    {two, train.Options{Net: train.MLP(100_000, 100_000)}},
		"from 1 to 100 seeds": {two, train.Options{Seeds: 101}},
	} {
		if _, err := train.Fit(t.Context(), c.set, c.Options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("expected %q, got %v", want, err)
		}
	}
	for _, name := range []string{"mlp:", "mlp:0", "mlp:a", "lenet:3", "lstm:1,2", "forest"} {
		if _, err := train.ParseNet(name); err == nil {
			t.Errorf("the network %q was accepted", name)
		}
	}
}
