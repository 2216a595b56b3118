package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/holdfast/holdfast/firmware/internal/state"
	"github.com/holdfast/holdfast/sensors"
)

const (
	checkpointFormat = 1
	// saveEvery applies while no source waits for an acknowledgement.
	saveEvery = time.Second
	syncEvery = 5 * time.Minute
	// Checkpoints pause for this many times their own cost, so that under load
	// each covers more readings.
	restFactor = 20
)

// checkpoint is the agent's state between two batches. It is saved only once
// every record before it is safe, and readings are acknowledged only after that.
// So a kill at any moment loses no reading, and counts none twice in a window.
type checkpoint struct {
	Format int `json:"format"`
	// Boot identifies the kernel's start. After another, a newer checkpoint may
	// have been lost with the page cache.
	Boot string `json:"boot"`
	// Final says that the agent stopped in good order, here.
	Final     bool                     `json:"final,omitempty"`
	Pipelines map[string]savedPipeline `json:"pipelines"`
	Positions map[string][]byte        `json:"positions,omitempty"`
	// Spools names the sinks' folders, so that the next start can tell which sinks are new.
	Spools []string `json:"spools,omitempty"`
}

// restore continues from the checkpoint, as far as that can be used. Nothing
// here prevents a start.
func (a *Agent) restore() {
	var data []byte
	var intact bool
	a.store, data, intact = state.Open(a.settings.State)
	var saved checkpoint
	if data != nil && (json.Unmarshal(data, &saved) != nil || saved.Format != checkpointFormat) {
		saved, intact = checkpoint{}, false
	}
	if !intact {
		a.log.Warn("a copy of the saved state is damaged, or is from a later release; using the newest that can be read, if any")
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // empty off Linux
	a.boot = string(boot)
	for _, p := range a.pipelines {
		p.marker = a.path(p.settings.Name + ".unrepeatable")
		_, err := os.Stat(p.marker)
		p.marked, p.repeatable = err == nil, true
		exact := intact && (saved.Final || saved.Boot == a.boot && a.boot != "" && !p.marked)
		before, found := saved.Pipelines[p.settings.Name]
		if found {
			whole, err := p.restore(before)
			if found = err == nil; !found {
				p.trouble.log.Warn("starting afresh", "why", err)
			} else if !whole {
				p.trouble.log.Info("the model has changed, so its monitor starts afresh")
			}
		}
		if p.run = before.Run; !found || !exact {
			p.newRun()
		}
		if !exact && (data != nil || !intact || p.marked) {
			p.noteLoss(p.rollout.Answering().Stream.Rows(), intact && saved.Boot == a.boot)
		}
	}
	for _, s := range a.sources {
		if resumer, ok := s.device.(sensors.Resumer); ok {
			if s.position = saved.Positions[s.positionKey()]; s.position == nil && saved.Spools == nil {
				s.position = saved.Positions[s.key()] // as the first release filed it
			}
			resumer.Resume(s.position)
		}
	}
	a.adoptSpools(saved.Spools)
}

// keepCheckpoints commits after each change, until ctx ends.
func (a *Agent) keepCheckpoints(ctx context.Context) {
	var synced time.Time
	var syncDue <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-syncDue:
		case <-a.awaited:
		case <-a.changed:
			select {
			case <-ctx.Done():
			case <-a.awaited:
			case <-time.After(saveEvery):
			}
		}
		durable := synced.IsZero() || time.Since(synced) >= syncEvery
		if durable {
			synced, syncDue = time.Now(), nil
		} else if syncDue == nil {
			syncDue = time.After(syncEvery - time.Since(synced))
		}
		rest := time.After(restFactor * a.commit(ctx, durable, false))
		select {
		case <-ctx.Done():
		case <-a.hurried:
		case <-rest:
		}
	}
}

// pending is a checkpoint that waits for its records to be safe.
type pending struct {
	checkpoint
	err          error
	batches      []uint64 // put to each sink
	unrepeatable []uint64 // of each pipeline
	settle       []func()
}

func (a *Agent) snapshot(final bool) pending {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, request := range []chan struct{}{a.changed, a.awaited, a.hurried} {
		select {
		case <-request:
		default:
		}
	}
	c := pending{checkpoint: checkpoint{checkpointFormat, a.boot, final, map[string]savedPipeline{}, map[string][]byte{}, a.spoolNames()}}
	for _, p := range a.pipelines {
		saved, err := p.save()
		if err != nil {
			c.err = fmt.Errorf("pipeline %s: %w", p.settings.Name, err)
		}
		c.Pipelines[p.settings.Name], c.unrepeatable = saved, append(c.unrepeatable, p.unrepeatable)
	}
	for _, s := range a.sources {
		if s.receipt != nil {
			s.position, a.unsettled, s.receipt = s.receipt.Position(), append(a.unsettled, s.receipt.Settle), nil
		}
		if len(s.position) > 0 {
			c.Positions[s.positionKey()] = s.position
		}
	}
	for _, s := range a.sinks {
		c.batches = append(c.batches, s.spool.Batches())
	}
	c.settle, a.unsettled = a.unsettled, nil
	return c
}

// commit saves a checkpoint and settles the receipts that it covers, even if
// the disk refuses it: their records are safe. If ctx ends before they are, it
// does neither, and the sources will repeat those readings. It returns the time
// spent working.
func (a *Agent) commit(ctx context.Context, durable, final bool) time.Duration {
	start := time.Now()
	c := a.snapshot(final)
	var data []byte
	if c.err == nil {
		data, c.err = json.Marshal(c.checkpoint)
	}
	cost := time.Since(start)
	for i, s := range a.sinks {
		if !s.spool.AwaitSafe(ctx, c.batches[i]) {
			a.mu.Lock()
			a.unsettled = append(c.settle, a.unsettled...)
			a.mu.Unlock()
			if final {
				s.trouble.log.Warn("records can be neither sent nor stored, so their readings are left unacknowledged, to be read again")
			}
			return 0
		}
	}
	var syncErr error // a full disk has no room for the third copy, but a kill does not need it
	if c.err == nil {
		if c.err = a.store.Save(data); c.err == nil && durable {
			syncErr = a.store.Sync()
		}
	}

	a.mu.Lock()
	for i, p := range a.pipelines {
		if c.err == nil {
			p.noteSaved(c.unrepeatable[i])
		} else if !a.behind {
			p.newRun() // the checkpoint on disk falls behind from here on
		}
	}
	a.behind = c.err != nil
	a.disk.set(cmp.Or(c.err, syncErr))
	a.mu.Unlock()
	for _, settle := range c.settle {
		settle()
	}
	// On a busy machine most of a long cost was spent waiting for a turn.
	return min(cost, time.Millisecond+time.Duration(len(data))*100*time.Nanosecond)
}
