package train_test

import (
	"fmt"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
)

func skipUnlessAsked(t *testing.T) {
	t.Helper()
	if os.Getenv("HOLDFAST_ACCEPT") == "" {
		t.Skip("this takes minutes: run make train-check")
	}
}

// public loads the files of the public data that the names make of a pattern.
func public(t *testing.T, o dataset.Options, pattern string, names ...string) *dataset.Set {
	t.Helper()
	skipUnlessAsked(t)
	var paths []string
	for _, name := range names {
		paths = append(paths, testenv.Data(t, fmt.Sprintf(pattern, name)))
	}
	set, err := dataset.Load(paths, o)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// worstAfter fits the first environments of a set, and returns the worst error
// among the rest: the RMSE, or the share of wrong classes.
func worstAfter(t *testing.T, name string, set *dataset.Set, first int, o train.Options) float64 {
	t.Helper()
	started := time.Now()
	run := fit(t, &dataset.Set{Schema: set.Schema, Environments: set.Environments[:first]}, o)
	took := time.Since(started)
	var errors []float64
	for i, e := range set.Environments[first:] {
		if set.Classes == nil {
			errors = append(errors, rmse(t, run, &dataset.Set{Schema: set.Schema, Environments: set.Environments[first+i:]}, 0))
			continue
		}
		wrong, probabilities := 0.0, answers(t, run, &e)
		for row, label := range e.Y {
			if probabilities[2*row+int(label)] < 0.5 {
				wrong++
			}
		}
		errors = append(errors, wrong/float64(e.Rows))
	}
	t.Logf("%s: %.4g in %.1f s, by %s", name, errors, took.Seconds(), run.Summary.Choice)
	return slices.Max(errors)
}

// answers gives the model each example with any history that it reads.
func answers(t *testing.T, run *train.Run, e *dataset.Environment) []float32 {
	t.Helper()
	model, err := run.Load()
	if err != nil {
		t.Fatal(err)
	}
	var inputs []float32
	for row := range e.Rows {
		inputs = e.AppendInput(inputs, row)[:len(inputs)+model.InputSize()+model.HistorySize()]
	}
	outputs := make([]float32, e.Rows*model.OutputSize())
	if err := model.NewSession().RunWithHistory([][]float32{outputs}, inputs); err != nil {
		t.Fatal(err)
	}
	return outputs
}

func TestAcceptAutoOnRegression(t *testing.T) {
	turbine := func(target, other string) float64 {
		set := public(t, dataset.Options{Targets: []string{target}, Ignore: []string{other}},
			"sensors/gas_turbine/gt_%s.csv", "2011", "2012", "2013", "2014", "2015")
		return worstAfter(t, target, set, 3, train.Options{})
	}
	// The divisors are the best of scikit-learn's ridge, MLP and boosting.
	turbines := turbine("NOX", "CO") / 11.77 * turbine("CO", "NOX") / 1.56

	// Each chord is an environment. It is first only that, and then an input too.
	const airfoil, chord = "sensors/airfoil/airfoil_%s.dat", 2
	byChord := public(t, dataset.Options{Targets: []string{"c6"}, Env: "c3"}, airfoil, "self_noise")
	slices.SortFunc(byChord.Environments, func(a, b dataset.Environment) int { return slices.Compare([]byte(a.Name), []byte(b.Name)) })
	whole := public(t, dataset.Options{Targets: []string{"c6"}}, airfoil, "self_noise")
	withChord := &dataset.Set{Schema: whole.Schema}
	for _, named := range byChord.Environments {
		e, all := dataset.Environment{Name: named.Name}, &whole.Environments[0]
		for i := range all.Rows {
			if fmt.Sprint(all.Input(i)[chord]) == e.Name {
				e.X, e.Y, e.Rows = append(e.X, all.Input(i)...), append(e.Y, all.Y[i]), e.Rows+1
			}
		}
		withChord.Environments = append(withChord.Environments, e)
	}
	for _, set := range []*dataset.Set{byChord, withChord} {
		name := fmt.Sprintf("airfoil with %d inputs", set.InputSize())
		mean := math.Cbrt(turbines * worstAfter(t, name, set, 4, train.Options{}) / 3.13)
		if t.Logf("geometric mean of the ratios: %.3f", mean); mean > 1.05 {
			t.Error("that is above 1.05")
		}
	}
}

func TestAcceptAutoOnOccupancy(t *testing.T) {
	set := public(t, dataset.Options{Targets: []string{"Occupancy"}, Ignore: []string{"Light"}},
		"sensors/occupancy/data%s.txt", "training", "test", "test2")
	if worstAfter(t, "occupancy", set, 1, train.Options{}) > 0.24 {
		t.Error("the worst accuracy is below 76%")
	}
}

func TestAcceptAutoOnASpuriousInput(t *testing.T) {
	skipUnlessAsked(t)
	for _, strengths := range [][]float64{{0.5, 1.5, -1}, {0.5, 1, 1.5, -1}} {
		if worstAfter(t, fmt.Sprint(strengths), simulate(spurious, 4000, strengths...), len(strengths)-1, train.Options{}) > 0.6 {
			t.Error("that is above 0.6")
		}
	}
}

func TestAcceptLeNet(t *testing.T) {
	set := public(t, dataset.Options{}, "mechanics/uniaxial-%s.npz", "thin", "thick", "test")
	for _, method := range []train.Method{train.ERM, train.IRM, train.REx, train.IGA} {
		if worstAfter(t, string(method), set, 2, train.Options{Net: train.LeNet(), Method: method, Penalty: 1}) > 3.5 {
			t.Errorf("%s is above 3.5", method)
		}
	}
}

func TestAcceptRemainingLife(t *testing.T) {
	const cmapss = "sensors/cmapss/%s.csv.gz"
	o := dataset.Options{Targets: []string{"rul"}, Env: "unit", Ignore: []string{"cycle"}, Window: 30}
	run := fit(t, public(t, o, cmapss, "train_FD001"), train.Options{})
	for name, most := range map[string]float64{"test_FD001": 14.1, "test_FD003": 17} {
		test := public(t, o, cmapss, name)
		var last, all float64
		for _, e := range test.Environments {
			for row, answer := range answers(t, run, &e) {
				squared := math.Pow(float64(answer-e.Y[row]), 2)
				if all += squared / float64(test.Rows()); row == e.Rows-1 {
					last += squared / float64(len(test.Environments))
				}
			}
		}
		if t.Logf("%s: RMSE %.2f on the last windows and %.2f on all, by %s", name, math.Sqrt(last), math.Sqrt(all), run.Summary.Choice); math.Sqrt(all) > most {
			t.Errorf("that is above %g", most)
		}
	}
}
