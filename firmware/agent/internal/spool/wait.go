package spool

import (
	"context"
	"errors"
	"time"
)

var errFull = errors.New("its spool is full")

func (s *Spool) announce() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// await waits until done, which runs under the lock, reports true or ctx ends.
func (s *Spool) await(ctx context.Context, done func() bool) bool {
	for {
		s.mu.Lock()
		if done() {
			s.mu.Unlock()
			return true
		}
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// AwaitSafe waits until that many batches are delivered or on disk, and reports
// whether they are. It does not wait for a full disk on behalf of records whose
// source would not repeat them anyway.
func (s *Spool) AwaitSafe(ctx context.Context, batches uint64) bool {
	return s.await(ctx, func() bool {
		for _, segment := range s.inMemory() {
			if len(segment.held) > 0 && (!segment.unsafe || segment.repeatable > 0) {
				return segment.heldFrom > batches
			}
		}
		return true
	})
}

// AwaitStored waits until no record is only in memory.
func (s *Spool) AwaitStored(ctx context.Context) {
	s.await(ctx, func() bool { return s.held == 0 })
}

// Full says why the spool has no room, if so.
func (s *Spool) Full() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.full()
}

func (s *Spool) full() error {
	switch {
	case s.stats.Waiting >= s.limit:
		return errFull
	case s.held > mostHeld/2: // the rest is for sources that cannot wait
		return s.stats.DiskErr
	}
	return nil
}

// AwaitRoom waits until the spool is not full, and reports whether it is so.
func (s *Spool) AwaitRoom(ctx context.Context) bool {
	return s.await(ctx, func() bool { return s.full() == nil })
}

// KeepPace lets a source that can wait go at the pace of a slow sink, which
// spares the disk. It does not wait for a sink that has failed or is stuck.
func (s *Spool) KeepPace(ctx context.Context) {
	s.awaitWhileSending(ctx, spillAfter, func() bool { return s.stats.Waiting < min(spillBytes, s.limit)/4 })
}

// AwaitEmpty waits until all is delivered, unless the sink fails, or spends
// longer than patience on one batch.
func (s *Spool) AwaitEmpty(ctx context.Context, patience time.Duration) {
	s.awaitWhileSending(ctx, patience, func() bool { return len(s.segments) == 0 })
}

func (s *Spool) awaitWhileSending(ctx context.Context, patience time.Duration, done func() bool) {
	for over := false; !over && ctx.Err() == nil; {
		look, cancel := context.WithTimeout(ctx, spillAfter/4)
		over = s.await(look, func() bool { return done() || s.stats.SinkErr != nil || s.sendingFor() > patience })
		cancel()
	}
}
