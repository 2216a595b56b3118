package dataset

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/internal/drift"
)

// noteCopies names environments that are the same, and inputs that are the target in other units.
func (s *Set) noteCopies() {
	same := func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }
	for i, e := range s.Environments {
		twin := slices.IndexFunc(s.Environments[:i], func(o Environment) bool { return slices.Equal(e.Y, o.Y) && slices.EqualFunc(e.X, o.X, same) })
		if twin >= 0 && e.Rows > 1 {
			s.notef("%s and %s hold the same rows, so the errors measured here will be too low", s.Environments[twin].Name, e.Name)
		}
	}
	if s.Horizon > 0 {
		return // the target is an input by intent
	}
	const probes = 250
	rows := make([][2][]float32, 0, probes+len(s.Environments))
	for i := range s.Environments {
		e := &s.Environments[i]
		for row := 0; row < e.Rows; row += max(s.Rows()/probes, 1) {
			rows = append(rows, [2][]float32{e.Input(row)[s.InputSize()-s.ReadingSize():], e.Target(row)})
		}
	}
	x, y := make([]float64, 0, len(rows)), make([]float64, 0, len(rows))
	for t, target := range s.Targets[:min(len(s.Targets), 8)] {
		at := 0
		for _, f := range s.Features {
			for range f.Width() {
				x, y = x[:0], y[:0]
				for _, row := range rows {
					if drift.Finite(row[0][at]) {
						x, y = append(x, float64(row[0][at])), append(y, float64(row[1][t]))
					}
				}
				if at++; len(x) >= 2*manyValues && math.Abs(stat.Correlation(x, y, nil)) > 0.9999 {
					note := fmt.Sprintf("%q is a copy of %q, perhaps in other units: if it is not known when predicting, leave it out with --ignore", f.Name, target)
					s.Notes = slices.Compact(append(s.Notes, note))
				}
			}
		}
	}
}
