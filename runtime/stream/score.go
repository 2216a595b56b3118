package stream

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// leastProbability keeps the log loss finite for an answer thought impossible.
const leastProbability = 1e-7

// errorSums adds up the errors of some rows.
type errorSums struct {
	rows, hits                          int
	squared, absolute, signed, surprise float64
}

// targetSums adds up all that is scored of one target.
type targetSums struct {
	errorSums
	noChange errorSums
	byStatus [len(Statuses)]errorSums
	// mean and squares follow a regressor's known answers, and ofClass and found a classifier's.
	mean, squares  float64
	ofClass, found []int
	scores         scoreCounts
}

func (sum *errorSums) add(one errorSums) {
	sum.rows, sum.hits, sum.surprise = sum.rows+one.rows, sum.hits+one.hits, sum.surprise+one.surprise
	sum.squared, sum.absolute, sum.signed = sum.squared+one.squared, sum.absolute+one.absolute, sum.signed+one.signed
}

func (s *Stream) addErrors(sums []targetSums, r *Record) error {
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
		sum := &sums[i]
		var one errorSums
		if s.classifies() {
			one = sum.addClass(r.Classes[i], int(truth))
			if s.schema.Anomaly && truth >= 0 {
				sum.scores.add(r.Score, int(truth))
			}
		} else {
			miss, step := float64(r.Prediction[i])-truth, truth-sum.mean
			one = errorSums{rows: 1, squared: miss * miss, absolute: math.Abs(miss), signed: miss}
			if len(r.Lower) > 0 && float64(r.Lower[i]) <= truth && truth <= float64(r.Upper[i]) {
				one.hits = 1
			}
			sum.mean += step / float64(sum.rows+1)
			sum.squares += step * (truth - sum.mean)
		}
		sum.add(one)
		if status := slices.Index(Statuses[:], r.Status); status >= 0 {
			sum.byStatus[status].add(one)
		}
	}
	return nil
}

// addClass counts a row of a class, which is -1 if the model lacks it, and returns its errors.
func (sum *targetSums) addClass(said Class, class int) errorSums {
	one, probability := errorSums{rows: 1}, 0.0
	if said.Index == class {
		one.hits = 1
	}
	if sum.ofClass == nil {
		sum.ofClass, sum.found = make([]int, len(said.Probabilities)), make([]int, len(said.Probabilities))
	}
	if class >= 0 {
		probability = float64(said.Probabilities[class])
		sum.ofClass[class], sum.found[class] = sum.ofClass[class]+1, sum.found[class]+one.hits
	}
	for _, p := range said.Probabilities {
		one.squared += float64(p) * float64(p)
	}
	one.squared, one.surprise = one.squared+1-2*probability, -math.Log(max(probability, leastProbability))
	return one
}

func (s *Stream) measures(sum errorSums) Score {
	score, n := Score{Scored: sum.rows}, float64(sum.rows)
	switch {
	case sum.rows == 0:
	case s.schema.Anomaly:
		score.Accuracy = new(float64(sum.hits) / n)
	case s.classifies():
		score.Accuracy, score.LogLoss, score.Brier = new(float64(sum.hits)/n), new(sum.surprise/n), new(sum.squared/n)
	default:
		score.RMSE, score.MAE, score.Bias = new(math.Sqrt(sum.squared/n)), new(sum.absolute/n), new(sum.signed/n)
		if s.hasIntervals() {
			score.Coverage = new(float64(sum.hits) / n)
		}
	}
	return score
}

func (s *Stream) scoreTarget(target int, sum *targetSums) Score {
	score := s.measures(sum.errorSums)
	if target < len(s.schema.Targets) {
		score.Target = s.schema.Targets[target]
	}
	if sum.rows == 0 {
		return score
	}
	unchanged := s.measures(sum.noChange)
	score.NoChange = cmp.Or(unchanged.RMSE, unchanged.Accuracy)
	score.ByStatus = map[Status]Score{}
	for i, part := range sum.byStatus {
		if part.rows > 0 {
			score.ByStatus[Statuses[i]] = s.measures(part)
		}
	}
	if !s.classifies() {
		if score.Guessing = new(math.Sqrt(sum.squares / float64(sum.rows))); s.hasIntervals() && s.calibration.Targets[target].RMSE > 0 {
			score.Expected = new(float64(s.calibration.Targets[target].RMSE))
		}
		return score
	}
	score.Guessing, score.Recall = new(float64(slices.Max(sum.ofClass))/float64(sum.rows)), map[string]float64{}
	for class, rows := range sum.ofClass {
		if rows > 0 {
			score.Recall[s.schema.Classes[class]] = float64(sum.found[class]) / float64(rows)
		}
	}
	if s.schema.Anomaly {
		sum.scoreDetector(&score)
	} else if s.correctsClasses() {
		score.Expected = new(1 - float64(s.calibration.ErrorRates[target]))
	}
	return score
}

func (s *Stream) score(e *Evaluation, sums []targetSums) {
	for i := range sums {
		e.Targets = append(e.Targets, s.scoreTarget(i, &sums[i]))
	}
	if len(sums) == 1 || s.classifies() {
		e.Score = e.Targets[0]
	}
	if len(sums) == 1 {
		e.Targets = nil
	}
}
