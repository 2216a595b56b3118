package spool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// collector is a sink that can be down or stuck.
type collector struct {
	got         bytes.Buffer
	down, stuck atomic.Bool
}

func (c *collector) Send(ctx context.Context, lines []byte) error {
	for len(lines) > 0 && c.stuck.Load() && ctx.Err() == nil {
		time.Sleep(100 * time.Millisecond)
	}
	if c.down.Load() || ctx.Err() != nil {
		return errors.New("down")
	}
	c.got.Write(lines)
	return nil
}

func (*collector) Close() {}

func feed(t *testing.T, s *Spool, c *collector) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { s.Feed(ctx, c); close(done) }()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

var padding = strings.Repeat(".", 200)

func records(from, to int) (lines []byte) {
	for row := from; row < to; row++ {
		lines = fmt.Appendf(lines, `{"row":%d,"padding":"%s"}`+"\n", row, padding)
	}
	return lines
}

func TestOrderHoldsThroughOutages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, c, random := t.TempDir(), new(collector), rand.New(rand.NewPCG(1, 2))
		s := Open(dir, 1<<30)
		feed(t, s, c)
		rows := 0
		for range 60 {
			c.down.Store(random.IntN(3) == 0)
			c.stuck.Store(random.IntN(3) == 0)
			n := 1 + random.IntN(1500)
			s.Put(records(rows, rows+n), Live)
			rows += n
			if time.Sleep(time.Duration(random.IntN(1500)) * time.Millisecond); random.IntN(10) == 0 {
				s.AwaitSafe(t.Context(), s.Batches())
			}
		}
		c.down.Store(false)
		c.stuck.Store(false)
		time.Sleep(time.Minute)
		left, _ := os.ReadDir(dir)
		if stats := s.Stats(); stats != (Stats{Sent: int64(rows)}) || len(left) > 0 || !bytes.Equal(c.got.Bytes(), records(0, rows)) {
			t.Errorf("of %d rows: %+v, with %d files left", rows, stats, len(left))
		}
	})
}

func TestAWorkingSinkCostsNoWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "spool")
		s := Open(dir, 1<<30)
		feed(t, s, new(collector))
		for range 30 {
			s.Put(records(0, 1000), Live)
			s.KeepPace(t.Context())
		}
		time.Sleep(time.Minute)
		if _, err := os.Stat(dir); err == nil {
			t.Error("the disk was used")
		}
	})
}

func TestSafeRecordsSurviveAKillAndDamageCostsOneLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, c := t.TempDir(), new(collector)
		c.stuck.Store(true)
		s := Open(dir, 1<<30)
		stop := feed(t, s, c)
		s.Put(records(0, 3), Live)
		s.AwaitSafe(t.Context(), s.Batches())
		stop()
		whole, _ := os.ReadFile(segmentPath(dir, 0))
		for size := len(whole); size >= 0; size -= 1 + size%7 {
			if err := os.WriteFile(segmentPath(dir, 0), whole[:size], 0o600); err != nil {
				t.Fatal(err)
			}
			s, c = Open(dir, 1<<30), new(collector)
			stop = feed(t, s, c)
			s.Put(records(9, 10), Live)
			s.AwaitEmpty(t.Context(), time.Hour)
			stop()
			rows := size / (len(whole) / 3)
			if want := append(records(0, rows), records(9, 10)...); !bytes.Equal(c.got.Bytes(), want) || rows < 3 && size%(len(whole)/3) > 0 != (s.Stats().Dropped == 1) && size > 0 {
				t.Fatalf("cut at %d: %+v, and got %q", size, s.Stats(), c.got.Bytes())
			}
		}
		time.Sleep(time.Minute)
	})
}

func TestEveryRecordIsSentOrCounted(t *testing.T) {
	for name, open := range map[string]func(dir string) *Spool{
		"full spool":  func(dir string) *Spool { return Open(dir, 3<<20) },
		"broken disk": func(string) *Spool { return Open(filepath.Join(os.DevNull, "spool"), 1<<30) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, c := open(t.TempDir()), new(collector)
				c.stuck.Store(true)
				feed(t, s, c)
				for batch := range 60 {
					s.Put(records(1000*batch, 1000*(batch+1)), Live)
					s.KeepPace(t.Context())
					s.AwaitSafe(t.Context(), s.Batches())
				}
				time.Sleep(time.Minute)
				if stats := s.Stats(); !errors.Is(stats.SinkErr, errStuck) {
					t.Errorf("while stuck: %+v", stats)
				}
				c.stuck.Store(false)
				time.Sleep(time.Minute)
				stats := s.Stats()
				if stats.Dropped == 0 || stats.Sent < 10000 || stats.Sent+stats.Dropped != 60000 || count(c.got.Bytes()) != int(stats.Sent) {
					t.Errorf("got %+v", stats)
				}
			})
		})
	}
}
