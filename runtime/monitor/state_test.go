package monitor_test

import (
	"bytes"
	"errors"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/drift/synthetic"
	"github.com/holdfast/holdfast/runtime/monitor"
)

func TestRestoredMonitorContinuesExactly(t *testing.T) {
	c := calibrated(t, 0)
	steady, restarted := monitor.New(c), monitor.New(c)
	for i, row := range readings(plant, 3, 600) {
		if i > 200 {
			row[0] += 3
		}
		if i > 500 {
			row[1] = 1
		}
		if want, got := step(steady, row), step(restarted, row); got != want {
			t.Fatalf("row %d: got %+v, want %+v", i, got, want)
		}
		if i%5 == 4 {
			steady.Learn(steady.Context(), row[2:3], 0)
			restarted.Learn(restarted.Context(), row[2:3], 0)
		}
		if i%101 == 0 {
			saved, err := restarted.Save()
			restarted = monitor.New(c)
			if err = errors.Join(err, restarted.Restore(saved)); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func fixtures(t *testing.T) (calibration, state []byte, m *monitor.Monitor) {
	t.Helper()
	calibration, first := os.ReadFile("testdata/calibration-1.json")
	state, second := os.ReadFile("testdata/state-1.json")
	c, third := monitor.Parse(calibration)
	if err := errors.Join(first, second, third); err != nil {
		t.Fatal(err)
	}
	return calibration, state, monitor.New(c)
}

func TestFormat1StillOpens(t *testing.T) {
	_, state, m := fixtures(t)
	if err := m.Restore(state); err != nil {
		t.Fatal(err)
	}
	got, want := step(m, []float32{2, 0.5}), answer{monitor.Shift, 0.1136, 2.5354, 0.6740, 4.3968}
	gap := 0.0
	for _, d := range []float32{got.pValue - want.pValue, got.prediction - want.prediction, got.lower - want.lower, got.upper - want.upper} {
		gap += math.Abs(float64(d))
	}
	if got.status != want.status || !(gap < 1e-3) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// A grid's summary is not stored, so changing it would break exported models.
func TestFormat1GridStillOpens(t *testing.T) {
	stored, err := os.ReadFile("testdata/grid-1.json")
	if err != nil {
		t.Fatal(err)
	}
	c, err := monitor.Parse(stored)
	if err != nil {
		t.Fatal(err)
	}
	grid := synthetic.Process{Channels: 28 * 28, Coupling: 0.9}.Rows(2, 1)
	if p := monitor.New(c).Judge(grid, nil).PValue; math.Abs(float64(p)-0.9659) > 1e-3 {
		t.Errorf("p-value %g", p)
	}
}

func TestLaterFormatsAndOtherModelsAreRefused(t *testing.T) {
	calibration, state, m := fixtures(t)
	later := func(data []byte) []byte { return bytes.Replace(data, []byte(`"format":1`), []byte(`"format":99`), 1) }
	_, err := monitor.Parse(later(calibration))
	for _, err := range []error{err, m.Restore(later(state))} {
		if err == nil || !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("a later format: %v", err)
		}
	}
	if err := monitor.New(calibrated(t, 0)).Restore(state); !errors.Is(err, monitor.ErrOtherModel) {
		t.Errorf("another model: %v", err)
	}
}

// Damage must give an error or a monitor that still runs.
func TestDamageNeverPanics(t *testing.T) {
	calibration, state, m := fixtures(t)
	use := func(m *monitor.Monitor) {
		for i := range 3 {
			step(m, []float32{float32(i * 9), 1})
			m.Learn(m.Context(), []float32{1}, 0)
		}
	}
	damaged := func(data []byte, at int) []byte {
		data = bytes.Clone(data)
		data[at] ^= 1 << (at % 3)
		return data
	}
	for at := range calibration {
		if c, err := monitor.Parse(damaged(calibration, at)); err == nil && c.Reading == 2 {
			use(monitor.New(c))
		}
	}
	for at := 0; at < len(state); at += 29 {
		if m.Restore(state[:at]) == nil {
			t.Fatalf("a state cut at byte %d was accepted", at)
		}
		_ = m.Restore(damaged(state, at))
		use(m)
	}
}
