package calibrate_test

import (
	"slices"
	"testing"

	"github.com/holdfast/holdfast/export/calibrate"
	"github.com/holdfast/holdfast/internal/drift/synthetic"
	"github.com/holdfast/holdfast/runtime/monitor"
)

func table(width int, environments ...[]float32) calibrate.Data {
	d := calibrate.Data{Reading: width}
	for _, readings := range environments {
		d.Environments = append(d.Environments, calibrate.Environment{Readings: readings})
	}
	return d
}

func fit(tb testing.TB, data calibrate.Data, falseAlarmEvery int) *monitor.Calibration {
	tb.Helper()
	c, err := calibrate.Fit(data, falseAlarmEvery)
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

// shares are counts for each row of a stream.
type shares struct{ alarms, shifted, novel, faults float64 }

func replay(c *monitor.Calibration, readings []float32) shares {
	var s shares
	m, one, last := monitor.New(c), float64(c.Reading)/float64(len(readings)), monitor.OK
	count := func(total *float64, counts bool) {
		if counts {
			*total += one
		}
	}
	for row := range slices.Chunk(readings, c.Reading) {
		v := m.Judge(row, nil)
		count(&s.alarms, v.Status == monitor.Shift && last != monitor.Shift)
		count(&s.shifted, v.Status == monitor.Shift)
		count(&s.novel, v.PValue < monitor.NovelBelow)
		count(&s.faults, v.Status == monitor.Fault)
		last = v.Status
	}
	return s
}

func wantQuiet(t *testing.T, c *monitor.Calibration, readings []float32) {
	t.Helper()
	s := replay(c, readings)
	t.Logf("%+.4v", s)
	if s.alarms > 2/float64(c.FalseAlarmEvery) || s.shifted >= 0.05 || s.novel > 0.025 || s.faults > 0 {
		t.Error("the stream is not quiet")
	}
}

func TestStationaryStreamsKeepTheBudget(t *testing.T) {
	for name, p := range map[string]synthetic.Process{
		"independent": {Channels: 9},
		"lag-1 0.8":   {Channels: 9, Memory: 0.8, Coupling: 0.5},
		"lag-1 0.95":  {Channels: 9, Memory: 0.95, Coupling: 0.5},
		"one channel": {Channels: 1, Memory: 0.95},
		"heavy tails": {Channels: 9, Memory: 0.5, Coupling: 0.5, HeavyTails: true},
		"daily cycle": {Channels: 9, Memory: 0.8, Coupling: 0.5, Cycle: 2},
	} {
		t.Run(name, func(t *testing.T) {
			wantQuiet(t, fit(t, table(p.Channels, p.Rows(1, 4000), p.Rows(2, 4000)), 0), p.Rows(3, 40000))
		})
	}
}

func TestBudgetSetsTheRate(t *testing.T) {
	p := synthetic.Process{Channels: 4, Memory: 0.5}
	data, stream := table(4, p.Rows(1, 30000)), p.Rows(2, 200000)
	for _, every := range []int{500, 5000} {
		// A monitor far under its budget would be needlessly slow.
		if spent := replay(fit(t, data, every), stream).alarms * float64(every); spent > 2 || spent < 0.1 {
			t.Errorf("one in %d: %.2f of the budget is spent", every, spent)
		}
	}
}

func TestEachEnvironmentIsQuiet(t *testing.T) {
	large, small := synthetic.Process{Channels: 5, Memory: 0.5}, synthetic.Process{Channels: 5, Memory: 0.8, Offset: 5}
	c := fit(t, table(5, large.Rows(1, 10000), small.Rows(2, 1500)), 0)
	wantQuiet(t, c, large.Rows(3, 20000))
	wantQuiet(t, c, small.Rows(4, 20000))

	// Their difference in one channel must not hide a smaller shift in another.
	moved := large.Rows(5, 1000)
	for row := range slices.Chunk(moved, 5) {
		row[3] += 1.5
	}
	if s := replay(c, moved); s.shifted < 0.8 {
		t.Errorf("a shifted stream: %+v", s)
	}
}

func TestBetweenEnvironmentsIsMostlyQuietAndBeyondThemIsNot(t *testing.T) {
	at := func(seed uint64, offset float64) []float32 {
		return synthetic.Process{Channels: 5, Offset: offset}.Rows(seed, 4000)
	}
	c := fit(t, table(5, at(1, -20), at(2, 20)), 0)
	// No budget is promised here, since the stream is not one that was trained on.
	if s := replay(c, at(3, 0)); s.shifted > 0.1 {
		t.Errorf("between the environments: %+v", s)
	}
	if s := replay(c, at(4, 70)); s.shifted < 0.9 {
		t.Errorf("beyond the environments: %+v", s)
	}
}

func TestManyShortEnvironments(t *testing.T) {
	p := synthetic.Process{Channels: 4, Memory: 0.8}
	wantQuiet(t, fit(t, table(4, slices.Collect(slices.Chunk(p.Rows(1, 8000), 4*40))...), 0), p.Rows(2, 20000))
}
