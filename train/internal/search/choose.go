package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/train/internal/learn"
)

// The average is made of at most so many picks, and that for rows without history of fewer.
const picks, picksAlone = 10, 3

// nearlyBest is the ratio of scores within which entries count as equal.
const nearlyBest = 1.1

// Entry is a candidate at its best setting, and how well it did.
type Entry struct {
	Candidate
	Setting int
	// Answers has one for each row of the sample. Only those of held-out rows are filled in.
	Answers []float32
	Score   float64
	// Weight is its share of the model's answer, and WeightAlone of that for a row without history.
	Weight, WeightAlone float64

	// BySeed has the answers of each seed, if there were several.
	BySeed [][]float32

	// models are those that the first fits gave.
	models []*learn.Model
}

// Score is the mean over the parts of the root mean squared error: of
// standardised targets, or of class probabilities.
func (s *Search) Score(answers []float32) float64 {
	sum, total, size := 0.0, 0.0, s.sample.AnswerSize()
	for _, part := range s.Parts {
		squares := 0.0
		for _, row := range part.Rows {
			squares += s.sample.SquaredError(answers[int(row)*size:], row)
		}
		sum, total = sum+learn.Share(len(part.Rows))*math.Sqrt(max(squares, 0)/float64(len(part.Rows))), total+learn.Share(len(part.Rows))
	}
	return sum / total
}

// enter gathers a candidate's trials at its best setting. It returns nil if any diverged.
func (s *Search) enter(c Candidate, trials []trial) (best *Entry) {
	size, seeds := s.sample.AnswerSize(), s.trialSeeds()
	for setting := range trials[0].Answers {
		if slices.ContainsFunc(trials, func(t trial) bool { return setting >= len(t.Answers) || t.Answers[setting] == nil }) {
			continue
		}
		e := &Entry{Candidate: c, Setting: setting, Answers: make([]float32, len(s.sample.Examples)*size)}
		for i, t := range trials {
			if i < seeds && seeds > 1 {
				e.BySeed = append(e.BySeed, make([]float32, len(e.Answers)))
			}
			for j, row := range s.folds[i/seeds].heldOut {
				if seeds > 1 {
					copy(e.BySeed[i%seeds][int(row)*size:], t.Answers[setting][j*size:][:size])
				}
				for k, answer := range t.Answers[setting][j*size:][:size] {
					e.Answers[int(row)*size+k] += answer / float32(seeds)
				}
			}
			if t.Model != nil {
				e.models = append(e.models, t.Model)
			}
		}
		if e.Score = s.Score(e.Answers); drift.AllFinite(e.Answers) && (best == nil || e.Score < best.Score) {
			best = e
		}
	}
	return best
}

// choose ranks the candidates and weighs them.
func (s *Search) choose(out *Outcome, trials []trial) error {
	each := len(trials) / len(s.candidates)
	for i, c := range s.candidates {
		if e := s.enter(c, trials[i*each:][:each]); e == nil {
			out.Diverged = append(out.Diverged, c.Name())
		} else if out.Entries = append(out.Entries, e); len(e.models) > 0 {
			for _, m := range e.models {
				m.Setting = e.Setting
			}
		}
	}
	slices.SortStableFunc(out.Entries, func(a, b *Entry) int { return cmp.Compare(a.Score, b.Score) })
	eligible := slices.DeleteFunc(slices.Clone(out.Entries), func(e *Entry) bool { return e.reference })
	alone := slices.DeleteFunc(slices.Clone(eligible), func(e *Entry) bool { return e.History })
	if len(alone) == 0 {
		if i := slices.IndexFunc(trials, func(t trial) bool { return t.Diverged != "" }); i >= 0 && len(s.candidates) == 1 {
			return divergence(trials[i].Diverged)
		}
		return divergence("training diverged for every candidate: lower --rate, or look for extreme values in the data")
	}
	chosen := s.average(eligible, picks)
	for _, e := range chosen {
		e.Weight += 1 / float64(len(chosen))
	}
	if slices.ContainsFunc(chosen, func(e *Entry) bool { return e.History }) {
		chosen = s.average(alone, picksAlone)
		for _, e := range chosen {
			e.WeightAlone += 1 / float64(len(chosen))
		}
	}
	return nil
}

// averages reports whether the model may be made of several candidates.
func (s *Search) averages() bool { return s.Net.Build == nil && s.folded }

// average starts from the entries that are nearly the best, since their order is
// mostly chance. It then picks, again and again, the one that helps the average
// most (Caruana and others, 2004).
func (s *Search) average(entries []*Entry, most int) (chosen []*Entry) {
	if !s.averages() {
		return entries[:1]
	}
	mean, mixed := make([]float32, len(entries[0].Answers)), make([]float32, len(entries[0].Answers))
	mix := func(dst []float32, e *Entry) []float32 {
		share := 1 / float32(len(chosen)+1)
		for i, answer := range e.Answers {
			dst[i] = mean[i] + share*(answer-mean[i])
		}
		return dst
	}
	for n := range most {
		best, score := entries[min(n, len(entries)-1)], math.Inf(1)
		if n >= min(most/2, len(entries)) || best.Score > nearlyBest*entries[0].Score {
			for _, e := range entries {
				if with := s.Score(mix(mixed, e)); with < score {
					best, score = e, with
				}
			}
		}
		mix(mean, best)
		chosen = append(chosen, best)
	}
	return chosen
}
