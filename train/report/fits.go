package report

import (
	"encoding/base64"
	"fmt"
	"html/template"
	"slices"

	"github.com/holdfast/holdfast/internal/chart"
	"github.com/holdfast/holdfast/train"
)

// figure is a chart, drawn when the template asks for it.
type figure struct{ chart.Chart }

// Source is the figure as a data URL. As an image, its text can never act.
func (f figure) Source() (template.URL, error) {
	svg, err := f.Render("svg")
	return template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg)), err
}

// short cuts a name to fit a figure. Names tend to differ at their ends.
func short(name string, limit int) string {
	if letters := []rune(name); len(letters) > limit {
		return "…" + string(letters[len(letters)-limit+1:])
	}
	return name
}

func seedSection(run *train.Run) section {
	summary := &run.Summary
	places, how := summary.Places()
	s := section{Title: "Spread over seeds"}
	fits := slices.DeleteFunc(slices.Clone(summary.Fits), func(f train.Fitted) bool { return f.Name != summary.Fits[0].Name })
	if len(fits) == 1 || summary.Candidates != nil {
		s.Text = []string{"With --net, --method and --seeds 5 the model averages five seeds, and their spread shows here."}
		return s
	}
	s.Text = []string{fmt.Sprintf("The error of (%s), fitted from %d seeds, %s.", fits[0].Name, len(fits), how)}
	groups := first(places, maxSeries)
	for j, target := range first(run.Schema.Targets, maxTargets) {
		c := chart.Chart{Title: run.Measure(target), Series: []chart.Series{{Kind: chart.Grouped, Name: "one seed"}, {Kind: chart.Grouped, Name: "this model"}}}
		plot := func(series *chart.Series, g int, result train.Result) {
			series.X, series.Y = append(series.X, float64(g)), append(series.Y, result.Errors()[g][j])
		}
		for g, name := range groups {
			c.Groups = append(c.Groups, short(name, 56/len(groups)))
			for _, fit := range fits {
				plot(&c.Series[0], g, fit.Result)
			}
			plot(&c.Series[1], g, summary.Model)
		}
		s.Figures = append(s.Figures, figure{c})
	}
	return s
}

func curveSection(run *train.Run) section {
	s := section{Title: "Training curves", Text: []string{
		"The loss is the squared error of standardised targets. For classes it is the cross-entropy in training, and the Brier score in validation.",
	}}
	var shown []string
	for _, fit := range run.Summary.Fits {
		if slices.Contains(shown, fit.Name) || len(fit.Curve) == 0 {
			continue
		}
		shown = append(shown, fit.Name)
		series := []chart.Series{{Name: "training"}, {Name: "validation"}, {Kind: chart.Scatter, Name: "kept"}}
		penalty := chart.Series{}
		plot := func(series *chart.Series, p train.Point, y float64) {
			series.X, series.Y = append(series.X, float64(p.Step)), append(series.Y, y)
		}
		for _, p := range fit.Curve {
			plot(&series[0], p, p.Training)
			if p.Validation > 0 {
				if plot(&series[1], p, p.Validation); p.Step == fit.Kept {
					plot(&series[2], p, p.Validation)
				}
			}
			if p.Penalty != 0 {
				plot(&penalty, p, p.Penalty)
			}
		}
		series = slices.DeleteFunc(series, func(s chart.Series) bool { return s.X == nil })
		s.Figures = append(s.Figures, figure{chart.Chart{Title: fit.Name, XLabel: "step", YLabel: "loss", LogY: true, Series: series}})
		if penalty.X != nil {
			s.Figures = append(s.Figures, figure{chart.Chart{Title: fit.Name, XLabel: "step", YLabel: "penalty, before its weight", Series: []chart.Series{penalty}}})
		}
	}
	if shown == nil {
		return section{}
	}
	return s
}
