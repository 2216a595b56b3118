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

	"github.com/holdfast/holdfast/export"
	"github.com/holdfast/holdfast/train"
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
	predictions, err := predictionSection(run)
	if err != nil {
		return nil, err
	}
	p := page{Title: strings.Join(run.Schema.Targets, ", "), Summary: &run.Summary, Sections: []section{
		errorSection(run), predictions, differenceSection(run), seedSection(run), curveSection(run), int8Section(ctx, run),
	}}
	if run.Summary.Candidates != nil {
		p.Sections = append(p.Sections, candidateSection(run))
	}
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
	s := section{Title: "Error in each environment", Text: []string{
		"Validation rows were kept out of fitting, but come from environments that the model knows. Expect more error in a new one.",
	}}
	results := summary.Compared()
	add := func(caption string, places []string, errors func(train.Result) []train.Errors) {
		for j, target := range first(run.Schema.Targets, maxTargets) {
			t := table{Caption: run.Measure(target) + caption, Header: []string{"Environment"}}
			for _, result := range results {
				t.Header = append(t.Header, result.Name)
			}
			for i, place := range places {
				cells := []string{place}
				for _, result := range results {
					cells = append(cells, number(errors(result)[i][j]))
				}
				t.Rows = append(t.Rows, row{Cells: cells})
			}
			s.Tables = append(s.Tables, t)
		}
	}
	if summary.Folds != nil {
		s.Text = append(s.Text, "Held-out figures come from fits that never saw those rows' environment, and are the better guide. "+
			"They flatter this model a little, because it was chosen on them.")
		add(", held out", summary.Folds, func(r train.Result) []train.Errors { return r.HeldOut })
	}
	add(", on validation rows", summary.Groups, func(r train.Result) []train.Errors { return r.Validation })
	if summary.Candidates == nil {
		s.Text = append(s.Text, "To see ERM and a linear model beside this one, leave the method as auto.")
	}
	return s
}

func candidateSection(run *train.Run) section {
	t := table{Caption: "Errors are the worst environment's: " + run.Measure(run.Schema.Targets[0]),
		Header: []string{"Candidate", "Score", "Of which instability", "Held out", "Validation", "Share of the model"}}
	worst := func(errors []train.Errors) string {
		if len(errors) == 0 {
			return ""
		}
		return number(slices.MaxFunc(errors, slices.Compare)[0])
	}
	for _, c := range run.Summary.Candidates {
		share := ""
		if c.Share > 0 {
			share = fmt.Sprintf("%.0f%%", 100*c.Share)
		}
		t.Rows = append(t.Rows, row{Marked: c.Share > 0, Cells: []string{c.Name, number(c.Score), number(c.Charge), worst(c.HeldOut), worst(c.Validation), share}})
	}
	return section{Title: "All candidates", Tables: []table{t}, Text: []string{
		"The score is the squared error to expect in the next environment, of standardised targets or of class probabilities. " +
			"It lies halfway between the mean and the worst environment, plus a charge when the prediction's relation to the truth differs between environments.",
		"A clamped model holds each input within its range in training; levels are inputs that hardly vary within an environment. Noise is added to the inputs in training only.",
	}}
}

func int8Section(ctx context.Context, run *train.Run) section {
	s := section{Title: "What int8 costs"}
	result, err := export.Export(ctx, export.FromRun(run), export.Options{})
	if err != nil {
		s.Text = []string{"This model cannot be exported: " + err.Error()}
		return s
	}
	s.Text = []string{fmt.Sprintf("The float file has %.1f kB and the int8 file %.1f kB. To compare their speed, run holdfast bench on the device.",
		float64(len(result.Float))/1000, float64(len(result.Int8))/1000)}
	t := table{Caption: "The exported files' " + result.Metric, Header: []string{"Environment", "Rows", "Float", "int8", "Change"}}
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
