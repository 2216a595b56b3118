// Package retry keeps a connection to a device or a broker alive.
package retry

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	shortest = 50 * time.Millisecond
	longest  = 5 * time.Second
)

// Do calls attempt until it returns nil or ctx ends, and tells failed of each
// error. The pause between attempts doubles, with jitter so that a fleet does
// not return all at once, and starts afresh after an attempt that lasted.
func Do(ctx context.Context, attempt func() error, failed func(error)) {
	pause := shortest
	for {
		start := time.Now()
		err := attempt()
		if err == nil || ctx.Err() != nil {
			return
		}
		failed(err)
		if time.Since(start) > pause {
			pause = max(shortest, pause-time.Since(start))
		}
		if !Sleep(ctx, pause/2+rand.N(pause/2)) {
			return
		}
		pause = min(2*pause, longest)
	}
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
