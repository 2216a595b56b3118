package learn

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/train/network"
)

// Scaling brings features to a mean of 0 and a deviation of 1. Its lists have
// a value for each column: the last axis, or a whole grid as one.
type Scaling struct {
	// Factor is 0 for a column that never varied.
	Mean, Factor []float32
	// Low and High are the range of the scaled values in training.
	Low, High []float32
	// Squashed bends values towards ±squashLimit, so that neither a long tail nor
	// a far environment takes a model where it has seen nothing.
	Squashed bool
}

const squashLimit = 3

// summary describes one column.
type summary struct {
	mean, deviation, low, high float64
	binary                     bool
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
	for _, x := range values {
		s.deviation += square(x - s.mean)
	}
	s.deviation = math.Sqrt(s.deviation / n)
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

// measureScaling finds a scaling of that many columns from a sample of the rows.
func (t *Table) measureScaling(rows []Row, columns int, squashed bool) (Scaling, error) {
	s := Scaling{Squashed: squashed}
	features, err := t.AppendFeatures(nil, Sample(rows, t.SampleSize(t.Width)/4)...)
	if err != nil {
		return s, err
	}
	var row []float32
	for j := range columns {
		values := column(features, j, columns)
		m := summarize(values)
		if m.low == m.high && len(rows) > len(features)/t.Width {
			// The sample may have missed a rare category or event.
			values = values[:0]
			for _, r := range rows {
				if row, err = t.AppendFeatures(row[:0], r); err != nil {
					return s, err
				}
				values = append(values, float64(row[t.Width-columns+j]))
			}
			m = summarize(values)
		}
		if squashed && !m.binary {
			// The middle of a long-tailed column would otherwise be squeezed into a point.
			slices.Sort(values)
			middle := values[len(values)*9/10] - values[len(values)/10]
			m.mean, m.deviation = values[len(values)/2], min(m.deviation, max(middle/2.56, m.deviation/10))
		}
		var factor float64
		switch {
		case m.deviation < 1e-30:
			// Nothing can be learnt of a constant, so it must have no effect.
		case m.binary:
			factor = 2 // by its deviation, a rare category would dwarf the rest
		default:
			factor = 1 / m.deviation
		}
		s.Mean, s.Factor = append(s.Mean, float32(m.mean)), append(s.Factor, float32(factor))
		s.Low, s.High = append(s.Low, float32((m.low-m.mean)*factor)), append(s.High, float32((m.high-m.mean)*factor))
	}
	return s, nil
}

// apply adds the scaling to a graph, and may hold each value within its range in
// training. The zero scaling adds nothing.
func (s Scaling) apply(b *network.Builder, x network.Value, clamped bool) network.Value {
	if s.Mean == nil {
		return x
	}
	z := b.Mul(b.Sub(x, b.Constant(s.Mean)), b.Constant(s.Factor))
	if clamped {
		// It is made of Relu, because onnx-go has neither Clip nor Min.
		spans := slices.Clone(s.High)
		for j := range spans {
			spans[j] -= s.Low[j]
		}
		belowTop := b.Relu(b.Add(b.Scale(b.Relu(b.Sub(z, b.Constant(s.Low))), -1), b.Constant(spans)))
		z = b.Add(b.Scale(belowTop, -1), b.Constant(s.High))
	}
	if s.Squashed {
		z = b.Div(z, b.Sqrt(b.Shift(b.Mul(z, b.Scale(z, 1./squashLimit/squashLimit)), 1)))
	}
	return z
}

// scaler returns the model that scales a table's features.
func (t *Table) scaler(s Scaling) (*runtime.Model, error) {
	b := network.New(0)
	b.Output("scaled", s.apply(b, b.Input("features", t.Shape...), false))
	return Weights{}.Load(b)
}

// Standardised returns the rows' features, each column with a mean of 0 and a deviation of about 1.
func (t *Table) Standardised(rows []Row) ([]float32, error) {
	s, err := t.measureScaling(rows, t.Shape[len(t.Shape)-1], false)
	if err != nil {
		return nil, err
	}
	scaler, err := t.scaler(s)
	if err != nil {
		return nil, err
	}
	return t.Run(scaler, rows)
}
