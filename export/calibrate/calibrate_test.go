package calibrate_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/export/calibrate"
	"github.com/holdfast/holdfast/internal/drift/synthetic"
	"github.com/holdfast/holdfast/runtime/monitor"
)

func TestIntervalsComeFromHeldOutRows(t *testing.T) {
	const rows = 10000
	p := synthetic.Process{Channels: 2}
	e := calibrate.Environment{Readings: p.Rows(1, rows), Labels: p.Rows(2, rows), Predictions: make([]float32, 2*rows), HeldOut: make([]bool, rows)}
	for i := range rows {
		e.Labels[2*i+1] *= 100
		if e.HeldOut[i] = i%2 == 0; !e.HeldOut[i] {
			copy(e.Predictions[2*i:], e.Labels[2*i:][:2])
		}
	}
	e.Labels[0] = float32(math.NaN())
	c := fit(t, calibrate.Data{Reading: 2, Targets: 2, Environments: []calibrate.Environment{e}}, 0)
	for i, deviation := range []float32{1, 100} {
		// A normal error is within 1.555 deviations 88% of the time, and 1.751 92%.
		if half := c.Targets[i].HalfWidth / deviation; half < 1.555 || half > 1.751 {
			t.Errorf("target %d: half-width of %g deviations", i, half)
		}
	}
}

func TestErrorsInRunsWidenTheInterval(t *testing.T) {
	const rows = 3000
	errs := synthetic.Process{Channels: 1, Memory: 0.98}.Rows(1, rows)
	half := func() float32 {
		e := calibrate.Environment{Readings: errs, Labels: errs, Predictions: make([]float32, rows)}
		return fit(t, calibrate.Data{Reading: 1, Targets: 1, Environments: []calibrate.Environment{e}}, 0).Targets[0].HalfWidth
	}
	inRuns := half()
	rand.New(rand.NewPCG(1, 1)).Shuffle(rows, func(i, j int) { errs[i], errs[j] = errs[j], errs[i] })
	if ratio := inRuns / half(); ratio < 1.02 || ratio > 1.15 {
		t.Errorf("runs widen the interval by a factor of %g", ratio)
	}
}

func TestShortData(t *testing.T) {
	p := synthetic.Process{Channels: 5}
	if _, err := calibrate.Fit(table(5, p.Rows(1, 9)), 0); !errors.Is(err, calibrate.ErrTooShort) {
		t.Errorf("nine rows: %v", err)
	}
	for _, rows := range []int{10, 60, 600} {
		c := fit(t, table(5, p.Rows(1, rows)), 0)
		if s := replay(c, p.Rows(2, 5000)); c.SupportedEvery != rows/3 || s.alarms > 2/float64(c.SupportedEvery) {
			t.Errorf("%d rows support one alarm in %d, and give %+v", rows, c.SupportedEvery, s)
		}
	}
}

func TestDegenerateColumns(t *testing.T) {
	rows := func(seed uint64) []float32 {
		values := synthetic.Process{Channels: 8, Memory: 0.5}.Rows(seed, 6000)
		for row := range slices.Chunk(values, 8) {
			category := int(min(math.Abs(float64(row[3])), 2))
			row[1], row[2], row[3], row[4], row[5] = row[0], 42, 0, 0, 0
			row[3+category] = 1
			row[6], row[7] = 1e9+1e5*row[6], 1e-12*row[7]
		}
		return values
	}
	c := fit(t, table(8, rows(1)), 0)
	wantQuiet(t, c, rows(2))
	for channel, change := range map[int]float32{1: 0.5, 2: 1, 6: 1e6, 7: 1e-11} {
		row := rows(3)[:8]
		row[channel] += change
		if v := monitor.New(c).Judge(row, nil); v.Status != monitor.Novel {
			t.Errorf("channel %d changed: %+v", channel, v)
		}
	}
}

func TestWildTrainingValueDoesNotBlindAChannel(t *testing.T) {
	p := synthetic.Process{Channels: 3}
	training := p.Rows(1, 3000)
	training[300], training[6000] = -9999, -9999
	p.Offset = 1
	if s := replay(fit(t, table(3, training), 0), p.Rows(2, 500)); s.shifted < 0.9 {
		t.Errorf("a shifted stream: %+v", s)
	}
}

func TestWideTable(t *testing.T) {
	p := synthetic.Process{Channels: 301, Coupling: 0.5}
	c := fit(t, table(301, p.Rows(1, 1500)), 0)
	wantQuiet(t, c, p.Rows(2, 3000))
	row := p.Rows(3, 1)
	row[300] = 30
	if v := monitor.New(c).Judge(row, nil); v.Status != monitor.Novel || v.Channels[0] != 300 {
		t.Errorf("got %+v", v)
	}
}

func TestGridIsCompactAndNoticesLowerContrast(t *testing.T) {
	grids := func(seed uint64, rows int, contrast float32) []float32 {
		values := synthetic.Process{Channels: 400, Coupling: 0.9}.Rows(seed, rows)
		for i, v := range values {
			values[i] = 1 + (contrast-1)*min(max(v, 0), 1)
		}
		return values
	}
	d := table(400, grids(1, 1500, 100), grids(2, 1500, 90))
	d.Grid = []int{1, 20, 20}
	c := fit(t, d, 0)
	if stored, _ := json.Marshal(c); len(stored) > 10_000 {
		t.Errorf("the calibration takes %d bytes", len(stored))
	}
	wantQuiet(t, c, grids(3, 3000, 100))
	wantQuiet(t, c, grids(4, 3000, 90))
	if s := replay(c, grids(5, 40, 75)); s.shifted < 0.5 {
		t.Errorf("at a lower contrast: %+v", s)
	}
}

func TestAnyDataGivesAWorkingMonitor(t *testing.T) {
	value := rapid.OneOf(rapid.Float32(), rapid.SampledFrom([]float32{0, 1, math.MaxFloat32, -math.MaxFloat32}))
	rapid.Check(t, func(t *rapid.T) {
		d := calibrate.Data{Reading: rapid.SampledFrom([]int{1, 3, 66}).Draw(t, "width"), Window: rapid.IntRange(0, 2).Draw(t, "window"), Targets: 1}
		if d.Reading > 3 {
			d.Grid = rapid.SampledFrom([][]int{{66}, {2, 33}, {11, 3, 2}}).Draw(t, "grid")
		}
		pool := rapid.SliceOfN(value, 1, 40).Draw(t, "values")
		values := slices.Repeat(pool, 41*d.Reading)
		for _, rows := range rapid.SliceOfN(rapid.IntRange(0, 40), 1, 4).Draw(t, "rows") {
			d.Environments = append(d.Environments, calibrate.Environment{Readings: values[:rows*d.Reading], Labels: values[:rows], Predictions: values[1 : rows+1]})
		}
		c, err := calibrate.Fit(d, 0)
		if errors.Is(err, calibrate.ErrTooShort) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		m := monitor.New(c)
		for row := range slices.Chunk(values[1:][:20*d.Reading], d.Reading) {
			if p := m.Judge(row, nil).PValue; !(p >= 0 && p <= 1) {
				t.Fatalf("p-value %g", p)
			}
		}
		if saved, err := m.Save(); err != nil || m.Restore(saved) != nil {
			t.Fatalf("the state cannot be saved and restored: %v", err)
		}
	})
}

func BenchmarkFit(b *testing.B) {
	for _, size := range []struct {
		name           string
		rows, channels int
	}{{"20000x9", 20_000, 9}, {"1000000x9", 1_000_000, 9}, {"100000x64", 100_000, 64}, {"5000x5000", 5000, 5000}} {
		b.Run(size.name, func(b *testing.B) {
			d := table(size.channels, synthetic.Process{Channels: size.channels, Memory: 0.8}.Rows(1, size.rows))
			for b.Loop() {
				fit(b, d, 0)
			}
		})
	}
}
