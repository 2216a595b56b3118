package stream

import (
	"context"
	"fmt"
	"math"
)

// Evaluation compares a model's records on one file with the known answers.
type Evaluation struct {
	File string `json:"file"`
	Rows int    `json:"rows"`
	// Score is that of the only target, or of a classifier's first.
	Score
	// Targets has a score for each target, when there are several.
	Targets []Score `json:"targets,omitempty"`
	// Statuses holds each status's share of the rows.
	Statuses map[Status]float64 `json:"status,omitempty"`
	// Alarms counts the entries into Shift.
	Alarms int      `json:"alarms"`
	Notes  []string `json:"notes,omitempty"`
}

// Score is the error on one target. A measure that does not apply is nil.
type Score struct {
	Target string `json:"target,omitempty"`
	// Scored counts the rows with both a prediction and a known answer.
	Scored int      `json:"scored"`
	RMSE   *float64 `json:"rmse,omitempty"`
	MAE    *float64 `json:"mae,omitempty"`
	// Bias is the mean of the prediction less the known answer.
	Bias *float64 `json:"bias,omitempty"`
	// Coverage is the share of known answers within the 90% interval.
	Coverage *float64 `json:"coverage,omitempty"`
	Accuracy *float64 `json:"accuracy,omitempty"`
	LogLoss  *float64 `json:"log_loss,omitempty"`
}

// leastProbability keeps the log loss finite for an answer thought impossible.
const leastProbability = 1e-7

// errorSums adds up the errors on one target.
type errorSums struct {
	rows, hits                          int
	squared, absolute, signed, surprise float64
}

// Evaluate replays a file that holds the known answers, and scores the records.
func (s *Stream) Evaluate(ctx context.Context, file File) (*Evaluation, error) {
	file.Truth = true
	source, err := s.Open(file)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	e := &Evaluation{File: file.Path, Statuses: map[Status]float64{}}
	var sums []errorSums
	shifted, tally := map[string]bool{}, s.NewTally()
	err = s.Replay(ctx, source, func(r *Record) error {
		if sums == nil {
			sums = make([]errorSums, len(r.Truth))
		}
		e.count(r, shifted)
		tally.Add(r)
		return s.addErrors(sums, r)
	}, nil)
	if err != nil {
		return nil, err
	}
	if e.Rows == 0 {
		return nil, fmt.Errorf("%s has no rows", source.path)
	} else if err := tally.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", source.path, err)
	}
	for status := range e.Statuses {
		e.Statuses[status] /= float64(e.Rows)
	}
	for _, status := range Statuses {
		if s.calibration != nil {
			e.Statuses[status] += 0
		}
	}
	e.Notes = source.Notes()
	s.score(e, sums)
	return e, nil
}

func (e *Evaluation) count(r *Record, shifted map[string]bool) {
	e.Rows++
	if r.Status != "" {
		e.Statuses[r.Status]++
	}
	// A fault hides a shift, and does not end it.
	if r.Status != Fault && r.Status != Warming && shifted[r.Group] != (r.Status == Shift) {
		if shifted[r.Group] = r.Status == Shift; r.Status == Shift {
			e.Alarms++
		}
	}
}

func (s *Stream) addErrors(sums []errorSums, r *Record) error {
	if !r.Predicted() {
		return nil
	}
	if answers := len(r.Prediction) + len(r.Classes); len(r.Truth) > answers || len(r.Truth) < len(r.Prediction) {
		return fmt.Errorf("the model gives %d values for a row and the file has %d known answers", answers, len(r.Truth))
	}
	for i, truth := range r.Truth {
		if math.IsNaN(truth) || math.IsInf(truth, 0) {
			continue
		}
		sum, hit := &sums[i], false
		if s.classifies() {
			probability := leastProbability
			if truth >= 0 {
				probability = max(probability, float64(r.Classes[i].Probabilities[int(truth)]))
			}
			sum.surprise -= math.Log(probability)
			hit = r.Classes[i].Index == int(truth)
		} else {
			miss := float64(r.Prediction[i]) - truth
			sum.squared, sum.absolute, sum.signed = sum.squared+miss*miss, sum.absolute+math.Abs(miss), sum.signed+miss
			hit = len(r.Lower) > 0 && float64(r.Lower[i]) <= truth && truth <= float64(r.Upper[i])
		}
		if sum.rows++; hit {
			sum.hits++
		}
	}
	return nil
}

func (s *Stream) score(e *Evaluation, sums []errorSums) {
	for i, sum := range sums {
		score, n := Score{Scored: sum.rows}, float64(sum.rows)
		if i < len(s.schema.Targets) {
			score.Target = s.schema.Targets[i]
		}
		switch {
		case sum.rows == 0:
		case s.classifies():
			score.Accuracy, score.LogLoss = new(float64(sum.hits)/n), new(sum.surprise/n)
		default:
			score.RMSE, score.MAE, score.Bias = new(math.Sqrt(sum.squared/n)), new(sum.absolute/n), new(sum.signed/n)
			if s.hasIntervals() {
				score.Coverage = new(float64(sum.hits) / n)
			}
		}
		e.Targets = append(e.Targets, score)
	}
	if len(sums) == 1 || s.classifies() {
		e.Score = e.Targets[0]
	}
	if len(sums) == 1 {
		e.Targets = nil
	}
}
