package dataset

import (
	"math"
	"slices"
	"strconv"
	"strings"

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

// reader gives one column's value in a row, or NaN.
type reader func(p *rawEnvironment, row int) float32

// screen finds the values that no sensor or laboratory can have meant, such as
// 65535 among temperatures. Such a target is dropped, and such an input is missing.
func (s *Set) screen(raws []*rawEnvironment) {
	var screen screener
	var targets, inputs []reader
	for j := range s.Targets {
		targets = append(targets, func(p *rawEnvironment, row int) float32 {
			if !p.rows[row].labelled {
				return float32(math.NaN())
			}
			return p.y[row*len(s.Targets)+j]
		})
	}
	size := s.ReadingSize()
	for j := 0; j < size && len(s.Features) > 0; j++ {
		inputs = append(inputs, func(p *rawEnvironment, row int) float32 { return p.x[row*size+j] })
	}
	for j := 0; j < len(s.Targets) && len(s.Classes) == 0; j++ {
		wrong := unexplained(raws, screen.farCells(raws, targets[j]), 0, inputs, false)
		for _, c := range wrong {
			c.env.rows[c.row].labelled = false
		}
		s.noteWrong(wrong, 0, "left out", s.Targets[j])
	}
	for j, at := 0, 0; j < len(s.Features) && s.Imputes; j, at = j+1, at+s.Features[j].Width() {
		f := &s.Features[j]
		if len(f.Categories) > 0 {
			continue
		}
		wrong := unexplained(raws, screen.farCells(raws, inputs[at]), f.Offset, targets, len(s.Classes) > 0)
		for _, c := range wrong {
			c.env.x[c.row*size+at] = float32(math.NaN())
		}
		if codes := distinct(wrong); len(codes) > 0 && len(codes) <= mostCodes {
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

func countRows(raws []*rawEnvironment) (rows int) {
	for _, p := range raws {
		rows += len(p.rows)
	}
	return rows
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

// farCells returns a column's values that lie far out, if they repeat as codes
// do or come singly. A run of different ones is an event, and is kept.
func (s *screener) farCells(raws []*rawEnvironment, value reader) []cell {
	const probes = 1000
	rows := countRows(raws)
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

// isCode reports whether a value is of the kind that devices and loggers give for a
// failure: all nines, the end of an integer's range, or a round negative number.
func isCode(value float64) bool {
	digits, _, _ := strings.Cut(strconv.FormatFloat(math.Abs(value), 'e', -1, 32), "e")
	digits = strings.ReplaceAll(digits, ".", "")
	n, _ := strconv.ParseUint(digits, 10, 64) // it has only digits
	return len(digits) > 1 && strings.Trim(digits[:len(digits)-1], "9") == "" && digits[len(digits)-1] >= '8' ||
		n > 100 && (n&(n+1) == 0 || n&(n-1) == 0) || value < 0 && len(digits) == 1 || math.Abs(value) > 1e9
}

// unexplained keeps the far cells that cannot be real. Zero is a machine at rest.
// Other values must look like codes or be rare, and the other columns must be as usual in their rows.
func unexplained(raws []*rawEnvironment, far []cell, offset float64, others []reader, classes bool) (wrong []cell) {
	const rare = 0.005
	var codes, rest []cell
	for _, c := range far {
		if value := float64(c.value) + offset; isCode(value) {
			codes = append(codes, c)
		} else if value != 0 {
			rest = append(rest, c)
		}
	}
	rows := countRows(raws)
	// Codes come in runs, when anything may be unusual by chance, so they take a whole deviation.
	if len(codes) <= fewValue || !standOut(raws, codes, others, classes, 1) {
		wrong = codes
	}
	if len(rest) > 0 && float64(len(rest)) <= max(1, rare*float64(rows)) && !standOut(raws, rest, others, classes, 0) {
		wrong = append(wrong, rest...)
	}
	return wrong
}

// standOut reports whether some cells' rows differ from all in any column, by more
// than chance allows and by at least so many deviations.
func standOut(raws []*rawEnvironment, cells []cell, columns []reader, classes bool, deviations float64) bool {
	chance := math.Sqrt(2 * math.Log(200*float64(len(columns))))
	var own, all []float64
	add := func(list []float64, value float32) []float64 {
		if drift.Finite(value) {
			return append(list, float64(value))
		}
		return list
	}
	for _, value := range columns {
		own, all = own[:0], all[:0]
		for _, c := range cells {
			own = add(own, value(c.env, c.row))
		}
		for _, p := range raws {
			for row := 0; row < len(p.rows); row += 1 + len(p.rows)/10_000 {
				all = add(all, value(p, row))
			}
		}
		if classes && len(own) > 0 {
			class := slices.Sorted(slices.Values(own))[len(own)/2]
			for _, list := range [][]float64{own, all} {
				for i, y := range list {
					if list[i] = 0; y == class {
						list[i] = 1
					}
				}
			}
		}
		mean, deviation := stat.PopMeanStdDev(all, nil)
		if math.Abs(stat.Mean(own, nil)-mean) > deviation*max(deviations, chance/math.Sqrt(float64(len(own)))) {
			return true
		}
	}
	return false
}
