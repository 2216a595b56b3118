package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/firmware/agent/internal/spool"
	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/sensors"
)

// An HTTP request waits this long for room, and then for its records to be safe.
const (
	roomPatience = 2 * time.Second
	safePatience = 30 * time.Second
)

var errUnsafe = errors.New("the records can be neither sent nor stored for now")

// origin says what a source can do about a batch whose records have nowhere to go.
func (s *source) origin(batch sensors.Batch) spool.Origin {
	switch {
	case batch.Receipt != nil || s.isPosted():
		return spool.Repeatable
	case config.Scheme(s.settings.URL) == "stdin":
		return spool.Patient
	}
	return spool.Live
}

// deliver takes a batch, first making its source wait for room if it can.
func (a *Agent) deliver(ctx context.Context, s *source, batch sensors.Batch) error {
	defer s.heard()
	if s.isPosted() && len(batch.Messages) > 0 {
		return a.deliverPosted(ctx, s, batch)
	}
	if len(batch.Messages) > 0 && s.origin(batch) != spool.Live {
		if err := a.awaitRoom(ctx, s); err != nil {
			return err
		}
	}
	if batch.Preamble && batch.Receipt != nil {
		// Until a file's first position is saved, a kill would forget which file it was.
		return a.takeSafely(ctx, s, batch, errStopping)
	}
	err := a.take(s, batch, nil)
	if scheme := config.Scheme(s.settings.URL); scheme == "stdin" || scheme == "file" {
		for _, o := range a.sinks {
			o.spool.KeepPace(ctx)
		}
	}
	if err != nil {
		<-ctx.Done() // stay connected for the last acknowledgements
	}
	return err
}

// deliverPosted returns nil only once a kill could not lose the batch.
func (a *Agent) deliverPosted(ctx context.Context, s *source, batch sensors.Batch) error {
	for _, o := range a.sinks {
		// Refused now, the readings can be sent again without counting twice.
		if stats := o.spool.Stats(); stats.SinkErr != nil && stats.DiskErr != nil {
			return errUnsafe
		}
	}
	room, cancel := context.WithTimeout(ctx, roomPatience)
	defer cancel()
	if slices.ContainsFunc(a.sinks, func(o *output) bool { return !o.spool.AwaitRoom(room) }) {
		return errUnsafe
	}
	bounded, cancel := context.WithTimeout(ctx, safePatience)
	defer cancel()
	return a.takeSafely(bounded, s, batch, errUnsafe)
}

// takeSafely takes a batch and waits for its checkpoint. It returns otherwise if ctx ends first.
func (a *Agent) takeSafely(ctx context.Context, s *source, batch sensors.Batch, otherwise error) error {
	safe := make(chan struct{})
	if err := a.take(s, batch, func() { close(safe) }); err != nil {
		return err
	}
	a.hurry()
	select {
	case <-safe:
		return nil
	case <-ctx.Done():
	}
	select {
	case <-safe: // by the last checkpoint
		return nil
	default:
		return otherwise
	}
}

// awaitRoom holds a source back while any sink's spool is full.
func (a *Agent) awaitRoom(ctx context.Context, s *source) error {
	for _, o := range a.sinks {
		if err := o.spool.Full(); err != nil {
			a.mu.Lock()
			s.held = true
			s.trouble.set(fmt.Errorf("waiting for the sink %s: %w", o.name, err))
			a.mu.Unlock()
			if !o.spool.AwaitRoom(ctx) {
				return ctx.Err()
			}
		}
	}
	return nil
}

// hurry makes the records so far safe as soon as can be, even at the cost of a
// write to disk, since a source is held up until then.
func (a *Agent) hurry() {
	wake(a.hurried)
	for _, o := range a.sinks {
		o.spool.Hurry()
	}
}

// hurryAfter calls hurry unless the source gives another batch first. Zero calls it off.
func (a *Agent) hurryAfter(s *source, patience time.Duration) {
	if s.impatient != nil {
		s.impatient.Stop()
	}
	if patience > 0 {
		s.impatient = time.AfterFunc(patience, a.hurry)
	}
}
