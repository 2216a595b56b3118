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

func TestHistory(t *testing.T) {
	sites, test := []table{lagging(1, 800), lagging(2, 800), lagging(3, 800)}, lagging(4, 3000)
	with, without := build(t, dataset.Options{Series: true}, quick, sites...), build(t, dataset.Options{}, quick, sites...)
	without.says(t, "add --series")
	series, alone := with.evaluate(t, test), without.evaluate(t, test)
	if *series.RMSE > *alone.RMSE/4 || *series.Coverage < 0.85 || series.Statuses[stream.Shift] > 0.03 {
		t.Errorf("with history the RMSE is %.3f and the coverage %.2f, with %v; without, the RMSE is %.3f", *series.RMSE, *series.Coverage, series.Statuses, *alone.RMSE)
	}
	if records := with.replay(t, test); width(records[0]) < 4*width(records[100]) {
		t.Errorf("the first row's interval is %g wide, and a later one's %g", width(records[0]), width(records[100]))
	}

	rand.New(rand.NewPCG(1, 1)).Shuffle(len(test.rows), func(i, j int) { test.rows[i], test.rows[j] = test.rows[j], test.rows[i] })
	if e := with.evaluate(t, test); *e.RMSE > 1.2**alone.RMSE || *e.Coverage < 0.8 {
		t.Errorf("on rows that are no series the RMSE is %.3f and the coverage %.2f; without history the RMSE is %.3f", *e.RMSE, *e.Coverage, *alone.RMSE)
	}
	var raw [1]float32
	check(t, with.model.NewSession().Run(raw[:], []float32{float32(test.rows[0][0])}))
	if first := with.replay(t, test)[0].Prediction[0]; math.Abs(float64(raw[0]-first)) > 1e-5 {
		t.Errorf("a reading by itself gives %g, and as a stream's first %g", raw[0], first)
	}
}

// redundant has three sensors of one quantity.
func redundant(seed uint64, rows int) table {
	return draw("a,b,c,y", seed, rows, func(random *rand.Rand, _ int) []float64 {
		level := random.NormFloat64()
		sensor := func(noise float64) float64 { return level + noise*random.NormFloat64() }
		return []float64{sensor(0.05), 10 + 3*sensor(0.3), sensor(0.3), math.Abs(level) + level/2}
	})
}

func TestASensorThatNeverFailedInTrainingDies(t *testing.T) {
	sites, test := []table{redundant(1, 600), redundant(2, 600)}, redundant(3, 2000)
	dead := test.with(func(_ int, row []float64) { row[0] = math.NaN() })
	p := build(t, dataset.Options{}, quick, sites...)
	got, best := p.evaluate(t, dead), build(t, dataset.Options{Ignore: []string{"a"}}, quick, sites...).evaluate(t, test)
	if got.Scored != 2000 || got.Statuses[stream.Fault] != 1 || *got.RMSE > 1.15**best.RMSE || *got.Coverage < 0.8 {
		t.Errorf("%d rows are answered, %v, with the RMSE %.3f and the coverage %.2f; a model without the sensor has %.3f", got.Scored, got.Statuses, *got.RMSE, *got.Coverage, *best.RMSE)
	}
}

func TestRowsWithGapsAreLearntFrom(t *testing.T) {
	gappy := redundant(1, 600).with(func(i int, row []float64) { row[i%3] = math.NaN() })
	p := build(t, dataset.Options{}, quick, gappy)
	if e := p.evaluate(t, redundant(2, 500)); p.Data.Rows() != 600 || *e.RMSE > 0.2 || e.Coverage == nil {
		t.Errorf("%d rows gave the RMSE %.3f", p.Data.Rows(), *e.RMSE)
	}
}

func TestAGapInOneChannelLeavesTheWindow(t *testing.T) {
	p := build(t, dataset.Options{Window: 8}, train.Options{Net: train.Trees()}, redundant(1, 300))
	test := redundant(2, 40)
	test.rows[20][1] = math.NaN()
	records := p.replay(t, test)[7:]
	if slices.ContainsFunc(records, func(r stream.Record) bool { return !r.Predicted() || r.Status == stream.Fault != (r.Row == 20) }) {
		t.Errorf("the records are %+v", records)
	}
}

func TestGapsInTrainingLeaveCompleteRowsTheirAccuracy(t *testing.T) {
	gappy := func(i int, row []float64) {
		if i%8 == 0 {
			row[1] = math.NaN()
		}
	}
	p := build(t, dataset.Options{}, quick, plain(1, 800).with(gappy))
	e := p.evaluate(t, plain(2, 2000).with(gappy))
	if ok, fault := e.ByStatus[stream.OK], e.ByStatus[stream.Fault]; *ok.RMSE > 0.115 || *ok.Coverage > 0.94 || *fault.Coverage < 0.8 {
		t.Errorf("complete rows have the RMSE %.3f and the coverage %.2f, and the others the coverage %.2f", *ok.RMSE, *ok.Coverage, *fault.Coverage)
	}
}

func TestAClassifierWithoutItsHistoryIsNotOK(t *testing.T) {
	rising := func(seed uint64) table {
		return lagging(seed, 800).with(func(_ int, row []float64) { row[1] = math.Copysign(0.5, row[0]-row[1]) + 0.5 })
	}
	p, test := build(t, dataset.Options{Series: true}, quick, rising(1), rising(2)), rising(3)
	inOrder := p.evaluate(t, test)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(test.rows), func(i, j int) { test.rows[i], test.rows[j] = test.rows[j], test.rows[i] })
	if shuffled := p.evaluate(t, test); inOrder.Statuses[stream.OK] < 0.9 || shuffled.Statuses[stream.OK] > 0.1 {
		t.Errorf("rows in order are %v, and shuffled ones %v", inOrder.Statuses, shuffled.Statuses)
	}
}
