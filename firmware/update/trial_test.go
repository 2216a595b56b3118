package update_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
)

func TestUpdatePassesThroughShadowAndProbation(t *testing.T) {
	d := newDevice(t, model{Version: 1})
	d.feed(3, 1, 2)
	d.offer(model{Version: 2, Bias: 10})
	d.feed(9, 1, 2)
	d.expect(1, 1, 1)
	d.feed(1, 1, 2)
	d.expectAnswers(0, map[int64]float32{1: 3})
	d.feed(49, 1, 2)
	d.expect(1, 2, 1)
	d.feed(5, 1, 2)
	d.expect(2, 2, 0)
	d.restart()
	d.feed(1, 1, 2)
	d.expectAnswers(13, map[int64]float32{2: 13})
}

func TestNonFiniteAnswerIsNeverPublished(t *testing.T) {
	for name, before := range map[string]int{"shadow": 2, "probation": 20} {
		t.Run(name, func(t *testing.T) {
			d := newDevice(t, model{Version: 1})
			d.offer(model{Version: 2, Fragile: true})
			d.feed(before, 1, 2)
			d.batch(stream.Reading{Values: []float64{-200, 0}}, stream.Reading{Values: []float64{0, -200}})
			d.expectAnswers(before, map[int64]float32{1: -200})
			d.expect(1, 1, 0)
			d.restart()
			d.expectRollback(2, "non-finite")
		})
	}
}

func TestBadReadingsDoNotCountAgainstAnUpdate(t *testing.T) {
	d := newDevice(t, model{Version: 1})
	d.offer(model{Version: 2})
	d.feed(200, math.NaN(), 1)
	d.feed(200, 3e38, 3e38)
	d.expect(1, 1, 1)
}

func TestLabelsDecide(t *testing.T) {
	for name, c := range map[string]struct {
		bias    float32
		classes []string
		late    bool
		good    int64
	}{
		"better":              {bias: 0, good: 2},
		"slightly worse":      {bias: 0.6, good: 2},
		"worse":               {bias: 4, good: 1},
		"worse, labels late":  {bias: 4, late: true, good: 1},
		"classifier":          {bias: 0, classes: []string{"no", "yes"}, good: 2},
		"classes the reverse": {bias: 0, classes: []string{"yes", "no"}, good: 1},
	} {
		t.Run(name, func(t *testing.T) {
			installed := model{Version: 1, Bias: 0.5}
			if c.classes != nil {
				installed.Classes = []string{"no", "yes"}
			}
			d := newDevice(t, installed)
			d.offer(model{Version: 2, Bias: c.bias, Classes: c.classes})
			random := rand.New(rand.NewPCG(1, 2))
			for row := range int64(70) {
				a := 10 * random.NormFloat64()
				label := []float64{a + random.NormFloat64()}
				if c.classes != nil {
					label[0] = max(0, math.Copysign(1, a))
				}
				if c.late {
					d.feed(1, a, 0)
					d.must(d.lineup.Label(row, label))
				} else {
					d.batch(stream.Reading{Values: []float64{a, 0}, Labels: label})
				}
			}
			if d.expect(c.good, c.good, 0); c.good == 1 {
				d.expectRollback(2, "clearly worse")
			}
		})
	}
}

func TestLongerWindowFillsBeforeTheSwitch(t *testing.T) {
	d := newDevice(t, model{Version: 1, Window: 2})
	d.feed(5, 1, 0)
	d.offer(model{Version: 2, Window: 40})
	d.feed(120, 1, 0)
	d.expect(2, 2, 0)
	d.expectAnswers(1, map[int64]float32{1: 2, 2: 40})
}

func TestUpdateMayReadOtherColumns(t *testing.T) {
	site := func(names ...string) schema.Feature { return schema.Feature{Name: "site", Categories: names} }
	d := newDevice(t, model{Version: 1, Features: []schema.Feature{{Name: "a"}, site("north"), {Name: "b"}}})
	d.offer(model{Version: 2, Features: []schema.Feature{{Name: "c"}, site("south", "North"), {Name: "A"}}})
	// The union is a, north, south, b and c.
	d.feed(30, 10, 0, 1, 100, 1000)
	d.expect(1, 2, 1)
	d.expectAnswers(0, map[int64]float32{1: 110, 2: 1011})
}

func TestUpdateThatLacksAColumnNeverAnswers(t *testing.T) {
	d := newDevice(t, model{Version: 1})
	d.offer(model{Version: 2, Features: []schema.Feature{{Name: "a"}, {Name: "c"}}})
	d.feed(150, 1, 2, math.NaN())
	d.expectRollback(2, "could not answer")
	d.expectAnswers(0, map[int64]float32{1: 3})
}

func TestNewerUpdateDuringProbation(t *testing.T) {
	d := newDevice(t, model{Version: 1})
	d.offer(model{Version: 2, Bias: 1})
	d.feed(10, 0, 0)
	d.offer(model{Version: 3, Bias: 2})
	d.feed(5, 0, 0)
	d.restart()
	d.expect(1, 2, 2)
	d.feed(5, 0, 0)
	d.expect(1, 3, 1)
	d.feed(50, 0, 0)
	d.expect(3, 3, 0)
	d.expectAnswers(10, map[int64]float32{2: 1, 3: 2})
}

func TestCrashesRollBack(t *testing.T) {
	d := newDevice(t, model{Version: 1})
	d.offer(model{Version: 2})
	d.feed(20, 0, 0)
	for range 5 {
		d.restart()
		d.expect(1, 2, 1)
	}
	for range 2 {
		d.start()
		d.expect(1, 1, 1)
	}
	d.start()
	d.expect(1, 1, 0)
	d.expectRollback(2, "crashed 3 times")
}

func TestLineupWithoutTrialDoesNotAllocate(t *testing.T) {
	d := newDevice(t, model{Version: 1})
	reading := &stream.Reading{Values: []float64{1, 2}}
	emit := func(*update.Lane, *stream.Record) error { return nil }
	if n := testing.AllocsPerRun(100, func() {
		d.lineup.Refresh()
		_, _ = d.lineup.Push(reading, emit), d.lineup.Flush(emit)
	}); n > 0 {
		t.Errorf("%v allocations for a reading", n)
	}
}
