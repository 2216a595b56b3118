// Package sensortest runs a source for a test, and stands in for its hardware.
package sensortest

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/retry"
	"github.com/holdfast/holdfast/sensors"
)

// Patience is how long a test waits for what must happen. A loaded machine is slow.
const Patience = time.Minute

// Tap is a running source.
type Tap struct {
	// Batch is the one that Next has read last.
	Batch sensors.Batch
	// Stop ends the source. It is called at the end of the test too.
	Stop func()

	tb      testing.TB
	batches chan sensors.Batch
}

// Start reads a source through its failures, which arrive as batches with only Trouble.
func Start(tb testing.TB, source sensors.Source) *Tap {
	ctx, cancel := context.WithCancel(tb.Context())
	done := make(chan struct{})
	t := &Tap{tb: tb, batches: make(chan sensors.Batch), Stop: func() { cancel(); <-done }}
	deliver := func(batch sensors.Batch) error {
		batch.Messages = slices.Clone(batch.Messages)
		for i := range batch.Messages {
			batch.Messages[i].Text = slices.Clone(batch.Messages[i].Text)
		}
		select {
		case t.batches <- batch:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	go func() {
		defer close(done)
		retry.Do(ctx, func() error { return source.Read(ctx, deliver) }, func(err error) { _ = deliver(sensors.Batch{Trouble: err}) })
	}()
	tb.Cleanup(t.Stop)
	return t
}

// Next returns the next batch.
func (t *Tap) Next() sensors.Batch {
	t.tb.Helper()
	select {
	case t.Batch = <-t.batches:
	case <-time.After(Patience):
		t.tb.Fatal("the source gave nothing")
	}
	return t.Batch
}

// Await skips batches until one has trouble, or one has none.
func (t *Tap) Await(trouble bool) sensors.Batch {
	t.tb.Helper()
	for start := time.Now(); (t.Next().Trouble != nil) != trouble; {
		if time.Since(start) > Patience {
			t.tb.Fatalf("the source's trouble stays %v", t.Batch.Trouble)
		}
	}
	return t.Batch
}

// Expect reads messages, other than preambles, and fails unless they are these.
func (t *Tap) Expect(want ...string) {
	t.tb.Helper()
	var got []string
	for len(got) < len(want) {
		for _, m := range t.Next().Messages {
			if !t.Batch.Preamble {
				got = append(got, string(m.Text))
			}
		}
	}
	if !slices.Equal(got, want) {
		t.tb.Fatalf("got messages %.200q (trouble: %v), want %.200q", got, t.Batch.Trouble, want)
	}
}

// Folder makes a folder of files, such as a kernel device's attributes.
func Folder(tb testing.TB, files map[string]string) string {
	tb.Helper()
	dir := tb.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text+"\n"), 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	return dir
}
