package agent

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/holdfast/holdfast/firmware/agent/internal/alarm"
	"github.com/holdfast/holdfast/firmware/agent/internal/intake"
	"github.com/holdfast/holdfast/runtime/stream"
)

// origin ends each line that is no reading's record, as records end.
type origin struct {
	Time    string `json:"time"`
	Device  string `json:"device"`
	Model   string `json:"model"`
	Version int64  `json:"version"`
	Run     string `json:"run"`
}

func (p *pipeline) origin() origin {
	return origin{p.now.UTC().Format(timeLayout), p.agent.device, p.settings.Name, p.rollout.Answering().Version, p.run}
}

// Alarm implements alarm.Listener.
func (p *pipeline) Alarm(event alarm.Event, e *alarm.Episode) {
	if e.Cause == alarm.Shift && event != alarm.Spread && p.shiftLog.allows() {
		p.trouble.log.Info("shift", "event", event, "group", e.Group, "row", e.Row, "rows", e.Rows, "channels", e.Channels)
	}
	if out := &p.agent.out.alarms; out.wanted {
		out.add(json.Marshal(struct {
			*alarm.Episode
			Event alarm.Event `json:"event"`
			origin
		}{e, event, p.origin()}))
	}
}

// Health implements alarm.Listener.
func (p *pipeline) Health(problem string, over bool) {
	switch {
	case !p.healthLog.allows():
	case over:
		p.trouble.log.Info("working again")
	default:
		p.trouble.log.Warn(problem)
	}
}

// checkSilence looks for senders that have gone quiet.
func (p *pipeline) checkSilence(now time.Time) {
	first, limits := p.settings.From[0], alarm.Limits{MaxAge: map[string]time.Duration{}, Trained: p.trainedPace()}
	for _, name := range p.settings.From {
		limits.MaxAge[name] = p.agent.settings.Source(name).MaxAge.Duration
	}
	if !p.alarms.HasSenders(first) {
		p.alarms.Expect(first, "")
	}
	p.now = now
	var unannounced []*alarm.Sender
	for _, sender := range p.alarms.Check(limits, p.rollout.Answering().Stream.Rows(), now) {
		wake(p.agent.changed)
		if sender.Source != first || limits.MaxAge[first] == 0 {
			unannounced = append(unannounced, sender)
		} else if sender.Device != "" {
			p.silenceOf(sender.Device, now)
		}
	}
	if len(unannounced) > 0 {
		p.announceStale(unannounced)
	}
}

// announceStale tells the sinks whose last word would otherwise stand for ever.
// It makes no row, so that a pause changes no reading's record.
func (p *pipeline) announceStale(senders []*alarm.Sender) {
	for _, series := range p.alarms.MarkStale(senders) {
		notice := struct {
			Group  string        `json:"group,omitempty"`
			Status stream.Status `json:"status"`
			Reason string        `json:"reason"`
			origin
		}{series.Group, stream.Fault, intake.Stale, p.origin()}
		p.agent.out.changes.add(json.Marshal(notice))
		p.agent.out.states.add(json.Marshal(notice))
	}
}

// trainedPace is the longest usual step of the model's training data, or zero.
func (p *pipeline) trainedPace() time.Duration {
	s := p.schema()
	seconds := max(s.LongestStep, float64(s.PeriodDays)*24*60*60)
	for _, pace := range s.Paces {
		seconds = max(seconds, pace.Usual)
	}
	const year = 365 * 24 * 60 * 60
	return time.Duration(min(seconds, year) * float64(time.Second))
}

// silence says which of a source's senders any pipeline finds stale.
func (s *source) silence() (problem string) {
	for _, p := range s.pipelines {
		problem = cmp.Or(problem, p.alarms.Silence(s.settings.Name))
	}
	return problem
}
