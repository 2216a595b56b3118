package rollout_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/sensors"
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
			d.batch(`{"a":-200,"b":0}`, `{"a":0,"b":-200}`)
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
				label := fmt.Sprint(a + random.NormFloat64())
				if c.classes != nil {
					label = map[bool]string{false: `"no"`, true: `"yes"`}[a > 0]
				}
				if c.late {
					d.feed(1, a, 0)
					d.batch(fmt.Sprintf(`{"row":%d,"lab":%s}`, row, label))
				} else {
					d.batch(fmt.Sprintf(`{"a":%g,"b":0,"lab":%s}`, a, label))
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
	for range 30 {
		d.batch(`{"a":10,"site":"SOUTH","b":100,"c":1000}`)
	}
	d.expect(1, 2, 1)
	d.expectAnswers(0, map[int64]float32{1: 110, 2: 1011})
}

func TestUpdateThatLacksAColumnNeverAnswers(t *testing.T) {
	d := newDevice(t, model{Version: 1})
	d.offer(model{Version: 2, Features: []schema.Feature{{Name: "a"}, {Name: "c"}}})
	d.feed(150, 1, 2)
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

func TestAnUpdateBringsItsOwnMissingMarks(t *testing.T) {
	d := newDevice(t, model{Version: 1})
	d.offer(model{Version: 2, Missing: []string{"-200"}})
	d.feed(1, -200, 1)
	d.feed(15, 1, 2)
	d.feed(1, -200, 1)
	if first, last := d.records[0], d.records[16]; first != (record{1, -199}) || last.version != 2 || !math.IsNaN(float64(last.prediction)) {
		t.Errorf("the old model gave %v and the new one %v, which should have no answer", first, last)
	}
}

func TestARowWithoutATrialDoesNotAllocate(t *testing.T) {
	d := newDevice(t, model{Version: 1})
	d.feed(1, 1, 2)
	message := sensors.Message{Text: []byte(`{"a":1,"b":2}`)}
	d.records = slices.Grow(d.records, 200)
	if n := testing.AllocsPerRun(100, func() {
		d.rollout.Refresh()
		_, _ = d.intake.Next(message, d.rollout.Answering().Reader)
		d.rollout.Read()
		_, _ = d.rollout.Push(), d.rollout.Flush()
	}); n > 0 {
		t.Errorf("%v allocations for a reading", n)
	}
}
