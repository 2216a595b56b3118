package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/holdfast/holdfast/export"
	"github.com/holdfast/holdfast/internal/chart"
	"github.com/holdfast/holdfast/train"
)

// unseen returns a run's held-out answers. A folder of format 1 has only the rows, so the model is run on them.
func unseen(run *train.Run) ([]train.Unseen, error) {
	if run.Unseen != nil {
		return run.Unseen, nil
	}
	model, err := run.Load()
	if err != nil {
		return nil, err
	}
	var all []train.Unseen
	session, answer := model.NewSession(), make([]float32, len(run.Schema.Targets)*max(len(run.Schema.Classes), 1))
	for i, e := range run.Data.Environments {
		u := train.Unseen{Name: e.Name}
		for row, held := range run.HeldOut[i] {
			if held && err == nil {
				err = session.Run(answer, e.Input(row))
				u.Truth, u.Answers = append(u.Truth, e.Target(row)...), append(u.Answers, answer...)
			}
		}
		all = append(all, u)
	}
	return all, err
}

func predictionSection(run *train.Run) (section, error) {
	s := section{Title: "Prediction against truth", Text: []string{"From fits that never saw these rows."}}
	parts, err := unseen(run)
	if len(run.Schema.Classes) > 0 {
		s.Tables = []table{classTable(run, parts)}
		return s, err
	}
	const points = 900
	var names []string
	targets, rows := len(run.Schema.Targets), 0
	for _, u := range parts {
		names, rows = append(names, u.Name), rows+len(u.Truth)/targets
	}
	for j, target := range first(run.Schema.Targets, maxTargets) {
		c := chart.Chart{Title: target, XLabel: "truth", YLabel: "prediction", Diagonal: true, Series: seriesByEnvironment(names, chart.Scatter)}
		for i, u := range parts {
			series := &c.Series[min(i, maxSeries-1)]
			for at := j; at < len(u.Truth); at += targets * (1 + rows/points) {
				series.X, series.Y = append(series.X, float64(u.Truth[at])), append(series.Y, float64(u.Answers[at]))
			}
		}
		s.Figures = append(s.Figures, figure{c})
	}
	return s, err
}

// classTable is the confusion matrix of the first target.
func classTable(run *train.Run, parts []train.Unseen) table {
	const maxClasses = 12
	classes, targets := len(run.Schema.Classes), len(run.Schema.Targets)
	names := slices.Clone(first(run.Schema.Classes, maxClasses))
	if classes > maxClasses {
		names[maxClasses-1] = "the others"
	}
	var counts [maxClasses][maxClasses]int
	var rows, found [maxClasses]int
	for _, u := range parts {
		for at := 0; at < len(u.Truth); at += targets {
			answer, truth := u.Answers[at*classes:][:classes], int(u.Truth[at])
			said, line := max(slices.Index(answer, slices.Max(answer)), 0), min(truth, maxClasses-1)
			counts[line][min(said, maxClasses-1)]++
			if rows[line]++; said == truth {
				found[line]++
			}
		}
	}
	t := table{Caption: "Rows by true and predicted " + run.Schema.Targets[0], Header: []string{"Truth"}}
	for i, name := range names {
		t.Header = append(t.Header, "said "+name)
		cells := []string{name}
		for _, count := range counts[i][:len(names)] {
			cells = append(cells, strconv.Itoa(count))
		}
		t.Rows = append(t.Rows, row{Cells: append(cells, share(found[i], rows[i]))})
	}
	t.Header = append(t.Header, "Recall")
	return t
}

func share(part, whole int) string {
	if whole == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}

// intervalSection shows how the exported intervals fit the held-out rows.
func intervalSection(run *train.Run, exported *export.Result) section {
	if exported == nil || exported.Monitor == nil || len(exported.Monitor.Targets) == 0 || run.Unseen == nil {
		return section{}
	}
	s := section{Title: "90% intervals", Text: []string{
		"They are calibrated on these rows, so the spread between environments says more than the total. Run holdfast eval on new data for coverage by status.",
	}}
	for j, name := range first(run.Schema.Targets, maxTargets) {
		target := exported.Monitor.Targets[j]
		t := table{Caption: "Intervals of " + name, Header: []string{"Environment", "Mean width", "Coverage", "Uncertain rows", "Their coverage"}}
		for _, u := range run.Unseen {
			var rows, covered [2]int // all, and the uncertain
			width := 0.0
			for at := j; at < len(u.Truth); at += len(run.Schema.Targets) {
				half, kinds := target.HalfWidth, 1
				if u.Errors != nil {
					if half *= u.Errors[at] / target.UsualError; u.Errors[at] > target.UncertainError {
						kinds = 2
					}
				}
				width += 2 * float64(half)
				for kind := range kinds {
					if rows[kind]++; math.Abs(float64(u.Truth[at]-u.Answers[at])) <= float64(half) {
						covered[kind]++
					}
				}
			}
			t.Rows = append(t.Rows, row{Cells: []string{u.Name, number(width / float64(rows[0])), share(covered[0], rows[0]), share(rows[1], rows[0]), share(covered[1], rows[1])}})
		}
		s.Tables = append(s.Tables, t)
	}
	return s
}
