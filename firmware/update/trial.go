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

// tally is how a model on trial did with one batch of readings.
type tally struct {
	answered int64
	// missed counts the readings that only the good model answered, and
	// warming says that for some of them a window was still filling.
	missed  int64
	warming bool
}

// The methods below change what the slot runs. Their callers hold s.mu.

// admit starts a trial, in place of any that is still in shadow.
func (s *Slot) admit(m *Model, progress *entry) {
	if last := len(s.trials) - 1; last >= 0 && s.trials[last].progress.Phase == Shadow {
		s.drop(s.trials[last].progress)
	}
	m.progress, m.counted = progress, time.Now()
	s.trials = append(slices.Clip(s.trials), m)
	s.log.Info("update on trial", "version", m.Version, "phase", progress.Phase)
}

// advance takes a trial forward by one batch.
func (s *Slot) advance(m *Model, t tally) {
	p, policy, now := m.progress, s.updater.Policy, time.Now()
	p.Readings += t.answered
	p.Elapsed += now.Sub(m.counted)
	m.counted = now
	switch {
	case p.Phase == Probation:
		if p.Readings >= policy.ProbationReadings && p.Elapsed >= policy.ProbationTime {
			s.promote(m)
		}
	case t.warming:
		// Switching now would leave readings without an answer.
		p.Readings = 0
	case t.missed > 0 && m.missed+t.missed > p.Readings:
		if m.missed += t.missed; m.missed >= fewestMisses {
			s.reject(p, fmt.Sprintf("it could not answer %d readings that version %d did: it needs a column that the sources do not supply", m.missed, s.good.Version))
		}
	default:
		m.missed += t.missed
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

func (s *Slot) promote(m *Model) {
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
func (s *Slot) forgetOutdated() {
	s.ledger.Rejected = slices.DeleteFunc(s.ledger.Rejected, func(r Refusal) bool { return r.Version <= s.good.Version })
}

func (s *Slot) reject(e *entry, reason string) {
	s.drop(e)
	s.ledger.Rejected = append(s.ledger.Rejected, Refusal{Release: Release{e.Version, e.Digest}, Reason: reason})
	s.log.Warn("update rolled back", "version", e.Version, "why", reason)
}

func (s *Slot) drop(e *entry) {
	s.trials = slices.DeleteFunc(slices.Clone(s.trials), func(m *Model) bool { return m.progress == e })
	s.ledger.Trials = slices.DeleteFunc(s.ledger.Trials, func(other *entry) bool { return other == e })
	s.dirty = true
}
