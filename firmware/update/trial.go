package update

import (
	"fmt"
	"slices"
	"time"
)

// Policy says how long a new model is tried.
type Policy struct {
	// Shadow ends after this many answers or, for a slow feed, after this
	// time and at least one answer.
	ShadowReadings int64
	ShadowTime     time.Duration
	// Probation ends once both this many answers and this time have passed.
	ProbationReadings int64
	ProbationTime     time.Duration
}

// fewestMisses is how many readings a model must fail to answer before it is
// rejected for that.
const fewestMisses = 100

// Tally is how a model on trial did with one batch of readings.
type Tally struct {
	Answered int64
	// Missed counts the readings that only the good model answered, and
	// Warming says that for some of them a window was still filling.
	Missed  int64
	Warming bool
	// Failure condemns the model.
	Failure error
}

// Running appends the good model and then those on trial, and says which of them answers.
func (s *Store) Running(dst []*Model) (models []*Model, answering int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.trials) > 0 && s.trials[0].progress.Phase == Probation {
		answering = 1
	}
	return append(append(dst, s.good), s.trials...), answering
}

// Judge takes a trial forward by one batch, or ends it.
func (s *Store) Judge(m *Model, t Tally) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !slices.Contains(s.trials, m): // a newer one has replaced it
	case t.Failure != nil:
		s.reject(m.progress, t.Failure.Error())
	default:
		s.advance(m, t)
	}
}

// The methods below change what the store runs. Their callers hold s.mu.

// admit starts a trial, in place of any that is still in shadow.
func (s *Store) admit(m *Model, progress *entry) {
	if last := len(s.trials) - 1; last >= 0 && s.trials[last].progress.Phase == Shadow {
		s.drop(s.trials[last].progress)
	}
	m.progress, m.counted = progress, time.Now()
	s.trials = append(slices.Clip(s.trials), m)
	s.log.Info("update on trial", "version", m.Version, "phase", progress.Phase)
}

func (s *Store) advance(m *Model, t Tally) {
	p, policy, now := m.progress, s.updater.Policy, time.Now()
	p.Readings += t.Answered
	p.Elapsed += now.Sub(m.counted)
	m.counted = now
	switch {
	case p.Phase == Probation:
		if p.Readings >= policy.ProbationReadings && p.Elapsed >= policy.ProbationTime {
			s.promote(m)
		}
	case t.Warming:
		// Switching now would leave readings without an answer.
		p.Readings = 0
	case t.Missed > 0 && m.missed+t.Missed > p.Readings:
		if m.missed += t.Missed; m.missed >= fewestMisses {
			s.reject(p, fmt.Sprintf("it could not answer %d readings that version %d did: it needs a column that the sources do not supply", m.missed, s.good.Version))
		}
	default:
		m.missed += t.Missed
		if p.Readings > m.missed && (p.Readings >= policy.ShadowReadings || p.Elapsed >= policy.ShadowTime) {
			if s.trials[0] != m {
				s.drop(s.trials[0].progress)
			}
			p.enter(Probation)
			s.dirty = true
			s.log.Info("update now answers, on probation", "version", m.Version)
		}
	}
}

func (s *Store) promote(m *Model) {
	s.drop(m.progress)
	s.ledger.Good = []string{m.Digest}
	if s.good.Digest != "" {
		s.ledger.Good = append(s.ledger.Good, s.good.Digest)
	}
	s.good = m
	s.forgetOutdated()
	s.log.Info("update passed probation", "version", m.Version)
}

// forgetOutdated drops the rejections of models whose age now refuses them.
func (s *Store) forgetOutdated() {
	s.ledger.Rejected = slices.DeleteFunc(s.ledger.Rejected, func(r Refusal) bool { return r.Version <= s.good.Version })
}

func (s *Store) reject(e *entry, reason string) {
	s.drop(e)
	s.ledger.Rejected = append(s.ledger.Rejected, Refusal{Release: Release{e.Version, e.Digest}, Reason: reason})
	s.log.Warn("update rolled back", "version", e.Version, "why", reason)
}

func (s *Store) drop(e *entry) {
	s.trials = slices.DeleteFunc(slices.Clone(s.trials), func(m *Model) bool { return m.progress == e })
	s.ledger.Trials = slices.DeleteFunc(s.ledger.Trials, func(other *entry) bool { return other == e })
	s.dirty = true
}
