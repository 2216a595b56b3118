package search

import (
	"context"
	"slices"

	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/shard"
	"github.com/holdfast/holdfast/train/dataset"
	"github.com/holdfast/holdfast/train/internal/learn"
	"github.com/holdfast/holdfast/train/internal/trees"
)

// Advice takes a gain of leastGain of the error, on leastSeriesRows.
const leastGain, leastSeriesRows = 0.03, 300

// trySeries returns the share of the error that history would save, if the rows
// are not known to be a series and their order makes them look like one. It tries
// the quick learners, on the first rows of each environment.
func (s *Search) trySeries(ctx context.Context) (float64, error) {
	d := s.data
	if !s.averages() || len(d.History) > 0 || d.Window > 0 || !d.CanImpute() || d.ReadingSize() > dataset.MaxHistoryInputs || s.Features != nil || d.Rows() < leastSeriesRows {
		return 0, nil
	}
	set := &dataset.Set{Schema: d.Schema}
	set.History = feed.HalfLives
	history := feed.NewHistory(set.History)
	for _, e := range d.Environments {
		part := e.Slice(0, min(e.Rows, max(sampleValues/8/set.HistorySize()/len(d.Environments), 50)))
		part.History = make([]float32, part.Rows*set.HistorySize())
		state := make([]float32, history.StateSize(set.ReadingSize()))
		for row := range part.Rows {
			history.Add(part.History[row*set.HistorySize():], state, part.Input(row))
		}
		set.Environments = append(set.Environments, part)
	}
	trial := &Search{Options: s.Options, Work: s.Work, tables: map[*learn.View]*learn.Table{}, folded: true, data: learn.NewData(set, nil)}
	if !trial.data.Smooth() {
		return 0, nil
	}
	trial.sample = trial.data
	trial.makeFolds()
	for _, v := range []*learn.View{{}, learn.WithHistory} {
		t, err := trial.table(v)
		if err != nil {
			return 0, err
		}
		if trial.add(learn.Boosting{Boosting: trees.DefaultBoosting(), Label: "boosted trees"}, learn.Trees, v); (learn.Linear{}).Suits(t) {
			trial.add(learn.Linear{}, learn.LinearNet, v)
		}
	}
	out, err := trial.compare(ctx, "trying history", shard.Share{})
	if err != nil {
		return 0, err
	}
	alone := out.Entries[slices.IndexFunc(out.Entries, func(e *Entry) bool { return !e.History })]
	if gain := 1 - out.Entries[0].Score/alone.Score; gain >= leastGain {
		return gain, nil
	}
	return 0, nil
}
