// Package update takes signed models onto a running device, tries them beside
// the last good one, and goes back to it when they fail.
//
// An Updater watches an inbox and the fleet's broker, and hands each verified
// model to the Store of its task. The agent runs a store's models, and tells it
// how each trial fares.
package update

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"aead.dev/minisign"

	"github.com/holdfast/holdfast/internal/onnx"
	"github.com/holdfast/holdfast/internal/version"
	"github.com/holdfast/holdfast/runtime/schema"
)

const (
	// tick is how often the inbox is read and changes are saved and reported.
	tick = 250 * time.Millisecond
	// progressEvery is how much of a trial a power cut can undo.
	progressEvery = 10 * time.Minute
	// keptRefusals is how many refusals a report lists.
	keptRefusals = 16
)

// Updater receives a device's updates. Set its fields, Open each store, and Run.
type Updater struct {
	// Device names the device to the fleet.
	Device string
	// Keys are trusted to sign models. With none, updates are off.
	Keys   []minisign.PublicKey
	Policy Policy
	// Dir is the updater's own folder, and Inbox the one that it watches.
	Dir, Inbox string
	// Broker is the URL of the fleet's MQTT broker, or empty.
	Broker      string
	Credentials Credentials
	Log         *slog.Logger

	stores []*Store
	// recalls counts those carried out, after which a refused model may be wanted.
	recalls atomic.Int64

	mu       sync.Mutex
	refusals []Refusal
	refused  int64
}

// Run takes updates until ctx ends. Call Close once inference has stopped too.
func (u *Updater) Run(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	if u.Broker != "" {
		group.Go(func() { u.follow(ctx) })
	}
	if len(u.Keys) == 0 {
		if waiting, _ := os.ReadDir(u.Inbox); len(waiting) > 0 || u.Broker != "" {
			u.Log.Warn("updates are off: add a public key to keys in [update]")
		}
		return
	}
	inbox := inbox{updater: u}
	var failure error
	for ticks, progress := time.Tick(tick), time.Tick(progressEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-progress:
			failure = u.save(true)
		case <-ticks:
			inbox.poll()
			// A failing disk is left alone until the next save of progress.
			if failure == nil {
				failure = u.save(false)
			}
		}
	}
}

func (u *Updater) save(progress bool) (failure error) {
	for _, s := range u.stores {
		if err := s.save(progress); err != nil {
			s.log.Warn("cannot save the state of updates", "why", err)
			failure = err
		}
	}
	return failure
}

// Close records a clean stop, which counts against no model.
func (u *Updater) Close() {
	for _, s := range u.stores {
		s.locked(func() { s.ledger.Boot = "" })
	}
	_ = u.save(true) // it logs
}

// Describe returns the manifest of a model that can serve as an update.
func Describe(model []byte) (*schema.Manifest, error) {
	decoded, err := onnx.Decode(model)
	if err != nil {
		return nil, err
	}
	text, ok := decoded.Lookup(schema.Key)
	if !ok {
		return nil, errors.New("it has no task or version: export it with `holdfast export`")
	}
	described, err := schema.Parse(text)
	if err == nil && described.SelfTest == nil {
		err = errors.New("it has no self-test vectors: export it with `holdfast export`")
	}
	return described, err
}

// Receive verifies the model at path and starts its trial, or says why not. The file may be a recall instead.
func (u *Updater) Receive(path string, signature []byte) error {
	data, err := ReadSigned(path, signature, u.Keys)
	if err != nil {
		return err
	}
	if string(data) == RecallText {
		return u.recall(signature)
	}
	described, err := Describe(data)
	if err != nil {
		return err
	}
	var tasks []string
	var problems []error
	for _, s := range u.stores {
		if tasks = append(tasks, s.task); s.task == described.Task {
			problems = append(problems, s.try(data, signature, described))
		}
	}
	switch {
	case len(problems) == 0:
		return fmt.Errorf("it is for the task %q, and this device runs %q", described.Task, tasks)
	case slices.Contains(problems, nil):
		return nil
	}
	return problems[0]
}

// refuse tells the log and the fleet why an update was not taken.
func (u *Updater) refuse(what string, refusal Refusal, cause error) {
	refusal.Reason = cause.Error()
	u.mu.Lock()
	defer u.mu.Unlock()
	// The broker repeats its offers on every connection.
	if refusal.Digest != "" && slices.Contains(u.refusals, refusal) {
		return
	}
	u.Log.Warn("update refused", "what", what, "why", cause)
	u.refused++
	u.refusals = append(u.refusals[max(0, len(u.refusals)+1-keptRefusals):], refusal)
}

// Report says what a device runs.
type Report struct {
	Format int    `json:"format"`
	Agent  string `json:"agent"`
	// Off says that the device trusts no key.
	Off    bool     `json:"off,omitempty"`
	Models []Status `json:"slots"`
	// Refused counts the updates refused since the start, and Refusals lists
	// the latest of them, oldest first.
	Refused  int64     `json:"refused,omitempty"`
	Refusals []Refusal `json:"refusals,omitempty"`
}

// Report describes the device now.
func (u *Updater) Report() Report {
	report := Report{Format: WireFormat, Agent: version.String(), Off: len(u.Keys) == 0}
	for _, s := range u.stores {
		report.Models = append(report.Models, s.Status())
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	report.Refused, report.Refusals = u.refused, slices.Clone(u.refusals)
	return report
}
