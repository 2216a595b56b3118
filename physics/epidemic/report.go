package epidemic

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"text/tabwriter"

	"github.com/google/renameio/v2/maybe"
	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/export"
	"github.com/holdfast/holdfast/internal/chart"
)

// published holds the paper's figures. It gives no ceiling.
var published = Findings{
	Rates:         []RateError{{LSTM: 6.2e-5}, {LSTM: 6.5e-5}, {LSTM: 0.1}, {LSTM: 0.9}},
	PositiveShare: 0.484, Raw: []float64{0.497}, Signs: []float64{0.745}, Pipeline: []float64{0.743}, T: 200.69,
}

// PrintFindings writes a table with the paper's figures beside each study's.
func PrintFindings(out io.Writer, studies []*Findings) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	line := func(name string, inPaper bool, cell func(*Findings) string) {
		paper := "-"
		if inPaper {
			paper = cell(&published)
		}
		fmt.Fprintf(table, "%s\t%s", name, paper)
		for _, f := range studies {
			fmt.Fprintf(table, "\t%s", cell(f))
		}
		fmt.Fprintln(table)
	}
	share := func(values ...float64) string { return fmt.Sprintf("%.3f", stat.Mean(values, nil)) }
	line("shifted epidemics", true, func(f *Findings) string {
		if f == &published {
			return "paper"
		}
		return fmt.Sprint("step ", f.Step)
	})
	line("share with positive polarity", true, func(f *Findings) string { return share(f.PositiveShare) })
	line("accuracy from raw states", true, func(f *Findings) string { return share(f.Raw...) })
	line("accuracy from loop signs", true, func(f *Findings) string { return share(f.Signs...) })
	line("ceiling for loop signs", false, func(f *Findings) string { return share(f.Ceiling) })
	line("accuracy of the LSTM pipeline", true, func(f *Findings) string { return share(f.Pipeline...) })
	line("t, signs against states", true, func(f *Findings) string { return fmt.Sprintf("%.1f", f.T) })
	line("p", false, func(f *Findings) string { return fmt.Sprintf("%.1g", f.P) })
	for k, name := range RateNames {
		line(name+" error, LSTM", true, func(f *Findings) string { return fmt.Sprintf("%.3g", f.Rates[k].LSTM) })
		line(name+" error, constant", false, func(f *Findings) string { return fmt.Sprintf("%.3g", f.Rates[k].Constant) })
	}
	return table.Flush()
}

// Save writes findings.json, accuracy.svg and the exported classifier into a folder.
func (f *Findings) Save(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	text, err := json.MarshalIndent(f, "", "  ")
	if err != nil {
		return err
	}
	if err := maybe.WriteFile(filepath.Join(dir, "findings.json"), append(text, '\n'), 0o644); err != nil {
		return err
	}
	rounds := make([]float64, len(f.Signs))
	for i := range rounds {
		rounds[i] = float64(i + 1)
	}
	plot := chart.Chart{
		Title: fmt.Sprint("Shifted epidemics, step ", f.Step), XLabel: "set of 100 epidemics", YLabel: "accuracy", Width: 560, Height: 300,
		Series: []chart.Series{
			{Name: "loop signs", X: rounds, Y: f.Signs},
			{Name: "raw states", X: rounds, Y: f.Raw},
			{Name: "LSTM pipeline", X: rounds, Y: f.Pipeline},
		},
	}
	if err := plot.Save(filepath.Join(dir, "accuracy.svg")); err != nil {
		return err
	}
	exported, err := export.Export(ctx, export.FromRun(f.Classifier), export.Options{})
	if err != nil {
		return err
	}
	return exported.Write(dir)
}
