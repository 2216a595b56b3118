// Package demo takes one material through the whole of Holdfast: it labels
// blocks, trains on them, exports the model, and streams a material whose
// contrast drifts away from training and back.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"text/tabwriter"

	"github.com/holdfast/holdfast/export"
	"github.com/holdfast/holdfast/internal/chart"
	"github.com/holdfast/holdfast/physics/mechanics"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/stream"
	"github.com/holdfast/holdfast/train"
)

var trainingContrasts, streamContrasts = []float64{100, 90}, []float64{100, 50, 25, 10, 90}

// Demo says where to work, and on how much.
type Demo struct {
	// Dir becomes a run folder, with the exported models and a data folder.
	Dir string
	// Rows is the size of each training environment. Each stage of the stream has a quarter.
	Rows int
	// Steps is how long each network trains.
	Steps         int
	Out, Progress io.Writer
}

// Run does each step, and tells Out about it.
func (d Demo) Run(ctx context.Context) error {
	if err := train.CheckFolder(d.Dir); err != nil {
		return err
	}
	fmt.Fprintf(d.Out, "1. Label: finite elements give the strain energy of %d stiff strokes in a soft sheet,\n   100 and 90 times as stiff as the sheet.\n", 2*d.Rows)
	sets, err := d.label(ctx, trainingContrasts, d.Rows, 1)
	if err != nil {
		return err
	}

	fmt.Fprintln(d.Out, "2. Train: the energy network, which has the physics built in, and LeNet to compare.")
	options := train.Options{Net: train.LeNet(), Method: train.ERM, Recipe: train.Recipe{Steps: d.Steps}, Validation: train.Blocks, Seed: 1, Progress: d.Progress}
	plain, err := train.Fit(ctx, mechanics.Dataset(sets...), options)
	if err != nil {
		return err
	}
	options.Net, options.Dir, options.Task = train.Energy(), d.Dir, "strain-energy"
	run, err := train.Fit(ctx, mechanics.Dataset(sets...), options)
	if err != nil {
		return err
	}

	fmt.Fprintln(d.Out, "3. Export: float32 and int8 ONNX files, each with a calibrated monitor.")
	exported, err := export.Export(ctx, export.FromRun(run), export.Options{})
	if err != nil {
		return err
	}
	if err := exported.Write(d.Dir); err != nil {
		return err
	}

	fmt.Fprintln(d.Out, "4. Stream: new strokes through the int8 model, while the contrast falls and recovers.")
	return d.stream(ctx, sets, exported.Int8, plain.Model)
}

func (d Demo) label(ctx context.Context, contrasts []float64, rows int, seed uint64) (sets []mechanics.Set, _ error) {
	var recipes []mechanics.Recipe
	for i, strokes := range slices.Collect(slices.Chunk(mechanics.Strokes(len(contrasts)*rows, seed), rows)) {
		recipes = append(recipes, mechanics.AtContrast(contrasts[i], strokes))
	}
	err := mechanics.Labeller{Progress: d.Progress}.Build(ctx, recipes, func(set mechanics.Set) error {
		sets = append(sets, set)
		return nil
	})
	return sets, err
}

func (d Demo) stream(ctx context.Context, sets []mechanics.Set, energy, plain []byte) error {
	stages, err := d.label(ctx, streamContrasts, d.Rows/4, 2)
	if err != nil {
		return err
	}
	whole, data := mechanics.Set{Name: "stream"}, filepath.Join(d.Dir, "data")
	for _, stage := range stages {
		whole.Blocks, whole.Energies = append(whole.Blocks, stage.Blocks...), append(whole.Energies, stage.Energies...)
	}
	for _, set := range append(sets, whole) {
		if err := set.Save(mechanics.Path(data, set.Name)); err != nil {
			return err
		}
	}
	path := mechanics.Path(data, whole.Name)
	ours, err := replay(ctx, energy, path)
	theirs, otherErr := replay(ctx, plain, path)
	if err := errors.Join(err, otherErr); err != nil {
		return err
	}
	d.tabulate(ours, theirs)
	picture := filepath.Join(data, "stream.png")
	fmt.Fprintf(d.Out, "\nThe monitor says when the material has left its training data; the physics keeps the\nanswers close even then. The errors are drawn in %s.\nTo see each record:\n   holdfast predict %s %s\n",
		picture, filepath.Join(d.Dir, export.Int8File), path)
	return chart.Chart{
		Title: fmt.Sprint("Contrast in turn: ", streamContrasts), XLabel: "row", YLabel: "predicted less true energy", Width: 640, Height: 280,
		Series: []chart.Series{theirs.series("LeNet"), ours.series("energy network")},
	}.Save(picture)
}

// trace is how a model fared on each row of the stream.
type trace struct {
	predictions, truth []float32
	statuses           []stream.Status
}

func replay(ctx context.Context, file []byte, path string) (t trace, _ error) {
	model, err := runtime.Load(file)
	if err != nil {
		return t, err
	}
	s, err := stream.New(model, stream.Options{})
	if err != nil {
		return t, err
	}
	source, err := s.Open(stream.File{Path: path, Truth: true})
	if err != nil {
		return t, err
	}
	defer source.Close()
	err = s.Replay(ctx, source, func(r *stream.Record) error {
		if !r.Predicted() {
			return fmt.Errorf("row %d has no prediction: %s", r.Row, r.Reason)
		}
		t.predictions, t.truth = append(t.predictions, r.Prediction[0]), append(t.truth, float32(r.Truth[0]))
		t.statuses = append(t.statuses, r.Status)
		return nil
	}, nil)
	return t, err
}

func (t trace) rmse(from, to int) float64 {
	return mechanics.RMSE(t.predictions[from:to], t.truth[from:to])
}

func (t trace) series(name string) chart.Series {
	s := chart.Series{Kind: chart.Scatter, Name: name}
	for row, prediction := range t.predictions {
		s.X, s.Y = append(s.X, float64(row)), append(s.Y, float64(prediction-t.truth[row]))
	}
	return s
}

func (d Demo) tabulate(ours, theirs trace) {
	table := tabwriter.NewWriter(d.Out, 0, 0, 3, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "\nrows\tcontrast\tLeNet RMSE\tenergy RMSE\tok\tnovel\tshift\t")
	for i, contrast := range streamContrasts {
		from, to := i*(d.Rows/4), (i+1)*(d.Rows/4)
		counts := map[stream.Status]int{}
		for _, status := range ours.statuses[from:to] {
			counts[status]++
		}
		fmt.Fprintf(table, "%d-%d\t%g\t%.1f\t%.1f\t%d\t%d\t%d\t\n", from, to-1, contrast,
			theirs.rmse(from, to), ours.rmse(from, to), counts[stream.OK], counts[stream.Novel], counts[stream.Shift])
	}
	_ = table.Flush() // like the other lines, it is only narration
}
