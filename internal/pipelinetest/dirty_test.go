package pipelinetest

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/runtime/stream"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
)

var linear = train.Options{Net: train.Linear(), Method: train.ERM}

func TestOneWildTargetDoesNoHarm(t *testing.T) {
	rows := plain(1, 500)
	rows.rows[77][2] = 65535
	p := build(t, dataset.Options{}, linear, rows)
	if p.says(t, "line 79: 65535"); *p.evaluate(t, plain(2, 500)).RMSE > 0.11 {
		t.Error("the model learnt from it")
	}
}

func TestAnErrorCodeIsMissingInTrainingAndAfter(t *testing.T) {
	coded := func(i int, row []float64) {
		if i%50 == 9 {
			row[0] = -999
		}
	}
	p := build(t, dataset.Options{}, linear, plain(1, 500).with(coded))
	if p.says(t, "treating as missing 10 values"); *p.evaluate(t, plain(2, 500)).RMSE > 0.11 {
		t.Error("the model learnt from the code")
	}
	if r := p.replay(t, plain(2, 10).with(coded))[9]; r.Status != stream.Fault || !slices.Equal(r.Channels, []string{"a"}) || math.Abs(float64(r.Prediction[0])) > 8 {
		t.Errorf("a row with the code gives %+v", r)
	}
}

// episode has 25 failures in a row, in which the input is high.
func episode(seed uint64, from int) table {
	return draw("a,y", seed, 1250, func(random *rand.Rand, i int) []float64 {
		if i >= from && i < from+25 {
			return []float64{5 + random.NormFloat64()/2, 1}
		}
		return []float64{random.NormFloat64(), 0}
	})
}

func TestALoneEpisodeIsLearntWhereverItFalls(t *testing.T) {
	wide := train.Options{Net: train.MLP(130), Method: train.ERM, Recipe: train.Recipe{Steps: 300}} // has validation rows, and no folds
	for _, o := range []train.Options{quick, wide} {
		p := build(t, dataset.Options{}, o, episode(1, 50))
		if e := p.evaluate(t, episode(2, 600)); e.Recall["1"] < 0.9 || *e.Guessing != 0.98 {
			t.Errorf("%s has the recall %v, and guessing scores %g", p.Summary.Choice, e.Recall, *e.Guessing)
		}
	}
}

func TestElapsedTimeIsNoInput(t *testing.T) {
	timed := func(seed uint64, from int) table {
		rows := plain(seed, 300)
		for i, row := range rows.rows {
			rows.rows[i] = append([]float64{float64(from+i) / 10}, row...)
		}
		rows.header = "Time (s),a,b,y"
		return rows
	}
	p := build(t, dataset.Options{}, linear, timed(1, 0))
	if e := p.evaluate(t, timed(2, 3000)); len(p.Schema.Features) != 2 || e.Statuses[stream.OK] < 0.95 {
		t.Errorf("the inputs are %v, and later rows are %v", p.Schema.Features, e.Statuses)
	}
}

func TestCopiesAreNamed(t *testing.T) {
	leaking := plain(1, 100).with(func(_ int, row []float64) { row[0] = 1.8*row[2] + 32 })
	build(t, dataset.Options{}, linear, leaking).says(t, `"a" is`)
	build(t, dataset.Options{}, linear, plain(1, 100), plain(1, 100)).says(t, "the same rows")
}

func TestASmallSignalOnALargeValueSurvives(t *testing.T) {
	large := func(_ int, row []float64) { row[1] += 1e9 }
	p := build(t, dataset.Options{}, quick, plain(1, 500).with(large))
	if got := *p.evaluate(t, plain(2, 500).with(large)).RMSE; got > 0.11 {
		t.Errorf("the RMSE is %.3f, and the noise 0.1", got)
	}
}

func TestFarValuesThatAreRealAreKept(t *testing.T) {
	for name, change := range map[string]func(i int, row []float64){
		"a target at rest": func(i int, row []float64) { row[2] = (row[2] + 1500) * float64(min(i%8, 1)) },
		"an input at rest": func(i int, row []float64) { row[0] = (row[0] + 230) * float64(min(i%8, 1)) },
		"a far setting":    func(i int, row []float64) { row[0] = []float64{0, 1, 2, 0, 1, 2, 1, 100}[i%8] },
		"explained peaks": func(i int, row []float64) {
			if i%250 == 3 {
				row[0], row[2] = 4, 700+float64(i)
			}
		},
	} {
		p := build(t, dataset.Options{}, linear, plain(1, 1000).with(change))
		if p.Data.Rows() != 1000 || slices.ContainsFunc(p.Data.Environments[0].X, func(x float32) bool { return math.IsNaN(float64(x)) }) {
			t.Errorf("%s: %q", name, p.Summary.Notes)
		}
	}
}
