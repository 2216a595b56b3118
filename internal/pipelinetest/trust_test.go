package pipelinetest

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/onnx"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/stream"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
	"github.com/holdfast/holdfast/train/network"
)

// uneven has ten times the noise where b is positive.
func uneven(seed uint64, rows int) table {
	return draw("a,b,y", seed, rows, func(random *rand.Rand, _ int) []float64 {
		a, b, noise := random.NormFloat64(), random.NormFloat64(), 0.1
		if b > 0 {
			noise = 1
		}
		return []float64{a, b, a + noise*random.NormFloat64()}
	})
}

func checkWidthsFollowTheNoise(t *testing.T, p product) {
	t.Helper()
	test := uneven(9, 3000)
	var halves [2][]stream.Record
	for i, r := range p.replay(t, test) {
		side := int(math.Copysign(0.5, test.rows[i][1]) + 0.5)
		halves[side] = append(halves[side], r)
	}
	if e := p.evaluate(t, test); meanWidth(halves[1]) < 2*meanWidth(halves[0]) || math.Abs(*e.Coverage-0.9) > 0.03 {
		t.Errorf("the widths are %.2f and %.2f, and the coverage %.3f", meanWidth(halves[0]), meanWidth(halves[1]), *e.Coverage)
	}
}

func TestEachRowHasItsOwnWidth(t *testing.T) {
	checkWidthsFollowTheNoise(t, build(t, dataset.Options{}, linear, uneven(1, 1000), uneven(2, 1000), uneven(3, 1000)))
}

func TestANetworkMayEstimateItsOwnError(t *testing.T) {
	net := train.Net{Name: "own", Raw: true, Recipe: train.Recipe{Steps: 200, Rate: 0.05},
		Build: func(b *network.Builder, prefix string, x network.Value, size int) train.Body {
			return train.Body{Output: b.Dense(prefix+"line", x, size), Error: b.Shift(b.Scale(b.Greater(b.Slice(x, 0, 1, 2), b.Scalar(0)), 9), 1)}
		}}
	checkWidthsFollowTheNoise(t, build(t, dataset.Options{}, train.Options{Net: net, Method: train.ERM}, uneven(1, 5000)))
}

func TestIntervalsAllowForANewSite(t *testing.T) {
	// A site has its own offset, and a column by which a model can recognise the known ones.
	site := func(n uint64, rows int) table {
		offset := rand.New(rand.NewPCG(n, n)).NormFloat64()
		return plain(n, rows).with(func(_ int, row []float64) { row[2], row[1] = row[2]-2*row[1]+offset, float64(n*7%31)+row[1]/10 })
	}
	var sites []table
	for n := range uint64(12) {
		sites = append(sites, site(n, 100))
	}
	p, coverage := build(t, dataset.Options{}, train.Options{Net: train.Trees()}, sites...), 0.0
	for n := range uint64(19) {
		coverage += *p.evaluate(t, site(12+n, 50)).Coverage / 19
	}
	if coverage < 0.75 {
		t.Errorf("the coverage at new sites is %.2f", coverage)
	}
}

func TestALastingShiftWidensTheIntervals(t *testing.T) {
	p, test := build(t, dataset.Options{}, linear, plain(1, 2000)), plain(2, 400)
	moved := p.replay(t, test.with(func(_ int, row []float64) { row[0] += 4 }))
	if usual := p.replay(t, test); meanWidth(moved[200:]) < 1.3*meanWidth(usual[200:]) {
		t.Errorf("the widths are %.3f and %.3f", meanWidth(usual[200:]), meanWidth(moved[200:]))
	}
}

func TestRemainingLifeStaysPossible(t *testing.T) {
	life := func(seed uint64, most float64) table {
		return draw("wear,y", seed, 1000, func(random *rand.Rand, _ int) []float64 {
			wear := most * random.Float64()
			return []float64{wear + 10*random.NormFloat64(), min(max(200-wear, 0), 125)}
		})
	}
	for _, r := range build(t, dataset.Options{}, quick, life(1, 200)).replay(t, life(2, 260)) {
		if r.Lower[0] < 0 || r.Prediction[0] < r.Lower[0] || r.Upper[0] < r.Prediction[0] || r.Upper[0] > 125 {
			t.Fatalf("%v lies in %v to %v", r.Prediction, r.Lower, r.Upper)
		}
	}
}

func TestLabelsCorrectClassProbabilities(t *testing.T) {
	classes := func(seed uint64, rows int, threshold float64) table {
		return draw("a,y", seed, rows, func(random *rand.Rand, _ int) []float64 {
			a := random.NormFloat64()
			return []float64{a, math.Copysign(0.5, a+random.NormFloat64()/2-threshold) + 0.5}
		})
	}
	p := build(t, dataset.Options{}, linear, classes(1, 2000, 0))
	for threshold, most := range map[float64]float64{0: 1.03, 1: 0.6} {
		test := classes(2, 6000, threshold)
		sparse := table{header: "a,label,y"}
		for i, row := range test.rows {
			if sparse.rows = append(sparse.rows, []float64{row[0], math.NaN(), row[1]}); i%24 == 0 {
				sparse.rows[i][1] = row[1]
			}
		}
		if ratio := *p.evaluate(t, sparse, "label").Brier / *p.evaluate(t, sparse).Brier; ratio > most {
			t.Errorf("with the threshold at %g, labels multiply the Brier score by %.3f", threshold, ratio)
		}
	}
}

func TestNoTrainingRowIsInTheModel(t *testing.T) {
	for _, data := range []dataset.Options{{}, {Window: 4}, {Series: true}} {
		rows := plain(1, 200)
		p := build(t, data, quick, rows)
		manifest, err := p.model.Manifest()
		check(t, err)
		for _, row := range rows.rows {
			reading := []float32{float32(row[0]), float32(row[1])}
			stored, _ := binary.Append(nil, binary.LittleEndian, reading)
			// The least and greatest values of a column are kept, and may share a row.
			if bytes.Contains(p.Float, stored) && max(math.Abs(row[0]), math.Abs(row[1])) < 2 || slices.Contains(manifest.SelfTest.Input, reading[0]) {
				t.Fatalf("%+v: the file holds %v", data, reading)
			}
		}
	}
}

func TestAColumnThatNeverChangedIsWatched(t *testing.T) {
	withSetting := func(seed uint64, setting float64) table {
		rows := plain(seed, 300)
		for i, row := range rows.rows {
			rows.rows[i] = append([]float64{setting}, row...)
		}
		rows.header = "setting,a,b,y"
		return rows
	}
	p := build(t, dataset.Options{}, linear, withSetting(1, 5))
	if r := p.replay(t, withSetting(2, 6))[0]; r.Status != stream.Novel || !slices.Contains(r.Channels, "setting") {
		t.Errorf("another setting gives %+v", r)
	}
	for _, test := range []table{withSetting(2, 5), plain(2, 300)} {
		if e := p.evaluate(t, test); e.Statuses[stream.OK] < 0.95 {
			t.Errorf("%s gives %v", test.header, e.Statuses)
		}
	}
}

// vibration is noise of class 0, or a tone of class 1, with a knock at intervals if asked.
func vibration(seed uint64, rows int, class float64, knock float64) table {
	return draw("x,y", seed, rows, func(random *rand.Rand, i int) []float64 {
		x := (1-0.8*class)*random.NormFloat64() + class*1.4*math.Sin(float64(i)/3)
		if i%50 == 0 {
			x += knock
		}
		return []float64{x, class}
	})
}

func TestAWindowModelWatchesItsWholeWindow(t *testing.T) {
	p := build(t, dataset.Options{Window: 200}, linear, vibration(1, 6000, 0, 0), vibration(2, 6000, 1, 0))
	if e := p.evaluate(t, vibration(3, 3000, 0, 12)); e.Statuses[stream.OK] > 0.05 {
		t.Errorf("an unseen fault is %v", e.Statuses)
	}
	if e := p.evaluate(t, vibration(4, 30_000, 0, 0)); e.Alarms > 2 || e.Statuses[stream.OK] < 0.9 {
		t.Errorf("an ordinary signal has %d alarms, and is %v", e.Alarms, e.Statuses)
	}
}

func TestADamagedModelIsRefused(t *testing.T) {
	file, err := onnx.Decode(build(t, dataset.Options{}, linear, plain(1, 100)).Float)
	check(t, err)
	weights := file.Graph.Initializer("linear.weight")
	*weights = onnx.FloatTensor(weights.Name, []int{2, 1}, []float32{0.3, 0.3})
	model, err := runtime.Load(onnx.Encode(file))
	check(t, err)
	if _, err := stream.New(model, stream.Options{}); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("the stream says %v", err)
	}
}

func TestAFlagSeenOnceDoesNotGiveItsRowAway(t *testing.T) {
	// What the model estimates for a flagged row must not depend on which row had the flag.
	gain := func(row int) float32 {
		rows := table{header: "flag,a,b,y"}
		for i, r := range plain(1, 300).rows {
			rows.rows = append(rows.rows, append([]float64{float64(1 - min(max(i-row, row-i), 1))}, r...))
		}
		p, answers := build(t, dataset.Options{}, linear, rows), make([]float32, 1)
		nan := float32(math.NaN())
		check(t, p.model.NewSession().Run(answers, []float32{1, nan, nan}))
		var usual [1]float32
		check(t, p.model.NewSession().Run(usual[:], []float32{1, 0, 0}))
		return answers[0] - usual[0]
	}
	if a, b := gain(5), gain(6); math.Abs(float64(a-b)) > 0.01 {
		t.Errorf("the estimates for flagged rows give %g and %g", a, b)
	}
}
