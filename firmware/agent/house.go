package agent

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// burstMessages is how many messages leave enough garbage to be worth returning
// to the system, once the sources are quiet.
const burstMessages = 1000

// keepHouse does what is due now and then, and feeds systemd's watchdog. It
// needs the lock for that, so a pipeline that hangs starves the watchdog.
func (a *Agent) keepHouse(ctx context.Context) {
	every := time.Second
	watchdog, _ := daemon.SdWatchdogEnabled(false) // zero without one
	if watchdog > 0 {
		every = min(every, watchdog/2)
	}
	var saved time.Time
	before, freed := int64(0), int64(-burstMessages) // loading the models counts as a burst
	for tick := time.Tick(every); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		a.mu.Lock()
		for _, o := range a.sinks {
			o.report()
		}
		var messages int64
		for _, s := range a.sources {
			messages += s.messages
		}
		a.mu.Unlock()
		if messages == before && messages-freed >= burstMessages {
			freed = messages
			debug.FreeOSMemory()
		}
		before = messages
		if watchdog > 0 {
			notify(daemon.SdNotifyWatchdog)
		}
		if time.Since(saved) >= time.Minute && a.saveFlagged() {
			saved = time.Now()
		}
	}
}

// saveFlagged reports whether there was anything to save.
func (a *Agent) saveFlagged() (saved bool) {
	for _, p := range a.pipelines {
		a.mu.Lock()
		write := p.flagged.Take()
		a.mu.Unlock()
		if write == nil {
			continue
		}
		saved = true
		if err := write(); err != nil {
			p.flaggedTrouble.set(fmt.Errorf("cannot keep flagged readings: %w", err))
		}
	}
	return saved
}
