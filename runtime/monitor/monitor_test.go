package monitor_test

import (
	"math"
	"math/rand/v2"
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
	m, rows := monitor.New(calibrated(t, 0)), readings(plant, 3, 200)
	rows[50][0], rows[150][4] = 1e9, 5
	if n := rowsUntil(m, rows, shifted); n < len(rows) {
		t.Errorf("a shift at row %d", n)
	}
}

func TestOnlyAWindowModelMindsTheOrderOfRows(t *testing.T) {
	slow, fast := synthetic.Process{Channels: 3, Memory: 0.9}, synthetic.Process{Channels: 3}
	for window, want := range map[int]bool{1: false, 12: true} {
		m := monitor.New(fit(t, calibrate.Data{Reading: 3, Window: window, Environments: []calibrate.Environment{environment(slow, 4000, window)}}))
		usual := windows(slow, 2, 300, window)
		if n := rowsUntil(m, usual, shifted); n < len(usual) {
			t.Errorf("window %d: a shift at row %d of the usual stream", window, n)
		}
		if n := rowsUntil(m, windows(fast, 3, 50, window), shifted); n <= 50 != want {
			t.Errorf("window %d: %d rows to a shift", window, n)
		}
	}
}

func TestTheBudgetHoldsWhenTrainingRowsWereOutOfOrder(t *testing.T) {
	series := synthetic.Process{Channels: 5, Memory: 0.98, Coupling: 0.5}
	coarse := func(rows [][]float32) [][]float32 {
		for _, row := range rows {
			row[4] = float32(math.Round(float64(2 * row[4])))
		}
		return rows
	}
	for name, disorder := range map[string]func([][]float32){
		"shuffled": func(rows [][]float32) {
			rand.New(rand.NewPCG(1, 1)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		},
		"sorted": func(rows [][]float32) { slices.SortFunc(rows, slices.Compare) },
	} {
		training := coarse(readings(series, 1, 20_000))
		disorder(training)
		m, counts := monitor.New(fit(t, calibrate.Data{Reading: 5, Environments: []calibrate.Environment{{Readings: slices.Concat(training...)}}})), map[monitor.Status]int{}
		for _, row := range coarse(readings(series, 2, 20_000)) {
			counts[m.Judge(row, nil).Status]++
		}
		if counts[monitor.Shift] > 400 || counts[monitor.Fault] > 0 {
			t.Errorf("%s: an ordinary stream is %v", name, counts)
		}
		moved := coarse(readings(series, 3, 200))
		for _, row := range moved {
			row[1] += 6
		}
		if n := rowsUntil(m, moved, func(v monitor.Verdict) bool { return v.Status == monitor.OK }); n < 100 {
			t.Errorf("%s: a real shift was missed", name)
		}
	}
}
