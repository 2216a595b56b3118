package descent

import (
	"runtime"
	"sync/atomic"
	"time"
)

// spinTime is how long a worker looks for more to do before it sleeps. Waking a
// core takes a good part of a small step, and a step has several rounds.
const spinTime = 200 * time.Microsecond

// pool shares rounds of work among the calling goroutine and its helpers.
// Helpers end by themselves once the rounds stop coming.
type pool struct {
	current atomic.Pointer[round]
	present []atomic.Bool // by worker; the caller is worker 0
}

type round struct {
	parts          int64
	do             func(worker, part int)
	next, finished atomic.Int64
	done           chan struct{}
}

// run calls do for each part, and waits for them all.
func (c *pool) run(parts int, do func(worker, part int)) {
	if parts == 1 || len(c.present) == 1 {
		for part := range parts {
			do(0, part)
		}
		return
	}
	r := &round{parts: int64(parts), do: do, done: make(chan struct{})}
	c.current.Store(r)
	for worker := 1; worker < min(len(c.present), parts); worker++ {
		if c.present[worker].CompareAndSwap(false, true) {
			go c.help(worker)
		}
	}
	r.work(0)
	spinUntil(func() bool { return r.finished.Load() == r.parts })
	<-r.done
}

// help may leave just as a round begins. The others then do its share.
func (c *pool) help(worker int) {
	var last *round
	for spinUntil(func() bool { return c.current.Load() != last }) {
		last = c.current.Load()
		last.work(worker)
	}
	c.present[worker].Store(false)
}

func (r *round) work(worker int) {
	for part := r.next.Add(1) - 1; part < r.parts; part = r.next.Add(1) - 1 {
		r.do(worker, int(part))
		if r.finished.Add(1) == r.parts {
			close(r.done)
		}
	}
}

// spinUntil reports whether a condition comes true within spinTime.
func spinUntil(condition func() bool) bool {
	for start := time.Now(); !condition(); runtime.Gosched() {
		if time.Since(start) > spinTime {
			return false
		}
	}
	return true
}
