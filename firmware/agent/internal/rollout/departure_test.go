package rollout_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/export/calibrate"
	"github.com/holdfast/holdfast/runtime/schema"
)

// monitored calibrates a model on readings of a and b about a centre, with errors of 0.2 × Gain.
func monitored(t *testing.T, m model, centre float64) model {
	random, gain := rand.New(rand.NewPCG(3, 4)), float64(m.Gain)
	var rows calibrate.Environment
	for range 2000 {
		a, b := centre+random.NormFloat64(), random.NormFloat64()
		y := gain*(a+b) + float64(m.Bias)
		rows.Readings = append(rows.Readings, float32(a), float32(b))
		rows.Predictions, rows.Labels = append(rows.Predictions, float32(y)), append(rows.Labels, float32(y+gain*random.NormFloat64()/5))
	}
	calibration, err := calibrate.Fit(calibrate.Data{Reading: 2, Targets: 1, Environments: []calibrate.Environment{rows}}, 0)
	if err == nil {
		m.Monitor, err = json.Marshal(calibration)
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// plant gives n readings about a centre. Those for which label returns text carry it.
func (d *device) plant(n int, centre float64, label func(sum float64) string) {
	random := rand.New(rand.NewPCG(uint64(len(d.records)), 9))
	for range n {
		a, b, lab := centre+random.NormFloat64(), random.NormFloat64(), "null"
		if label != nil {
			lab = label(a + b)
		}
		d.batch(fmt.Sprintf(`{"a":%g,"b":%g,"lab":%s}`, a, b, lab))
	}
}

func (d *device) expectHeld() {
	d.Helper()
	if d.expect(1, 1, 1); !strings.Contains(d.store.Status().Trials[0].Held, "far from those of version 1, such as") {
		d.Fatalf("not held: %+v", d.store.Status())
	}
}

func TestWithoutLabelsAModelThatDepartsIsHeld(t *testing.T) {
	for name, c := range map[string]struct {
		gain, bias      float32
		trained, centre float64
		held            bool
	}{
		"1,000 times too large":       {gain: 1000, held: true},
		"1,000 times too small":       {gain: 0.001, held: true},
		"the wrong sign":              {gain: -1, held: true},
		"Fahrenheit":                  {gain: 1.8, bias: 32, held: true},
		"too large, during a shift":   {gain: 1000, centre: 8, held: true},
		"a little different":          {gain: 1.1, bias: 0.2},
		"retrained after a shift":     {gain: 3, bias: 10, trained: 8, centre: 8},
		"retrained after a far shift": {gain: 0.001, trained: 5000, centre: 5000},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDevice(t, monitored(t, model{Version: 1, Gain: 1}, 0))
			d.plant(50, c.centre, nil)
			d.offer(monitored(t, model{Version: 2, Gain: c.gain, Bias: c.bias}, c.trained))
			if d.plant(200, c.centre, nil); !c.held {
				d.expect(2, 2, 0)
				return
			}
			d.restart()
			d.plant(200, 8, nil) // a later shift does not let it slip through
			d.expectHeld()
			for _, r := range d.records {
				if r.version != 1 {
					t.Fatal("it answered")
				}
			}
		})
	}
}

func TestModelsWithoutIntervalsAreHeldToo(t *testing.T) {
	for _, pair := range [][2]model{
		{{Version: 1}, {Version: 2, Gain: 1000}},
		{{Version: 1, Classes: []string{"no", "yes"}}, {Version: 2, Classes: []string{"yes", "no"}}},
	} {
		d := newDevice(t, pair[0])
		d.offer(pair[1])
		d.plant(100, 0, nil)
		d.expectHeld()
	}
}

func TestAModelThatPassedDuringAShiftIsComparedOnProbation(t *testing.T) {
	d := newDevice(t, monitored(t, model{Version: 1, Gain: 1}, 0))
	d.updater.Policy.ProbationReadings = 5000
	d.plant(50, 8, nil)
	d.offer(monitored(t, model{Version: 2, Gain: 0.001}, 0))
	d.plant(20, 8, nil)
	d.expect(1, 2, 1)
	d.plant(1000, 0, nil)
	d.expectHeld()
}

func TestWhatReleasesAHeldModel(t *testing.T) {
	departing := monitored(t, model{Version: 2, Gain: 1, Bias: 20}, 0)
	meant := departing
	meant.Meant = true
	labels := func(offset float64) func(float64) string {
		return func(sum float64) string { return fmt.Sprint(sum + offset) }
	}
	for name, c := range map[string]struct {
		act  func(*device)
		good int64
	}{
		"labels that favour it":     {func(d *device) { d.plant(5, 0, labels(20)) }, 2},
		"labels that condemn it":    {func(d *device) { d.plant(40, 0, labels(0)) }, 1},
		"a signature that means it": {func(d *device) { d.offer(meant) }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDevice(t, monitored(t, model{Version: 1, Gain: 1}, 0))
			d.offer(departing)
			d.plant(30, 0, nil)
			d.expectHeld()
			file, signature := d.Sign(departing)
			if d.receive(file, []byte(strings.Replace(string(signature), `"y"`, "\"y\"\tmeant", 1))) == nil {
				t.Fatal("a mark that the signer did not make was taken")
			}
			c.act(d)
			d.restart()
			d.plant(200, 0, nil)
			d.expect(c.good, c.good, 0)
		})
	}
}

func TestARestartKeepsTheShadowOfAnUpdateWithAnotherColumn(t *testing.T) {
	d := newDevice(t, model{Version: 1, Window: 3})
	d.offer(model{Version: 2, Window: 3, Features: []schema.Feature{{Name: "a"}, {Name: "b"}, {Name: "c"}}})
	for range 3 {
		for range 4 {
			d.batch(`{"a":1,"b":2,"c":0}`)
		}
		answering, others, err := d.rollout.Save()
		d.must(err)
		row := d.row
		d.restart()
		_, err = d.rollout.Restore(answering, others)
		d.must(err)
		d.row = row
	}
	d.expect(1, 2, 1)
}
