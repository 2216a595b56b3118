package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/internal/chart"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
)

// seriesByEnvironment has a series for each environment. The last takes all
// those past maxSeries.
func seriesByEnvironment(names []string, kind chart.Kind) []chart.Series {
	var series []chart.Series
	for _, name := range first(names, maxSeries) {
		series = append(series, chart.Series{Kind: kind, Name: short(name, 18)})
	}
	if len(names) > maxSeries {
		series[maxSeries-1].Name = "the others"
	}
	return series
}

// quantity is a number that each row has, and how it varies.
type quantity struct {
	name  string
	value func(reading, target []float32) float64
	// between is the share of its variance that lies between environments.
	between, lowest, highest float64
}

// quantities lists the targets, then what can be said of the newest reading.
func quantities(schema dataset.Schema) (targets, inputs []quantity) {
	for j, name := range first(schema.Targets, maxTargets) {
		if len(schema.Classes) > 0 {
			name += " (class number)"
		}
		targets = append(targets, quantity{name: name, value: func(_, y []float32) float64 { return float64(y[j]) }})
	}
	if len(schema.Grid) > 1 {
		return targets, []quantity{
			{name: "mean of the grid", value: func(x, _ []float32) (mean float64) {
				for _, cell := range x {
					mean += float64(cell) / float64(len(x))
				}
				return mean
			}},
			{name: "largest cell", value: func(x, _ []float32) float64 { return float64(slices.Max(x)) }},
		}
	}
	for j, name := range train.InputNames(schema) {
		inputs = append(inputs, quantity{name: name, value: func(x, _ []float32) float64 { return float64(x[j]) }})
	}
	return targets, inputs
}

// values returns the quantity for each row of each environment.
func (q *quantity) values(set *dataset.Set) [][]float64 {
	values, older := make([][]float64, len(set.Environments)), set.InputSize()-set.ReadingSize()
	for e := range values {
		environment := &set.Environments[e]
		for i := range environment.Rows {
			values[e] = append(values[e], q.value(environment.Input(i)[older:], environment.Target(i)))
		}
	}
	return values
}

func (q *quantity) measure(set *dataset.Set) {
	var means []float64
	within := 0.0
	for _, values := range q.values(set) {
		mean, variance := stat.PopMeanVariance(values, nil)
		if means = append(means, mean); len(values) > 1 {
			within += variance / float64(len(set.Environments))
		}
	}
	q.lowest, q.highest = slices.Min(means), slices.Max(means)
	if q.lowest < q.highest {
		between := stat.PopVariance(means, nil)
		q.between = between / math.Max(between+within, 1e-300)
	}
}

func differenceSection(run *train.Run) section {
	set := run.Data
	s := section{Title: "How the environments differ"}
	if len(set.Environments) == 1 {
		s.Text = []string{"The data has one environment. Give a file for each site or period, or name their column with --env, to see what changes between them."}
		return s
	}
	targets, inputs := quantities(set.Schema)
	all := slices.Concat(targets, inputs)
	for i := range all {
		all[i].measure(set)
	}
	slices.SortStableFunc(all[len(targets):], func(a, b quantity) int { return cmp.Compare(b.between, a.between) })
	s.Text = []string{"The target, then the inputs that differ most. A large share means that environments hardly overlap there, so the next may lie outside them all."}
	t := table{Caption: "Means of the environments", Header: []string{"Column", "Lowest", "Highest", "Share of variance between environments"}}
	for i, q := range first(all, len(targets)+10) {
		t.Rows = append(t.Rows, row{Marked: i < len(targets), Cells: []string{q.name, number(q.lowest), number(q.highest), fmt.Sprintf("%.1f%%", 100*q.between)}})
	}
	s.Tables = []table{t}
	var names []string
	for _, e := range set.Environments {
		names = append(names, e.Name)
	}
	for _, q := range first(all, len(targets)+3) {
		c := chart.Chart{Title: q.name, YLabel: "density", Series: seriesByEnvironment(names, chart.Histogram)}
		for e, values := range q.values(set) {
			series := &c.Series[min(e, maxSeries-1)]
			series.X = append(series.X, values...)
		}
		s.Figures = append(s.Figures, figure{c})
	}
	return s
}
