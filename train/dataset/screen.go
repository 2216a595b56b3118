package dataset

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/internal/drift"
)

// A value is far out when the gap between it and the rest is farGap times their
// whole range. Where they are few, the range says less, and the gap must be wider.
const (
	farGap, fewGap       = 3, 30
	manyValues, fewValue = 10, 3
	// mostCodes bounds the different values that can be a column's error codes.
	mostCodes = 4
)

// cell locates a value among the environments' rows.
type cell struct {
	env   *rawEnvironment
	row   int
	value float32
}

// screen finds the values that no sensor or laboratory can have meant, such as
// 65535 among temperatures. Such a target is dropped, and such an input is missing.
func (s *Set) screen(raws []*rawEnvironment) {
	var screen screener
	for j := 0; j < len(s.Targets) && len(s.Classes) == 0; j++ {
		wrong := screen.wrongCells(raws, func(p *rawEnvironment, row int) float32 {
			if !p.rows[row].labelled {
				return float32(math.NaN())
			}
			return p.y[row*len(s.Targets)+j]
		})
		for _, c := range wrong {
			c.env.rows[c.row].labelled = false
		}
		s.noteWrong(wrong, 0, "left out", s.Targets[j])
	}
	size, at := s.ReadingSize(), 0
	for j := 0; j < len(s.Features) && s.Imputes; j, at = j+1, at+s.Features[j].Width() {
		f := &s.Features[j]
		if len(f.Categories) > 0 {
			continue
		}
		wrong := screen.wrongCells(raws, func(p *rawEnvironment, row int) float32 { return p.x[row*size+at] })
		if len(wrong) == 0 || s.tellsTarget(raws, wrong) {
			continue
		}
		for _, c := range wrong {
			c.env.x[c.row*size+at] = float32(math.NaN())
		}
		if codes := distinct(wrong); len(codes) <= mostCodes {
			f.Codes = codes
		}
		s.noteWrong(wrong, f.Offset, "treating as missing", f.Name)
	}
}

func (s *Set) noteWrong(wrong []cell, offset float64, action, column string) {
	if len(wrong) > 0 {
		first := wrong[0]
		s.notef("%s: %s %s of %q far from all the others, the first at line %d: %.7g",
			first.env.name, action, count(len(wrong), "value"), column, first.env.rows[first.row].line, float64(first.value)+offset)
	}
}

func distinct(cells []cell) (values []float32) {
	for _, c := range cells {
		values = append(values, c.value)
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// screener holds the space that each column uses in turn.
type screener struct {
	sorted []float32
	far    []cell
}

// wrongCells returns a column's values that lie far out, if they repeat as codes
// do or come singly. A run of different ones is an event, and is kept.
func (s *screener) wrongCells(raws []*rawEnvironment, value func(p *rawEnvironment, row int) float32) []cell {
	const probes = 1000
	rows := 0
	for _, p := range raws {
		rows += len(p.rows)
	}
	sorted, far := slices.Grow(s.sorted[:0], 2*probes), s.far[:0]
	defer func() { s.sorted, s.far = sorted, far }()
	for _, p := range raws {
		for row := 0; row < len(p.rows); row += max(rows/probes, 1) {
			if v := value(p, row); drift.Finite(v) {
				sorted = append(sorted, v)
			}
		}
	}
	if slices.Sort(sorted); len(sorted) < manyValues {
		return nil
	}
	b := bulk{sorted[len(sorted)/2], sorted[len(sorted)/2], 1}
	b.grow(sorted, sorted[len(sorted)/4], sorted[len(sorted)*3/4])
	for _, p := range raws {
		for row := range p.rows {
			if v := value(p, row); drift.Finite(v) && !b.holds(v) {
				far = append(far, cell{p, row, v})
			}
		}
	}
	b.grow(distinct(far), b.low, b.high)
	far = slices.DeleteFunc(far, func(c cell) bool { return b.holds(c.value) })
	if len(distinct(far)) <= mostCodes && 5*len(far) <= rows {
		// A value that fills an environment describes the site.
		inEnv := map[*rawEnvironment]int{}
		for _, c := range far {
			inEnv[c.env]++
		}
		return slices.DeleteFunc(far, func(c cell) bool { return inEnv[c.env] == len(c.env.rows) })
	}
	for i := 1; i < len(far); i++ {
		if far[i].env == far[i-1].env && far[i].row == far[i-1].row+1 || 100*len(far) > rows {
			return nil
		}
	}
	return far
}

// bulk is a range of values without a wide gap, and how many different ones it has.
type bulk struct {
	low, high float32
	values    int
}

func (b *bulk) holds(v float32) bool { return v >= b.low && v <= b.high }

// grow takes in sorted values, the nearest first, until one lies far out. Those from low to high never do.
func (b *bulk) grow(sorted []float32, low, high float32) {
	above, _ := slices.BinarySearch(sorted, b.high)
	for below := above - 1; below >= 0 || above < len(sorted); {
		var v float32
		if above == len(sorted) || below >= 0 && b.low-sorted[below] < sorted[above]-b.high {
			v, below = sorted[below], below-1
		} else {
			v, above = sorted[above], above+1
		}
		gap, width := max(b.low-v, v-b.high), b.high-b.low
		if (v < low || v > high) && (b.values >= manyValues && gap > farGap*width || b.values >= fewValue && gap > fewGap*width) {
			continue
		} else if gap > 0 {
			b.low, b.high, b.values = min(b.low, v), max(b.high, v), b.values+1
		}
	}
}

// tellsTarget reports whether the rows of some cells have a target of their own,
// as when a failure drives a sensor to its limit.
func (s *Set) tellsTarget(raws []*rawEnvironment, cells []cell) bool {
	var own, all []float64
	add := func(list []float64, p *rawEnvironment, row int) []float64 {
		if !p.rows[row].labelled || len(s.Targets) == 0 {
			return list
		}
		return append(list, float64(p.y[row*len(s.Targets)]))
	}
	for _, c := range cells {
		own = add(own, c.env, c.row)
	}
	if len(own) <= fewValue {
		return false
	}
	for _, p := range raws {
		for row := range p.rows {
			all = add(all, p, row)
		}
	}
	if len(s.Classes) > 0 {
		class, _ := stat.Mode(own, nil)
		for _, list := range [][]float64{own, all} {
			for i, y := range list {
				if list[i] = 0; y == class {
					list[i] = 1
				}
			}
		}
	}
	mean, deviation := stat.PopMeanStdDev(all, nil)
	return math.Abs(stat.Mean(own, nil)-mean) > deviation*max(1, 3/math.Sqrt(float64(len(own))))
}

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
