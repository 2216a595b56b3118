package alarm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/runtime/stream"
)

const (
	// A sender is stale after this many of its usual pauses, and never sooner than leastSilence.
	pausesMissed = 4
	leastSilence = 5 * time.Second
	// unknownPace is the silence that is allowed until a sender has shown its pace.
	unknownPace  = 15 * time.Minute
	fewestPauses = 3
	// A pause is remembered for this many times its length.
	memory = 32
	// retired is how long a group or device stays silent, while others report, before its trouble is dropped.
	retired = 7 * 24 * time.Hour
)

// Sender is a source that makes rows, or one device of it.
type Sender struct {
	Source string `json:"source"`
	Device string `json:"device,omitempty"`
	// Usual is the longest pause that keeps coming back. So a sender that works in
	// bursts is judged by the pauses between them, and one outage teaches nothing.
	Usual  time.Duration `json:"usual_ns"`
	Pauses int           `json:"pauses"`
	// Steady says that it has sent for longer than a burst lasts.
	Steady  bool     `json:"steady,omitempty"`
	Stale   *Episode `json:"stale,omitempty"`
	Problem string   `json:"problem,omitempty"`

	first, heard             time.Time
	longest                  time.Duration
	longestUntil, usualUntil time.Time
}

// Expect returns a sender, whose silence counts from the start.
func (t *Tracker) Expect(source, device string) *Sender {
	key := [2]string{source, device}
	if t.bySender[key] == nil {
		t.bySender[key] = &Sender{Source: source, Device: device}
		t.senders = append(t.senders, t.bySender[key])
	}
	return t.bySender[key]
}

// Hear notes that a sender has given a row.
func (t *Tracker) Hear(source, device string, now time.Time) {
	s := t.Expect(source, device)
	if s.heard.IsZero() {
		s.first, s.usualUntil = now, now.Add(memory*s.Usual)
	} else if pause := now.Sub(s.heard); pause > 0 {
		s.learn(pause, now)
	}
	s.heard = now
	t.end(&s.Stale, now)
	t.heal(&s.Problem)
	// Until then, the source stood for the devices to come.
	if whole := t.bySender[[2]string{source, ""}]; device != "" && whole != nil {
		t.drop(whole, now)
	}
}

func (s *Sender) learn(pause time.Duration, now time.Time) {
	s.Pauses, s.Steady = min(s.Pauses+1, fewestPauses), s.Steady || now.Sub(s.first) >= time.Second && pause < now.Sub(s.first)
	if now.After(s.longestUntil) {
		s.longest = 0
	}
	if now.After(s.usualUntil) {
		s.Usual /= 2
		s.usualUntil = now.Add(memory * s.Usual)
	}
	if again := min(pause, s.longest); again >= s.Usual {
		s.Usual, s.usualUntil = again, now.Add(memory*again)
	}
	if pause >= s.longest {
		s.longest, s.longestUntil = pause, now.Add(memory*pause)
	}
}

// limit is how long the sender may be silent, for a model that was trained at some pace.
func (s *Sender) limit(trained time.Duration) time.Duration {
	switch {
	case s.Pauses < fewestPauses:
		return max(unknownPace, pausesMissed*max(trained, s.longest))
	case !s.Steady:
		return max(leastSilence, pausesMissed*trained)
	}
	return max(leastSilence, pausesMissed*s.Usual)
}

// Limits say how long senders may be silent.
type Limits struct {
	// MaxAge has the limit of each source for which the user has set one.
	MaxAge map[string]time.Duration
	// Trained is the model's pace, or zero.
	Trained time.Duration
}

// Check starts an episode for each sender that has been silent for too long, and returns those.
func (t *Tracker) Check(limits Limits, nextRow int64, now time.Time) (fallen []*Sender) {
	t.retire(max(retired, pausesMissed*limits.Trained), now)
	for _, s := range t.senders {
		since, limit := cmp.Or(s.heard, t.started), cmp.Or(limits.MaxAge[s.Source], s.limit(limits.Trained))
		if s.Stale != nil || now.Sub(since) <= limit {
			continue
		}
		reason := fmt.Sprintf("stale: no reading for over %v", limit.Round(time.Millisecond))
		if limits.MaxAge[s.Source] == 0 && s.Steady && s.Pauses == fewestPauses {
			reason += fmt.Sprintf(", and it usually sends within %v", s.Usual.Round(time.Millisecond))
		}
		s.Stale = &Episode{Row: nextRow, LastRow: nextRow, Group: s.Device, Source: s.Source, Cause: Stale, Reason: reason, Start: stamp(since)}
		t.listener.Alarm(Started, s.Stale)
		// The source reports by itself that it has passed its max_age.
		if fallen = append(fallen, s); s.Device != "" || limits.MaxAge[s.Source] == 0 {
			t.fallIll(&s.Problem, s.Device, reason)
		}
	}
	return fallen
}

// covers reports whether a group's readings may come from the sender.
func (s *Sender) covers(group string) bool {
	return s.Device == "" || strings.EqualFold(group, s.Device) || strings.HasPrefix(group, s.Device+"/")
}

// MarkStale makes the series of silent senders faults, so that their next records are changes, and returns those that were not.
func (t *Tracker) MarkStale(senders []*Sender) (marked []*Series) {
	silent := map[string]bool{}
	for _, s := range senders {
		silent[strings.ToLower(s.Device)] = true
	}
	for _, s := range t.series {
		covered := silent[""]
		for name := strings.ToLower(s.Group); name != "" && !covered; name = name[:max(0, strings.LastIndexByte(name, '/'))] {
			covered = silent[name]
		}
		if covered && s.Status != stream.Fault && (s != t.ungrouped || len(t.series) == 1) {
			s.Status, s.Classes, marked = stream.Fault, nil, append(marked, s)
		}
	}
	return marked
}

// Silent reports whether any sender that may give a group's readings is stale. Every one may give those of "".
func (t *Tracker) Silent(group string) bool {
	return slices.ContainsFunc(t.senders, func(s *Sender) bool { return s.Stale != nil && (group == "" || s.covers(group)) })
}

// Silence says which of a source's senders are stale, or is empty.
func (t *Tracker) Silence(source string) string {
	var problems []string
	for _, s := range t.senders {
		if s.Source == source {
			problems = append(problems, s.Problem)
		}
	}
	return summary(problems)
}

// retire forgets the groups and devices that have been silent for long while others went on.
func (t *Tracker) retire(after time.Duration, now time.Time) {
	if t.latest == nil || now.Sub(t.started) < after {
		return
	}
	gone := func(heard time.Time) bool { return t.latest.Heard.Sub(cmp.Or(heard, t.started)) > after }
	for _, s := range slices.Clone(t.senders) {
		if s.Device != "" && gone(s.heard) {
			t.drop(s, now)
		}
	}
	t.dropSeries(func(s *Series) bool { return s != t.ungrouped && gone(s.Heard) }, now)
}

func (t *Tracker) dropSeries(chosen func(*Series) bool, now time.Time) {
	t.series = slices.DeleteFunc(t.series, func(s *Series) bool {
		if !chosen(s) {
			return false
		}
		t.end(&s.Shift, now)
		t.end(&s.Fault, now)
		t.heal(&s.Problem)
		delete(t.byGroup, s.Group)
		return true
	})
}

func (t *Tracker) drop(s *Sender, now time.Time) {
	t.end(&s.Stale, now)
	t.heal(&s.Problem)
	delete(t.bySender, [2]string{s.Source, s.Device})
	t.senders = slices.DeleteFunc(t.senders, func(other *Sender) bool { return other == s })
}

// HasDevices reports whether any sender is a device.
func (t *Tracker) HasDevices() bool {
	return slices.ContainsFunc(t.senders, func(s *Sender) bool { return s.Device != "" })
}

// HasSenders reports whether any of a source is known.
func (t *Tracker) HasSenders(source string) bool {
	return slices.ContainsFunc(t.senders, func(s *Sender) bool { return s.Source == source })
}
