package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/internal/chart"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
)

// answer is what the model said of one validation row.
type answer struct {
	environment       int
	prediction, truth []float32
}

// answers runs the model on up to limit validation rows, evenly spread.
func answers(run *train.Run, limit int) ([]answer, error) {
	model, err := run.Load()
	if err != nil {
		return nil, err
	}
	var rows [][2]int
	for e, mask := range run.HeldOut {
		for i, held := range mask {
			if held {
				rows = append(rows, [2]int{e, i})
			}
		}
	}
	session, all := model.NewSession(), make([]answer, min(limit, len(rows)))
	for n := range all {
		r := rows[n*len(rows)/len(all)]
		e := &run.Data.Environments[r[0]]
		all[n] = answer{environment: r[0], prediction: make([]float32, model.OutputSize()), truth: e.Target(r[1])}
		if err := session.Run(all[n].prediction, e.Input(r[1])); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func predictionSection(run *train.Run) (section, error) {
	s := section{Title: "Prediction against truth", Text: []string{"On a sample of the validation rows."}}
	if len(run.Schema.Classes) > 0 {
		all, err := answers(run, 5000)
		s.Tables = []table{classTable(run.Schema, all)}
		return s, err
	}
	all, err := answers(run, 900)
	for j, target := range first(run.Schema.Targets, maxTargets) {
		c := chart.Chart{Title: target, XLabel: "truth", YLabel: "prediction", Diagonal: true, Series: seriesByEnvironment(run.Data, chart.Scatter)}
		for _, a := range all {
			series := &c.Series[min(a.environment, maxSeries-1)]
			series.X, series.Y = append(series.X, float64(a.truth[j])), append(series.Y, float64(a.prediction[j]))
		}
		s.Figures = append(s.Figures, figure{c})
	}
	return s, err
}

// seriesByEnvironment has a series for each environment. The last takes all
// those past maxSeries.
func seriesByEnvironment(set *dataset.Set, kind chart.Kind) []chart.Series {
	var series []chart.Series
	for _, e := range first(set.Environments, maxSeries) {
		series = append(series, chart.Series{Kind: kind, Name: short(e.Name, 18)})
	}
	if len(set.Environments) > maxSeries {
		series[maxSeries-1].Name = "the others"
	}
	return series
}

// classTable is the confusion matrix of the first target.
func classTable(schema dataset.Schema, all []answer) table {
	const maxClasses = 12
	names := slices.Clone(first(schema.Classes, maxClasses))
	if len(schema.Classes) > maxClasses {
		names[maxClasses-1] = "the others"
	}
	var counts [maxClasses][maxClasses]int
	for _, a := range all {
		predicted := max(slices.Index(a.prediction, slices.Max(a.prediction)), 0)
		counts[min(int(a.truth[0]), maxClasses-1)][min(predicted, maxClasses-1)]++
	}
	t := table{Caption: "Rows by true and predicted " + schema.Targets[0], Header: []string{"Truth"}}
	for i, name := range names {
		t.Header = append(t.Header, "said "+name)
		cells := []string{name}
		for _, count := range counts[i][:len(names)] {
			cells = append(cells, strconv.Itoa(count))
		}
		t.Rows = append(t.Rows, row{Cells: cells})
	}
	return t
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
	for _, q := range first(all, len(targets)+3) {
		c := chart.Chart{Title: q.name, YLabel: "density", Series: seriesByEnvironment(set, chart.Histogram)}
		for e, values := range q.values(set) {
			series := &c.Series[min(e, maxSeries-1)]
			series.X = append(series.X, values...)
		}
		s.Figures = append(s.Figures, figure{c})
	}
	return s
}
