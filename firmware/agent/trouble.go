package agent

import (
	"log/slog"
	"time"
)

// A part that keeps failing and recovering is logged at most this often.
const (
	logBurst  = 10
	logPeriod = 10 * time.Minute
)

// trouble is what is wrong with one part of the agent. Only changes are logged.
type trouble struct {
	log    *slog.Logger
	text   string // empty when all is well
	since  time.Time
	logged int
}

func (t *trouble) set(err error) {
	text := ""
	if err != nil {
		text = err.Error()
	}
	if text == t.text {
		return
	}
	if t.text = text; t.since.IsZero() || time.Since(t.since) > logPeriod {
		t.since, t.logged = time.Now(), 0
	}
	switch t.logged++; {
	case t.logged > logBurst:
	case err == nil:
		t.log.Info("working again")
	default:
		t.log.Warn(text)
	}
}
