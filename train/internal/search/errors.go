package search

import (
	"context"
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/shard"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/train/dataset"
	"github.com/holdfast/holdfast/train/internal/learn"
	"github.com/holdfast/holdfast/train/internal/trees"
	"github.com/holdfast/holdfast/train/network"
)

// A model expects an error of each answer. A small forest learns it from the held-out
// errors, given the prediction, the members' spread and the inputs. To that is added,
// as a variance, what the answer loses by each missing input and by having no history.

// errorForest is small, since it must carry over to other environments.
var errorForest = learn.Forest{Forest: trees.Forest{Shape: trees.Shape{Trees: 16, Leaves: 64, MinLeaf: 30, ColumnShare: 0.5}, MaxRows: 10_000}}

const (
	errorBytes = 100_000
	// The forest needs leastErrorRows, and reads the inputs if they are at most maxErrorInputs.
	leastErrorRows, maxErrorInputs = 100, 1024
	// knockOutRows are answered once with each input missing.
	knockOutRows = 128
	// meanSquare is the squared mean size of Gaussian errors, as a share of their variance.
	meanSquare = 2 / math.Pi
)

// expectError returns the mean size of the error that each answer will have, and
// notes it for the held-out ones. It is the zero Value if all rows are alike in that.
func (s *Search) expectError(ctx context.Context, g *graph, out *Outcome) (expected network.Value, err error) {
	if g.own.Shape() != nil {
		return g.own, s.noteOwnErrors(g, out)
	}
	heldOut := s.heldOutRows()
	// Errors are in deviations of the targets until the end, so that their squares fit a float32.
	usual := s.meanErrors(out.Answers, heldOut, math.Abs)
	expected = g.Constant(usual)
	learns := s.folded && len(heldOut) >= leastErrorRows && len(s.folds) > 1
	if learns {
		if expected, err = s.learnErrors(ctx, g, out, usual); err != nil {
			return expected, err
		}
	}
	variance := g.Mul(expected, expected)
	if g.in.Missing.Shape() != nil {
		lost, err := s.lostVariance(g, s.inDeviations(g, g.answer))
		if err != nil {
			return expected, err
		}
		variance = g.Add(variance, g.Scale(lost, meanSquare))
	} else if !learns {
		return network.Value{}, nil
	}
	if out.Alone != nil {
		square := func(x float64) float64 { return x * x }
		losses := s.meanErrors(out.Alone, heldOut, square)
		for j, with := range s.meanErrors(out.Answers, heldOut, square) {
			losses[j] = meanSquare * max(losses[j]-with, 0)
		}
		variance = g.Add(variance, g.Mul(g.Shift(g.Neg(g.in.Settled), 1), g.Constant(losses)))
	}
	if !learns {
		out.Errors = slices.Repeat(usual, len(s.sample.Examples))
	}
	for i := range out.Errors {
		out.Errors[i] *= s.data.Scale.Deviation[i%len(s.data.Targets)]
	}
	return g.Mul(g.Sqrt(variance), g.Constant(s.data.Scale.Deviation)), nil
}

func (s *Search) typical(groups [][]learn.Row) (kept [][]learn.Row) {
	for _, g := range groups {
		kept = append(kept, s.sample.Typical(g))
	}
	return kept
}

func (s *Search) heldOutRows() (rows []learn.Row) {
	for _, part := range s.Parts {
		rows = append(rows, part.Rows...)
	}
	return rows
}

// miss is the error of one answer, in deviations of its target.
func (s *Search) miss(answers []float32, row learn.Row, target int) float64 {
	return float64(answers[int(row)*len(s.data.Targets)+target]-s.sample.Target(row)[target]) / float64(s.data.Scale.Deviation[target])
}

// meanErrors averages a function of each target's errors. It is never zero.
func (s *Search) meanErrors(answers []float32, rows []learn.Row, of func(float64) float64) []float32 {
	means := make([]float32, len(s.data.Targets))
	for j := range means {
		sum := 0.0
		for _, row := range rows {
			sum += of(s.miss(answers, row, j))
		}
		means[j] = float32(max(sum/float64(len(rows)), 1e-9))
	}
	return means
}

// probe returns a function that gives a value of the graph for rows of inputs.
func (g *graph) probe(v network.Value) (func(inputs []float32) ([]float32, error), error) {
	net, err := g.weights.FinishAt(g.Builder, v)
	if err != nil {
		return nil, err
	}
	model, err := runtime.Load(net.Encode())
	if err != nil {
		return nil, err
	}
	session := model.NewSession()
	return func(inputs []float32) ([]float32, error) {
		values := make([]float32, len(inputs)/model.InputSize()*model.OutputSize())
		return values, session.Run(values, inputs)
	}, nil
}

// input appends a row of the sample as the graph takes it.
func (g *graph) input(dst []float32, d *learn.Data, row learn.Row) []float32 {
	if g.in.History.Shape() == nil {
		return append(dst, d.Input(row)...)
	}
	return d.AppendInputs(dst, row)
}

func (s *Search) noteOwnErrors(g *graph, out *Outcome) error {
	run, err := g.probe(g.own)
	out.Errors = make([]float32, len(out.Answers))
	for _, row := range s.heldOutRows() {
		var own []float32
		if err == nil {
			own, err = run(g.input(nil, s.sample, row))
		}
		copy(out.Errors[int(row)*len(own):], own)
	}
	return err
}

// lostVariance returns the variance that a row's missing inputs add to each value of v.
func (s *Search) lostVariance(g *graph, v network.Value) (network.Value, error) {
	losses, err := s.knockOut(g, v)
	return g.MatMul(g.missingShare(), g.Constant(losses, s.data.ReadingSize(), v.Size())), err
}

// missingShare says how much of each value of a reading is missing, over the whole window.
func (g *graph) missingShare() network.Value {
	if len(g.in.Missing.Shape()) > 1 {
		return g.Flatten(g.Mean(g.in.Missing, 0))
	}
	return g.in.Missing
}

// knockOut returns, for each value of a reading, the mean squared change in each value of v when it is missing.
func (s *Search) knockOut(g *graph, v network.Value) ([]float32, error) {
	run, err := g.probe(v)
	if err != nil {
		return nil, err
	}
	d, size, width := s.sample, s.sample.ReadingSize(), v.Size()
	rows := learn.Sample(d.All(), max(8, min(knockOutRows, 50_000_000/(d.InputSize()*len(d.Features)))))
	var inputs []float32
	for _, row := range rows {
		inputs = g.input(inputs, d, row)
	}
	whole, err := run(inputs)
	var losses []float32
	for _, f := range d.Features {
		// Every part of an input, windows and history alike, has the values of a reading in turn.
		without, from := slices.Clone(inputs), len(losses)/width
		for at := from; at < len(without); at += size {
			for i := range f.Width() {
				without[at+i] = float32(math.NaN())
			}
		}
		var answers []float32
		if err == nil {
			answers, err = run(without)
		}
		loss := make([]float32, width)
		for i, answer := range answers {
			change := answer - whole[i]
			loss[i%width] += change * change / float32(len(rows)*f.Width())
		}
		losses = append(losses, slices.Repeat(loss, f.Width())...)
	}
	return losses, err
}

// learnErrors fits the forest. Each held-out row's expected error comes from one that never saw its fold.
func (s *Search) learnErrors(ctx context.Context, g *graph, out *Outcome, usual []float32) (expected network.Value, err error) {
	view := out.Members[0].View
	for _, m := range out.Members {
		if s.tables[m.View].Width > s.tables[view].Width && s.tables[m.View].Width <= maxErrorInputs {
			view = m.View
		}
	}
	clues := []network.Value{g.answer, g.spread}
	if s.tables[view].Width > maxErrorInputs {
		view = nil
	} else {
		clues = append(clues, g.Flatten(g.view(view)))
	}
	t, err := s.errorTable(out, view)
	if err != nil {
		return expected, err
	}
	var tasks []task
	job := learn.Job{Table: t, Setting: learn.EverySetting, Seed: s.Seed, MaxBytes: errorBytes}
	for _, f := range s.folds {
		job.Groups, job.HeldOut = s.typical(f.fit), f.heldOut
		tasks = append(tasks, task{Candidate{Learner: errorForest, View: t.View}, job})
	}
	job.Groups, job.HeldOut, job.Setting = s.typical(s.sample.ByEnvironment(s.sample.All())), nil, 0
	trials, err := s.runTasks(ctx, "calibrating", append(tasks, task{tasks[0].Candidate, job}), shard.Share{})
	if err != nil {
		return expected, err
	}
	out.Errors = make([]float32, len(out.Answers))
	for i, f := range s.folds {
		for j, size := range trials[i].Answers[0] {
			out.Errors[int(f.heldOut[j/len(usual)])*len(usual)+j%len(usual)] = (1-usualShare)*size + usualShare*usual[j%len(usual)]
		}
	}
	expected = errorForest.Build(g.Builder, "", t, trials[len(s.folds)].Model, g.Concat(0, clues...)).Output
	return g.Add(g.Scale(expected, 1-usualShare), g.Scale(g.Constant(usual), usualShare)), nil
}

// usualShare of each row's expected error is the mean error, since a new site errs in places of its own.
const usualShare = 1. / 3

// errorTable has, for each row of the sample, the forest's inputs and the sizes of the errors.
func (s *Search) errorTable(out *Outcome, view *learn.View) (_ *learn.Table, err error) {
	d, targets := s.sample, len(s.sample.Targets)
	rows := dataset.Environment{Rows: len(d.Examples)}
	for _, row := range d.All() {
		answer := out.Answers[int(row)*targets:][:targets]
		rows.X = append(rows.X, answer...)
		for j := range targets {
			variance := 0.0
			for _, e := range out.Entries {
				apart := float64(e.Answers[int(row)*targets+j]-answer[j]) / float64(d.Scale.Deviation[j])
				variance += e.Weight * apart * apart
			}
			rows.X, rows.Y = append(rows.X, float32(math.Sqrt(variance))), append(rows.Y, float32(math.Abs(s.miss(out.Answers, row, j))))
		}
		if view != nil {
			if rows.X, err = s.tables[view].AppendFeatures(rows.X, row); err != nil {
				return nil, err
			}
		}
	}
	set := &dataset.Set{Schema: dataset.Schema{Grid: []int{len(rows.X) / rows.Rows}, Targets: d.Targets}, Environments: []dataset.Environment{rows}}
	return learn.NewTable(learn.NewData(set, nil), &learn.View{})
}
