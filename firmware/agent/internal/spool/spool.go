// Package spool queues records for one sink. They pass through memory while the
// sink keeps up, and touch the disk only when it does not.
package spool

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/holdfast/holdfast/firmware/agent/internal/sink"
	"github.com/holdfast/holdfast/internal/retry"
)

const (
	// Records go to disk when this many bytes wait, or the oldest has waited this long.
	spillBytes = 2 << 20
	spillAfter = 2 * time.Second
	// mostHeld bounds memory while the disk refuses records.
	mostHeld  = 8 << 20
	mostSpare = 4
	// A sink that has taken this long over one batch counts as stuck.
	stuckAfter = 10 * time.Second
)

var errStuck = errors.New("it has stopped taking records")

// Stats describe a spool. Counts are of records, since the start.
type Stats struct {
	Sent, Dropped int64
	Waiting       int64 // bytes, in memory and on disk
	SinkErr       error // why the sink takes nothing now
	DiskErr       error // why records cannot be spooled now
}

// Spool is a bounded queue in front of a sink. It is safe for concurrent use.
type Spool struct {
	dir   string
	limit int64

	mu       sync.Mutex
	segments []*segment
	next     uint64    // numbers the next segment
	batches  uint64    // put so far
	held     int       // bytes in memory
	spare    [][]byte  // buffers to use again
	sending  time.Time // when the sink was handed its current batch
	refused  time.Time // when the disk last failed
	stats    Stats
	changed  chan struct{} // closed at the next change
	timer    *time.Timer
}

// Open returns the spool in dir, with whatever an earlier process left there.
// It holds at most limit bytes.
func Open(dir string, limit int64) *Spool {
	s := &Spool{dir: dir, limit: limit}
	s.segments, s.next = findSegments(dir)
	for _, found := range s.segments {
		s.stats.Waiting += int64(found.stored)
	}
	return s
}

// Put queues a batch of whole lines without waiting for the sink. If there is
// no room, it drops and counts them.
func (s *Spool) Put(lines []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batches++
	if s.stats.Waiting+int64(len(lines)) > s.limit || s.held > mostHeld {
		s.stats.Dropped += int64(count(lines))
		return
	}
	tail := s.tail()
	if len(tail.held) == 0 {
		tail.heldFrom, tail.heldSince = s.batches, time.Now()
		if n := len(s.spare); n > 0 {
			tail.held, s.spare = s.spare[n-1], s.spare[:n-1]
		}
	}
	tail.held, tail.records = append(tail.held, lines...), tail.records+count(lines)
	tail.sealed = tail.stored+len(tail.held) >= segmentBytes
	s.held += len(lines)
	s.stats.Waiting += int64(len(lines))
	// Under a fast feed, two seconds of readings are more than a broker sends unacknowledged.
	if s.held > spillBytes || s.held > spillBytes/4 && time.Since(s.inMemory()[0].heldSince) > spillAfter/8 {
		s.spill()
	}
	if s.timer == nil {
		s.timer = time.AfterFunc(spillAfter, s.spillOld)
	}
	s.announce()
}

func (s *Spool) tail() *segment {
	if n := len(s.segments); n == 0 || s.segments[n-1].sealed {
		s.segments = append(s.segments, &segment{path: segmentPath(s.dir, s.next)})
		s.next++
	}
	return s.segments[len(s.segments)-1]
}

// inMemory returns the segments that hold records in memory, which are the last.
func (s *Spool) inMemory() []*segment {
	first := len(s.segments)
	for left := s.held; left > 0; left -= len(s.segments[first].held) {
		first--
	}
	return s.segments[first:]
}

func (s *Spool) spillOld() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer = nil; s.held == 0 {
		return
	}
	wait := spillAfter - time.Since(s.inMemory()[0].heldSince)
	if wait <= 0 {
		s.spill()
		wait = spillAfter
	}
	s.timer = time.AfterFunc(wait, s.spillOld)
}

// spill moves every record to disk. Those that the disk refuses stay in memory,
// and no longer hold anyone up.
func (s *Spool) spill() {
	if time.Since(s.refused) >= spillAfter/2 {
		s.stats.DiskErr = nil
	}
	for _, segment := range s.inMemory() {
		size := len(segment.held)
		if s.stats.DiskErr == nil {
			if s.stats.DiskErr = segment.store(); s.stats.DiskErr != nil {
				s.refused = time.Now()
			}
		}
		segment.unsafe = s.stats.DiskErr != nil
		s.held -= size - len(segment.held)
	}
	s.announce()
}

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

// Batches is the number of batches put so far.
func (s *Spool) Batches() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.batches
}

// AwaitSafe waits until that many batches are delivered or on disk, or can be
// neither. It takes a few seconds at most.
func (s *Spool) AwaitSafe(batches uint64) {
	s.await(context.Background(), func() bool {
		for _, segment := range s.inMemory() {
			if len(segment.held) > 0 && !segment.unsafe {
				return segment.heldFrom > batches
			}
		}
		return true
	})
}

// AwaitRoom lets a source that can wait go at the pace of a slow sink. It does
// not wait for one that has failed or is stuck.
func (s *Spool) AwaitRoom(ctx context.Context) {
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

func (s *Spool) sendingFor() time.Duration {
	if s.sending.IsZero() {
		return 0
	}
	return time.Since(s.sending)
}

// Feed sends records to a sink in order, through its failures, until ctx ends.
func (s *Spool) Feed(ctx context.Context, to sink.Sink) {
	defer to.Close()
	// A wrong address shows at once, and not with the first record.
	retry.Do(ctx, func() error { return to.Send(ctx, nil) }, s.noteFailure)
	s.noteFailure(nil)
	var head segment
	takeHead := func() bool {
		if len(s.segments) > 0 {
			s.segments[0].sealed, s.sending = true, time.Now()
			head = *s.segments[0]
		}
		return len(s.segments) > 0
	}
	for s.await(ctx, takeHead) {
		lines, damaged := head.lines()
		var err error
		retry.Do(ctx, func() error { err = to.Send(ctx, lines); return err }, s.noteFailure)
		if err != nil || ctx.Err() != nil {
			return
		}
		s.removeHead(count(lines), damaged)
	}
}

func (s *Spool) noteFailure(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.SinkErr = err
	s.announce()
}

func (s *Spool) removeHead(sent, damaged int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	head := s.segments[0]
	s.segments[0], s.segments = nil, s.segments[1:]
	if head.stored > 0 || head.found || head.unsafe {
		_ = os.Remove(head.path) // if it stays, its records are only sent again
	}
	s.held -= len(head.held)
	if s.sending = (time.Time{}); len(s.spare) < mostSpare && head.held != nil {
		s.spare = append(s.spare, head.held[:0])
	}
	s.stats.Waiting -= int64(head.stored + len(head.held))
	s.stats.Sent += int64(sent)
	s.stats.Dropped += int64(damaged)
	if s.stats.SinkErr = nil; len(s.segments) == 0 {
		s.stats.DiskErr = nil
	}
	s.announce()
}

// Close puts what is left on disk, for the next process, and counts as dropped
// what the disk refuses.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refused = time.Time{}
	s.spill()
	for _, segment := range s.inMemory() {
		s.stats.Dropped += int64(count(segment.held))
	}
}

// Stats describes the spool now.
func (s *Spool) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	if stats.SinkErr == nil && s.sendingFor() > stuckAfter {
		stats.SinkErr = errStuck
	}
	return stats
}
