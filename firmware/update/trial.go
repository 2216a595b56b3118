package update

import (
	"cmp"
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

// A model is held in shadow once one in departShare of a block of its answers has departed.
const departBlock, departShare = 100, 3

// Tally is how a model on trial did with one batch of readings.
type Tally struct {
	Answered int64
	// Missed counts the readings that only the good model answered, and
	// Warming says that for some of them a window was still filling.
	Missed  int64
	Warming bool
	// Departed counts the answers that were far from the good model's, and
	// Departure describes one. Favoured says that labels prefer this model.
	Departed  int64
	Departure string
	Favoured  bool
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
	if t.Favoured && (p.Held != "" || p.Departed+t.Departed > 0) {
		s.accept(p, "labels favour it")
	}
	shadowOver := p.Phase == Shadow && (p.Readings >= policy.ShadowReadings || p.Elapsed >= policy.ShadowTime)
	switch {
	case s.holds(m, t, shadowOver):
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
		if p.Readings > m.missed && shadowOver {
			if s.trials[0] != m {
				s.drop(s.trials[0].progress)
			}
			p.enter(Probation)
			s.dirty = true
			s.log.Info("update now answers, on probation", "version", m.Version)
		}
	}
}

// holds reports whether a model's answers are so far from the good one's that it must not answer.
func (s *Store) holds(m *Model, t Tally, shadowOver bool) bool {
	p := m.progress
	if p.Meant || p.Held != "" {
		return !p.Meant
	}
	p.Compared, p.Departed, m.departure = p.Compared+t.Answered, p.Departed+t.Departed, cmp.Or(t.Departure, m.departure)
	if p.Compared < departBlock && (!shadowOver || p.Compared < p.Readings) {
		return false
	}
	if p.Departed == 0 || departShare*p.Departed < p.Compared {
		p.Compared, p.Departed = 0, 0
		return false
	}
	p.Held = fmt.Sprintf("%d of %d answers were far from those of version %d%s; it waits for labels that favour it, or for a signature made with --meant",
		p.Departed, p.Compared, s.good.Version, m.departure)
	s.log.Warn("update held in shadow", "version", m.Version, "why", p.Held)
	if s.dirty = true; m != s.trials[len(s.trials)-1] {
		s.drop(p) // a newer one has the place in shadow
	} else if p.Phase == Probation {
		p.enter(Shadow)
	}
	return true
}

// accept lets a trial go on however far its answers are from the good model's.
func (s *Store) accept(e *entry, why string) {
	if e.Held != "" {
		s.log.Info("update no longer held", "version", e.Version, "why", why)
	}
	s.dirty = s.dirty || !e.Meant
	e.Held, e.Meant = "", true
}

func (s *Store) promote(m *Model) {
	s.drop(m.progress)
	s.ledger.Good = []string{m.Digest}
	if s.good.Digest != "" {
		s.ledger.Good = append(s.ledger.Good, s.good.Digest)
	}
	s.replaceGood(m)
	s.forgetOutdated()
	s.log.Info("update passed probation", "version", m.Version)
}

// replaceGood also forgets how far any trial was from the model before.
func (s *Store) replaceGood(m *Model) {
	s.good, s.dirty = m, true
	for _, trial := range s.trials {
		if trial.progress.Held != "" {
			trial.progress.Held = ""
			trial.progress.enter(Shadow)
		}
	}
}

// forgetOutdated drops the rejections of models whose age now refuses them.
func (s *Store) forgetOutdated() {
	s.ledger.Rejected = slices.DeleteFunc(s.ledger.Rejected, func(r Refusal) bool { return r.Version <= s.rank(s.good.Version) })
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
