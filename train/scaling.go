package train

import (
	"errors"
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/train/network"
)

// moments are the mean and the deviation of each target.
type moments struct{ Mean, Deviation []float32 }

// scaling brings features to a mean of 0 and a deviation of 1. Its lists have
// a value for each column: the last axis, or a whole grid as one.
type scaling struct {
	// Floor is above 0 for a column that is taken in logarithms, and is the
	// least value that it may have.
	Floor []float32
	// Factor is 0 for a column that is left out.
	Mean, Factor []float32
	// Low and High are the range of the scaled values in training.
	Low, High []float32
}

// summary describes one column.
type summary struct {
	mean, deviation, skew, low, high float64
	binary                           bool
}

func summarize(values []float64) summary {
	s := summary{low: slices.Min(values), high: slices.Max(values), binary: true}
	n := float64(len(values))
	for _, x := range values {
		s.mean += x
		s.binary = s.binary && (x == 0 || x == 1)
	}
	if s.mean /= n; s.low == s.high {
		return s
	}
	var squares, cubes float64
	for _, x := range values {
		x -= s.mean
		squares, cubes = squares+x*x, cubes+x*x*x
	}
	s.deviation = math.Sqrt(squares / n)
	s.skew = cubes / n / (square(s.deviation) * s.deviation)
	return s
}

// column copies column c of values, which has the given number of columns.
func column(values []float32, c, columns int) []float64 {
	copied := make([]float64, len(values)/columns)
	for i := range copied {
		copied[i] = float64(values[i*columns+c])
	}
	return copied
}

func takeLogs(values []float64, floor float64) []float64 {
	for i, x := range values {
		values[i] = math.Log(max(x, floor))
	}
	return values
}

// measureTargets returns the moments of the targets, or of their logarithms.
// Classes are left as they are.
func (t *trainer) measureTargets(rows []row, logs bool) moments {
	var m moments
	values := make([]float64, len(rows))
	for j := range t.set.Targets {
		for i, r := range rows {
			values[i] = float64(t.target(r)[j])
		}
		if logs {
			takeLogs(values, 0)
		}
		s := summarize(values)
		if t.classifies() {
			s.mean, s.deviation = 0, 1
		}
		// A constant target gets a deviation too small to show in the answer.
		m.Mean = append(m.Mean, float32(s.mean))
		m.Deviation = append(m.Deviation, float32(max(s.deviation, 1e-7*math.Abs(s.mean), 1e-30)))
	}
	return m
}

func (t *trainer) classifies() bool { return len(t.set.Classes) > 0 }

// featuresOf returns the rows' features, end to end.
func (t *trainer) featuresOf(rows []row) ([]float32, error) {
	inputs := t.inputs(rows)
	if t.features == nil {
		return inputs, nil
	}
	features := make([]float32, len(rows)*array.Size(t.shape))
	if err := t.features.NewSession().Run(features, inputs); err != nil {
		return nil, err
	}
	if !drift.AllFinite(features) {
		return nil, errors.New("the feature graph gives a NaN or an infinity on the training rows")
	}
	return features, nil
}

// isImage reports whether the features are cells of one kind, laid out in space.
func (t *trainer) isImage() bool { return len(t.shape) > 1 && len(t.set.Grid) > 1 }

// columns is how many of the features are scaled apart for a network.
func (t *trainer) columns(net Net) int {
	if t.isImage() && net.kind != kindLSTM || len(t.shape) == 1 && net.kind == kindLeNet {
		return 1
	}
	return t.shape[len(t.shape)-1]
}

// measureScaling finds the scaling of candidate c from a sample of the rows.
func (t *trainer) measureScaling(c candidate, rows []row) (scaling, error) {
	features, err := t.featuresOf(sample(rows, t.sampleSize()))
	if err != nil {
		return scaling{}, err
	}
	var s scaling
	columns := t.columns(c.net)
	for j := range columns {
		values := column(features, j, columns)
		if t.features == nil && slices.Min(values) == slices.Max(values) {
			// The sample may have missed a rare category or event.
			values = values[:0]
			for _, r := range rows {
				values = append(values, float64(t.input(r)[t.set.InputSize()-columns+j]))
			}
		}
		var floor, factor float64
		if c.logs != nil && c.logs[j] > 0 {
			floor = c.logs[j]
			takeLogs(values, floor)
		}
		m := summarize(values)
		switch {
		case m.deviation < 1e-30 || c.without != nil && c.without.unstable[j]:
			// Nothing can be learnt of a constant, so it must have no effect.
		case m.binary:
			factor = 2 // by its deviation, a rare category would dwarf the rest
		default:
			factor = 1 / m.deviation
		}
		s.Floor, s.Mean, s.Factor = append(s.Floor, float32(floor)), append(s.Mean, float32(m.mean)), append(s.Factor, float32(factor))
		s.Low, s.High = append(s.Low, float32((m.low-m.mean)*factor)), append(s.High, float32((m.high-m.mean)*factor))
	}
	return s, nil
}

// apply adds the scaling to a graph. The zero scaling adds nothing.
func (s scaling) apply(b *network.Builder, x network.Value) network.Value {
	if s.Mean == nil {
		return x
	}
	if slices.Max(s.Floor) > 0 {
		var floor, logged, plain []float32
		for _, f := range s.Floor {
			if f > 0 {
				floor, logged, plain = append(floor, f), append(logged, 1), append(plain, 0)
			} else {
				floor, logged, plain = append(floor, 1), append(logged, 0), append(plain, 1)
			}
		}
		logs := b.Log(b.Add(b.Relu(b.Sub(x, b.Constant(floor))), b.Constant(floor)))
		x = b.Add(b.Mul(logs, b.Constant(logged)), b.Mul(x, b.Constant(plain)))
	}
	return b.Mul(b.Sub(x, b.Constant(s.Mean)), b.Constant(s.Factor))
}

// clamping says which inputs a model holds within their range in training.
type clamping int

const (
	clampNone clamping = iota
	// clampLevels holds the inputs that hardly vary within an environment. The
	// data shows their effect at only as many points as it has environments.
	clampLevels
	clampAll
)

// levelColumns marks the columns whose variance lies between environments, or
// returns nil if there are none.
func (t *trainer) levelColumns() ([]bool, error) {
	columns := t.columns(Linear())
	means, within := make([][]float64, columns), make([]float64, columns)
	for _, g := range t.groups {
		features, err := t.featuresOf(sample(g.fit, t.sampleSize()/len(t.groups)))
		if err != nil {
			return nil, err
		}
		for j := range columns {
			s := summarize(column(features, j, columns))
			means[j], within[j] = append(means[j], s.mean), within[j]+s.deviation*s.deviation/float64(len(t.groups))
		}
	}
	levels := make([]bool, columns)
	for j := range levels {
		levels[j] = summarize(means[j]).deviation > 3*math.Sqrt(within[j])
	}
	if !slices.Contains(levels, true) {
		return nil, nil
	}
	return levels, nil
}

// scaled adds a scaling and a clamping to a graph. The clamp is made of Relu,
// because onnx-go has neither Clip nor Min.
func (t *trainer) scaled(b *network.Builder, features network.Value, s scaling, c clamping) network.Value {
	z := s.apply(b, features)
	if c == clampNone {
		return z
	}
	spans, held, free := slices.Clone(s.High), make([]float32, len(s.High)), make([]float32, len(s.High))
	for j := range spans {
		if spans[j] -= s.Low[j]; c == clampAll || t.levels[j] {
			held[j] = 1
		}
		free[j] = 1 - held[j]
	}
	belowTop := b.Relu(b.Add(b.Scale(b.Relu(b.Sub(z, b.Constant(s.Low))), -1), b.Constant(spans)))
	clamped := b.Add(b.Scale(belowTop, -1), b.Constant(s.High))
	if c == clampAll {
		return clamped
	}
	return b.Add(b.Mul(clamped, b.Constant(held)), b.Mul(z, b.Constant(free)))
}
