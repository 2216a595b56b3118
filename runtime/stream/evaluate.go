package stream

import (
	"context"
	"fmt"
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
	// Brier is the mean squared error of the probabilities, summed over the classes.
	Brier *float64 `json:"brier,omitempty"`
	// AUC is the chance that an anomaly scores above a normal row, F1 is that of the
	// verdicts, and FalseAlarms the share of normal rows that were called anomalies.
	AUC         *float64 `json:"auc,omitempty"`
	F1          *float64 `json:"f1,omitempty"`
	FalseAlarms *float64 `json:"false_alarms,omitempty"`
	// Expected is the RMSE or accuracy that the model had on rows held out from
	// its training, and Guessing that of always giving this file's mean or commonest class.
	Expected *float64 `json:"expected,omitempty"`
	Guessing *float64 `json:"guessing,omitempty"`
	// NoChange is the same for a forecast that repeats the present value.
	NoChange *float64 `json:"no_change,omitempty"`
	// Recall is, for each class in the file, the share of its rows that were found.
	Recall map[string]float64 `json:"recall,omitempty"`
	// ByStatus scores the rows of each status apart.
	ByStatus map[Status]Score `json:"by_status,omitempty"`
}

// Evaluate replays a file that holds the known answers, and scores the records.
func (s *Stream) Evaluate(ctx context.Context, file File) (*Evaluation, error) {
	if file.Truth = true; s.schema.Anomaly {
		file = file.withVerdicts()
	}
	source, err := s.Open(file)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	e := &Evaluation{File: file.Path, Statuses: map[Status]float64{}}
	var sums []targetSums
	shifted, tally, waiting := map[string]bool{}, s.NewTally(), forecasts{}
	err = s.Replay(ctx, source, func(r *Record) error {
		if sums == nil {
			sums = make([]targetSums, len(r.Truth))
		}
		e.count(r, shifted)
		if tally.Add(r); s.schema.Horizon > 0 {
			return s.addForecast(sums, waiting, r)
		}
		return s.addErrors(sums, r)
	}, nil)
	if err != nil {
		return nil, err
	}
	if err := tally.Err(); err != nil {
		return nil, fmt.Errorf("%s: %w", source.path, err)
	} else if e.Rows == 0 {
		return nil, fmt.Errorf("%s has no rows", source.path)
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
