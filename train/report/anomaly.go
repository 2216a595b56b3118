package report

import (
	"slices"

	"github.com/holdfast/holdfast/internal/chart"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/train"
)

// anomalyPage describes a model of what is normal.
func anomalyPage(run *train.Run) (page, error) {
	cells := run.Summary.NormalTable()
	t := table{Caption: "From fits that never saw these rows", Header: cells[0]}
	for _, line := range cells[1:] {
		t.Rows = append(t.Rows, row{Cells: line})
	}
	scores, err := scoreChart(run)
	s := section{Title: "Scores of normal rows", Tables: []table{t}, Figures: []figure{{scores}}, Text: []string{
		"One normal row in 10 may score above 1, one in 100 above 2, and one in 1,000 above 3, where a row is flagged by default.",
		"A stretch that stands out may not have been normal. Leave it out and train again, or the model will accept its like.",
	}}
	return page{Title: "what is normal", Summary: &run.Summary, Sections: []section{s, differenceSection(run)}}, err
}

// scoreChart plots the highest score in each stretch of the run's rows.
func scoreChart(run *train.Run) (chart.Chart, error) {
	const points = 900
	var names []string
	for _, e := range run.Data.Environments {
		names = append(names, e.Name)
	}
	c := chart.Chart{Title: "The training rows", XLabel: "row", YLabel: "score", Series: seriesByEnvironment(names, chart.Scatter)}
	model, err := run.Load()
	if err != nil {
		return c, err
	}
	var results [][]float32
	for _, output := range model.Outputs() {
		results = append(results, make([]float32, output.Size))
	}
	score := results[slices.IndexFunc(model.Outputs(), func(o runtime.Output) bool { return o.Name == schema.ScoreOutput })]
	session, stretch, at := model.NewSession(), 1+run.Data.Rows()/points, 0
	var x []float32
	for i, e := range run.Data.Environments {
		series := &c.Series[min(i, maxSeries-1)]
		for row := range e.Rows {
			x = e.AppendInput(x[:0], row)
			if err := session.RunWithHistory(results, x); err != nil {
				return c, err
			}
			if at++; row%stretch == 0 {
				series.X, series.Y = append(series.X, float64(at)), append(series.Y, 0)
			}
			series.Y[len(series.Y)-1] = max(series.Y[len(series.Y)-1], float64(score[0]))
		}
	}
	return c, nil
}
