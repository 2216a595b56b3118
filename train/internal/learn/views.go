package learn

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/train/network"
)

// WithHistory is a reading and its history.
var WithHistory = &View{Name: "history", History: true, Build: func(b *network.Builder, in Inputs) network.Value {
	return b.Concat(0, in.Complete, in.History)
}}

// Summaries describe each channel of a window: its mean, the differences between
// moving averages over ever longer spans, its trend, its spread and the size of its steps.
var Summaries = &View{Name: "summaries", Build: func(b *network.Builder, in Inputs) network.Value {
	rows := in.Complete.Shape()[0]
	x := b.Transpose(b.Reshape(in.Complete, rows, -1), 1, 0)
	var filters [][]float32
	for halfLife := 0.0; halfLife < float64(rows); halfLife = max(1, 4*halfLife, math.Floor(float64(rows)/64)) {
		filters = append(filters, filter(rows, func(age float64) float64 { return math.Exp2(-age / max(halfLife, 1e-3)) }, true))
	}
	middle := float64(rows-1) / 2
	filters = append(filters, filter(rows, func(float64) float64 { return 1 }, true), filter(rows, func(age float64) float64 { return (middle - age) / (middle * middle) }, false))
	var matrix []float32
	for row := range rows {
		for _, f := range filters {
			matrix = append(matrix, f[row])
		}
	}
	// Differences from the newest value keep their digits in a long sum.
	newest := b.Slice(x, 1, rows-1, rows)
	x = b.Sub(x, newest)
	smoothed := b.MatMul(x, b.Constant(matrix, rows, len(filters)))
	averages := len(filters) - 1
	centred := b.Sub(x, b.Slice(smoothed, 1, averages-1, averages))
	return b.Flatten(b.Concat(1,
		b.Add(b.Slice(smoothed, 1, averages-1, averages), newest),
		b.Sub(b.Slice(smoothed, 1, 0, averages-1), b.Slice(smoothed, 1, 1, averages)), b.Slice(smoothed, 1, averages, averages+1),
		b.Sqrt(b.Mean(b.Mul(centred, centred), 1)), b.Mean(b.Abs(b.Sub(b.Slice(x, 1, 1, rows), b.Slice(x, 1, 0, rows-1))), 1)))
}}

// filter weighs a window's rows, oldest first, by their age.
func filter(rows int, weight func(age float64) float64, sumToOne bool) []float32 {
	weights, total := make([]float32, rows), 0.0
	for age := range rows {
		total += weight(float64(age))
	}
	if !sumToOne {
		total = 1
	}
	for age := range rows {
		// Subnormal numbers are slow.
		if w := weight(float64(age)) / total; math.Abs(w) > 1e-12 {
			weights[rows-1-age] = float32(w)
		}
	}
	return weights
}

// Logarithms returns the view that takes them of each input with a long tail and no
// negative value, or nil if there is none. A power law is a line in it.
func (d *Data) Logarithms() *View {
	const leastSkew = 1
	rows := Sample(d.All(), 2000)
	var columns []int
	var shifts []float32
	for j := range d.ReadingSize() {
		var values []float64
		for _, row := range rows {
			if x := d.Reading(row)[j]; drift.Finite(x) {
				values = append(values, float64(x))
			}
		}
		slices.Sort(values)
		if distinct := slices.Compact(slices.Clone(values)); len(distinct) > 3 && values[0] >= 0 && stat.Skew(values, nil) > leastSkew {
			columns, shifts = append(columns, j), append(shifts, float32(distinct[1]/2))
		}
	}
	if columns == nil {
		return nil
	}
	// Each such column gives way to its logarithm, which follows the reading.
	order := make([]int, d.ReadingSize())
	for j := range order {
		if order[j] = j; slices.Contains(columns, j) {
			order[j] = len(order) + slices.Index(columns, j)
		}
	}
	return &View{Name: "logarithms", Build: func(b *network.Builder, in Inputs) network.Value {
		logs := b.Log(b.Add(b.Relu(b.Gather(in.Complete, 0, columns...)), b.Constant(shifts)))
		return b.Gather(b.Concat(0, in.Complete, logs), 0, order...)
	}}
}
