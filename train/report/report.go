// Package report describes a training run in one self-contained HTML page.
package report

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2/maybe"
	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/export"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/internal/search"
)

//go:embed report.html
var pageText string

var pageTemplate = template.Must(template.New("report").Parse(pageText))

// page is what the template shows.
type page struct {
	Title string
	*train.Summary
	Sections []section
}

type section struct {
	Title   string
	Text    []string
	Tables  []table
	Figures []figure
}

type table struct {
	Caption string
	Header  []string
	Rows    []row
}

type row struct {
	Cells  []string
	Marked bool
}

// Bounds that keep the page readable. The run's own files hold the rest.
const (
	maxTargets = 6 // with figures of their own
	maxSeries  = 8 // in one figure
)

// Write saves the report of a run at path.
func Write(ctx context.Context, run *train.Run, path string) error {
	text, err := Render(ctx, run)
	if err != nil {
		return err
	}
	return maybe.WriteFile(path, text, 0o644)
}

// Render returns the report of a run.
func Render(ctx context.Context, run *train.Run) ([]byte, error) {
	if run.Schema.Anomaly {
		p, err := anomalyPage(run)
		if err != nil {
			return nil, err
		}
		return p.render(ctx)
	}
	predictions, err := predictionSection(run)
	if err != nil {
		return nil, err
	}
	exported, failure := export.Export(ctx, export.FromRun(run), export.Options{})
	p := page{Title: strings.Join(run.Schema.Targets, ", "), Summary: &run.Summary, Sections: []section{
		errorSection(run), predictions, intervalSection(run, exported), differenceSection(run), seedSection(run), curveSection(run), int8Section(exported, failure),
	}}
	p.Sections = slices.DeleteFunc(p.Sections, func(s section) bool { return s.Title == "" })
	if run.Summary.Candidates != nil {
		p.Sections = append(p.Sections, candidateSection(run))
	}
	return p.render(ctx)
}

func (p page) render(ctx context.Context) ([]byte, error) {
	var text bytes.Buffer
	if err := pageTemplate.Execute(&text, p); err != nil {
		return nil, err
	}
	return text.Bytes(), ctx.Err()
}

// number shows four significant digits, or all of a whole number's.
func number(x float64) string {
	if size := math.Abs(x); size >= 1e4 && size < 1e9 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 4, 64)
}

func first[T any](list []T, n int) []T { return list[:min(n, len(list))] }

func errorSection(run *train.Run) section {
	summary := &run.Summary
	places, how := summary.Places()
	s := section{Title: "Error in each environment", Text: []string{
		"Each figure comes from a fit that never saw those rows. It flatters this model a little, because it was chosen on them.",
	}}
	if summary.Folds == nil || len(run.Data.Environments) < search.LeastHeldOut {
		s.Text = append(s.Text, "The rows come from environments that the model knows. Expect more error in a new one.")
	}
	results := summary.Compared()
	for j, target := range first(run.Schema.Targets, maxTargets) {
		t := table{Caption: run.Measure(target) + ", " + how, Header: []string{"Environment"}}
		mean := row{Cells: []string{"Mean: the error to expect"}, Marked: true}
		for _, result := range results {
			t.Header, mean.Cells = append(t.Header, result.Name), append(mean.Cells, number(result.Mean(j)))
		}
		for i, place := range places {
			cells := []string{place}
			for _, result := range results {
				cells = append(cells, number(result.Errors()[i][j]))
			}
			t.Rows = append(t.Rows, row{Cells: cells})
		}
		t.Rows = append(t.Rows, mean)
		if run.Unseen != nil {
			t.Header = append(t.Header, "always guessing")
			guesses := run.Guessing(j)
			for i, guess := range append(guesses, stat.Mean(guesses, nil)) {
				t.Rows[i].Cells = append(t.Rows[i].Cells, number(guess))
			}
		}
		s.Tables = append(s.Tables, t)
	}
	if summary.Candidates == nil {
		s.Text = append(s.Text, "To see ERM and a linear model beside this one, leave the method as auto.")
	}
	return s
}

func candidateSection(run *train.Run) section {
	t := table{Caption: run.Measure(run.Schema.Targets[0]), Header: []string{"Candidate", "Score", "Mean", "Worst environment", "Share of the model"}}
	for _, c := range run.Summary.Candidates {
		share := ""
		if c.Share > 0 {
			share = fmt.Sprintf("%.0f%%", 100*c.Share)
		}
		worst := slices.MaxFunc(c.Errors(), slices.Compare)[0]
		t.Rows = append(t.Rows, row{Marked: c.Share > 0, Cells: []string{c.Name, number(c.Score), number(c.Mean(0)), number(worst), share}})
	}
	return section{Title: "All candidates", Tables: []table{t}, Text: []string{
		"The score is the mean over the environments of the root mean squared error: of standardised targets, or of class probabilities.",
	}}
}

func int8Section(result *export.Result, err error) section {
	s := section{Title: "What int8 costs"}
	if err != nil {
		s.Text = []string{"This model cannot be exported: " + err.Error()}
		return s
	}
	s.Text = []string{fmt.Sprintf("The float file has %.1f kB and the int8 file %.1f kB. To compare their speed, run holdfast bench on the device.",
		float64(len(result.Float))/1000, float64(len(result.Int8))/1000)}
	t := table{Caption: "The exported files' " + result.Metric + ", on rows of the training data", Header: []string{"Environment", "Rows", "Float", "int8", "Change"}}
	for _, c := range result.Comparisons {
		change := ""
		if c.Float != 0 {
			change = fmt.Sprintf("%+.2f%%", 100*(c.Int8/c.Float-1))
		}
		t.Rows = append(t.Rows, row{Cells: []string{c.Environment, strconv.Itoa(c.Rows), number(c.Float), number(c.Int8), change}})
	}
	s.Tables = []table{t}
	return s
}
