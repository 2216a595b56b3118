package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"aead.dev/minisign"

	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/internal/mqtt"
)

// mostRecalled is how many versions of a task the broker's recall lists, for devices that were away.
const mostRecalled = 32

// SignRecall returns the signature that, beside a file of [update.RecallText], recalls versions.
func SignRecall(key minisign.PrivateKey, r update.Recall) []byte {
	comment, _ := json.Marshal(r) // text and numbers always encode
	return sign(key, []byte(update.RecallText), string(comment), "signature of a Holdfast recall")
}

// Latest completes a task and a version, either of which may be zero. The
// version is that of the newest update that is on offer or that a device has.
func (f *Fleet) Latest(task string, version int64) (string, int64, error) {
	devices, err := f.Devices()
	if err != nil {
		return "", 0, err
	}
	newest := map[string]int64{}
	note := func(of string, r update.Release) {
		if (task == "" || task == of) && (r.Version == version || version == 0 && r.Digest != "") {
			newest[of] = max(newest[of], r.Version)
		}
	}
	for _, r := range f.Rollouts() {
		note(r.Task, r.Release)
	}
	for _, d := range devices {
		for _, held := range d.Models {
			note(held.Task, held.Good)
			for _, trial := range held.Trials {
				note(held.Task, trial.Release)
			}
		}
	}
	switch tasks := slices.Sorted(maps.Keys(newest)); {
	case len(tasks) == 1:
		return tasks[0], newest[tasks[0]], nil
	case len(tasks) > 1:
		return "", 0, fmt.Errorf("the fleet runs the tasks %q: choose one with --task", tasks)
	case version != 0:
		return "", 0, fmt.Errorf("version %d is neither on offer nor on a device: `holdfast firmware status` lists what is", version)
	}
	return "", 0, errors.New("no device has an update, so there is no model to go back from")
}

// Recall withdraws a version, and has each device that runs it return to its
// previous model. The recall stays on the broker for devices that are offline.
func (f *Fleet) Recall(ctx context.Context, key minisign.PrivateKey, task string, version int64) (signature []byte, err error) {
	topic := f.topics.Offer(task, update.Recalls)
	var standing update.Offer
	f.mu.Lock()
	_ = json.Unmarshal(f.latest[topic], &standing) // there may be none
	f.mu.Unlock()
	// Only what this key has signed is signed again, whoever else can write to the broker.
	r, err := update.ReadRecall([]minisign.PublicKey{key.Public().(minisign.PublicKey)}, []byte(standing.Signature))
	if err != nil || r.Task != task {
		r = update.Recall{Task: task}
	}
	if !slices.Contains(r.Versions, version) {
		r.Versions = append(r.Versions[max(0, len(r.Versions)+1-mostRecalled):], version)
	}
	signature = SignRecall(key, r)
	text, err := json.Marshal(update.Offer{Format: update.WireFormat, Signature: string(signature)})
	if err != nil {
		return nil, err
	}
	if err := f.conn.Publish(ctx, mqtt.Message{Topic: topic, Payload: text, Retain: true}); err != nil {
		return nil, err
	}
	return signature, f.withdraw(ctx, task, version)
}

// The outcomes of a recall, beside Off, Offline, Waiting and Refused.
const (
	Returned  Outcome = "returned"
	NoEarlier Outcome = "has no earlier model"
)

// RecallOutcome says how a device that runs the task has taken the recall of a version.
func RecallOutcome(d Device, task string, version int64, signature []byte) (outcome Outcome, reason string) {
	held, _ := d.Model(task)
	recalled := slices.Contains(held.Recalled, version)
	refusal := slices.IndexFunc(d.Refusals, func(r update.Refusal) bool { return r.Signature == update.Digest(signature) })
	switch {
	case recalled && held.Good.Version != version:
		return Returned, ""
	case recalled && held.Good.Digest == "":
		return NoEarlier, "it now takes any that you push"
	case refusal >= 0:
		return Refused, d.Refusals[refusal].Reason
	case d.Off:
		return Off, ""
	case !d.Online:
		return Offline, ""
	}
	return Waiting, ""
}
