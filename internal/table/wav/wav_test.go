package wav

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/table"
)

// The files hold 50 frames of a ramp and its negative, at 8 kHz. testdata/make.py writes them.
func TestEveryEncoding(t *testing.T) {
	for name, tolerance := range map[string]float64{"u8": 0.01, "s16": 1e-4, "s24": 1e-6, "s32": 1e-6, "f32": 1e-6, "f64": 1e-6} {
		r, err := table.Open("testdata/"+name+".wav#fault=inner race", table.Options{Inputs: []string{"left", "right"}})
		if err != nil {
			t.Fatal(name, err)
		}
		if !slices.Equal(r.Columns(), []string{timeColumn, "left", "right", "fault"}) {
			t.Errorf("%s has the columns %q", name, r.Columns())
		}
		for i := range 50 {
			row, err := r.Next()
			if err != nil {
				t.Fatal(name, err)
			}
			ramp := float64(i-25) / 32
			for column, want := range []float64{float64(i) / 8000, ramp, -ramp} {
				if got, _ := row.Number(column); !(math.Abs(got-want) <= tolerance) || string(row.Text(3)) != "inner race" {
					t.Fatalf("%s, frame %d, column %d: got %g, want %g", name, i, column, got, want)
				}
			}
		}
		if _, err := r.Next(); !errors.Is(err, io.EOF) {
			t.Errorf("%s goes on: %v", name, err)
		}
		r.Close()
	}
}

func TestDamage(t *testing.T) {
	file, err := os.ReadFile("testdata/s16.wav")
	if err != nil {
		t.Fatal(err)
	}
	for length := 4; length < len(file); length++ {
		if r, err := table.NewReader(bytes.NewReader(file[:length]), table.Options{}); err == nil && !strings.Contains(strings.Join(r.Notes(), ""), "shorter") {
			t.Errorf("%d bytes pass for the whole", length)
		}
	}
	for at := range 44 {
		for _, value := range []byte{0, 255} {
			changed := slices.Clone(file)
			changed[at] = value
			_, _ = table.NewReader(bytes.NewReader(changed), table.Options{}) // it must not panic
		}
	}
	file[20] = 2
	if _, err := table.NewReader(bytes.NewReader(file), table.Options{}); err == nil || !strings.Contains(err.Error(), "compressed") {
		t.Errorf("ADPCM gives %v", err)
	}
}
