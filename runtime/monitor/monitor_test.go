package monitor_test

import (
	"math"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/export/calibrate"
	"github.com/holdfast/holdfast/internal/drift/synthetic"
	"github.com/holdfast/holdfast/runtime/monitor"
)

var nan = float32(math.NaN())

func TestUnusableChannelsAreNamed(t *testing.T) {
	m := monitor.New(calibrated(t, 0))
	for reason, value := range map[string]float32{monitor.Missing: nan, monitor.NonFinite: float32(math.Inf(-1))} {
		row := plant.Rows(3, 1)
		row[2], row[7] = value, value
		v := m.Judge(row, nil)
		if v.Status != monitor.Fault || v.Reason != reason || v.Usable() || !slices.Equal(v.Channels, []int{2, 7}) {
			t.Errorf("%s: got %+v", reason, v)
		}
	}
	if v := m.Judge(plant.Rows(4, 1), nil); v.Status != monitor.OK {
		t.Errorf("after the faults: %+v", v)
	}
}

func TestFrozenChannelIsNamedUntilItMoves(t *testing.T) {
	m := monitor.New(calibrated(t, 0))
	rows := readings(plant, 3, 31)
	var v monitor.Verdict
	for _, row := range rows[:30] {
		row[5] = 0.25
		v = m.Judge(row, nil)
	}
	if v.Status != monitor.Fault || v.Reason != monitor.Frozen || !v.Usable() || !slices.Equal(v.Channels, []int{5}) {
		t.Errorf("frozen: %+v", v)
	}
	if v = m.Judge(rows[30], nil); v.Status == monitor.Fault {
		t.Errorf("moving again: %+v", v)
	}
}

func TestIdleChannelsAreNotFrozen(t *testing.T) {
	// A light meter that reads zero at night, a switch, and a constant.
	days := func(seed uint64, rows, night int) []float32 {
		values := synthetic.Process{Channels: 3}.Rows(seed, rows)
		for i := range rows {
			if i%(night+10) >= 10 {
				values[3*i] = 0
			}
			values[3*i+1], values[3*i+2] = float32(i/night%2), 7
		}
		return values
	}
	m := monitor.New(fit(t, calibrate.Data{Reading: 3, Environments: []calibrate.Environment{{Readings: days(1, 1000, 14)}}}))
	weekends := slices.Collect(slices.Chunk(days(2, 500, 110), 3))
	if n := rowsUntil(m, weekends, func(v monitor.Verdict) bool { return v.Status == monitor.Fault }); n <= len(weekends) {
		t.Errorf("a fault at row %d", n)
	}
}

func TestNoveltyBlamesOnlyTheChannelsThatMoved(t *testing.T) {
	c := calibrated(t, 0)
	exact := 0
	for _, row := range readings(plant, 3, 100) {
		row[1] += 12
		row[6] -= 6
		v := monitor.New(c).Judge(row, nil)
		if v.Status == monitor.OK || v.PValue >= monitor.NovelBelow {
			t.Fatalf("got %+v", v)
		}
		if slices.Equal(v.Channels, []int{1, 6}) {
			exact++
		}
	}
	if exact < 95 {
		t.Errorf("%d of 100 readings blamed just the two channels", exact)
	}
}

func TestPValuesAreUniform(t *testing.T) {
	m := monitor.New(calibrated(t, 0))
	var values []float32
	for _, row := range readings(plant, 3, 20000) {
		values = append(values, m.Judge(row, nil).PValue)
	}
	slices.Sort(values)
	for _, share := range []float32{0.01, 0.1, 0.5, 0.9} {
		if p := values[int(share*20000)]; p < 0.7*share || p > 1.4*share {
			t.Errorf("a share %g of the rows is under p = %g", share, p)
		}
	}
}

func TestShiftIsRaisedAndClears(t *testing.T) {
	c := calibrated(t, 0)
	scale := func(factor float32) func([]float32) {
		return func(row []float32) {
			for i := range row {
				row[i] *= factor
			}
		}
	}
	for name, test := range map[string]struct {
		change func(row []float32)
		within int
	}{
		"mean":        {func(row []float32) { row[3]++ }, 40},
		"huge":        {func(row []float32) { row[3] *= 1e37 }, 10},
		"wider":       {scale(1.5), 25},
		"narrower":    {scale(0.5), 25},
		"correlation": {func(row []float32) { row[3] = -row[3] }, 40},
	} {
		t.Run(name, func(t *testing.T) {
			m := monitor.New(c)
			rows := readings(plant, 3, 900)
			for _, row := range rows[:600] {
				test.change(row)
			}
			n := rowsUntil(m, rows[:600], shifted)
			if n > test.within {
				t.Fatalf("raised after %d rows", n)
			}
			over := func(v monitor.Verdict) bool { return !shifted(v) }
			if n := rowsUntil(m, rows[n:600], over); n < 500 {
				t.Errorf("cleared after %d rows, during the shift", n)
			}
			if n := rowsUntil(m, rows[600:], over); n > 120 {
				t.Errorf("cleared %d rows after the shift", n)
			}
		})
	}
}

func TestSubtleShiftNamesItsChannel(t *testing.T) {
	m := monitor.New(calibrated(t, 0))
	var v monitor.Verdict
	for _, row := range readings(plant, 3, 200) {
		row[3]++
		v = m.Judge(row, nil)
	}
	if !shifted(v) || v.PValue < monitor.NovelBelow || !slices.Equal(v.Channels, []int{3}) {
		t.Errorf("got %+v", v)
	}
}

func TestOneSpikeIsNotAShift(t *testing.T) {
	for _, window := range []int{0, 12} {
		m, rows := monitor.New(calibrated(t, window)), readings(plant, 3, 200)
		rows[50][0], rows[150][4] = 1e9, 5
		m.Screen(rows[0])
		if n := rowsUntil(m, rows[1:], shifted); n < len(rows) {
			t.Errorf("window %d: a shift at row %d", window, n)
		}
	}
}

func TestOnlyAWindowModelMindsTheOrderOfRows(t *testing.T) {
	slow, fast := synthetic.Process{Channels: 3, Memory: 0.9}, synthetic.Process{Channels: 3}
	for window, want := range map[int]bool{0: false, 12: true} {
		m := monitor.New(fit(t, calibrate.Data{Reading: 3, Window: window, Environments: []calibrate.Environment{{Readings: slow.Rows(1, 4000)}}}))
		usual := readings(slow, 2, 300)
		m.Screen(usual[0])
		if n := rowsUntil(m, usual[1:], shifted); n < len(usual) {
			t.Errorf("window %d: a shift at row %d of the usual stream", window, n)
		}
		if n := rowsUntil(m, readings(fast, 3, 50), shifted); n <= 50 != want {
			t.Errorf("window %d: %d rows to a shift", window, n)
		}
	}
}

func TestWatchedOutputIsJudgedInPlaceOfTheReading(t *testing.T) {
	raw := synthetic.Process{Channels: 1}
	m := monitor.New(fit(t, calibrate.Data{Reading: 1, Watched: channels, Environments: []calibrate.Environment{
		{Readings: raw.Rows(1, 2000), Watched: plant.Rows(2, 2000)},
	}}))
	usual := plant.Rows(3, 1)
	if v := m.Judge([]float32{1e6}, usual); v.Status != monitor.OK {
		t.Errorf("an odd reading with usual features: %+v", v)
	}
	if usual[0] = 50; m.Judge([]float32{0}, usual).Status != monitor.Novel {
		t.Error("odd features are not novel")
	}
	if usual[0] = nan; m.Judge([]float32{1}, usual).Usable() {
		t.Error("features that are not finite are usable")
	}
}

func TestFirstReadingOfAWindowModelIsNotNovel(t *testing.T) {
	far := plant
	far.Offset = 100
	c := fit(t, calibrate.Data{Reading: channels, Window: 8, Environments: []calibrate.Environment{{Readings: far.Rows(1, 1000)}}})
	if v := monitor.New(c).Judge(far.Rows(3, 1), nil); v.Status != monitor.OK {
		t.Errorf("got %+v", v)
	}
}
