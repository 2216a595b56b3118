package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/onnx"
)

// Rollout is a model on offer to the devices that run its task.
type Rollout struct {
	Task string
	update.Offer
}

// Push offers a signed model to a share of the fleet, above 0 and up to 1. The
// offer stays on the broker for devices that are offline.
func (f *Fleet) Push(ctx context.Context, model, signature []byte, share float64) (*Rollout, error) {
	if !(share > 0 && share <= 1) {
		return nil, errors.New("the share must be above 0% and at most 100%")
	}
	described, err := update.Describe(model)
	if err != nil {
		return nil, err
	}
	r := &Rollout{Task: described.Task, Offer: update.Offer{
		Format: update.WireFormat, Release: update.Release{Version: described.Version, Digest: update.Digest(model)},
		Size: int64(len(model)), Signature: string(signature), Reach: 1,
	}}
	if err := f.fetchOffers(ctx, r.Task); err != nil {
		return nil, err
	}
	before := f.offers(r.Task)
	after := maps.Clone(before)
	if all, ok := before[update.All]; ok && all.Version >= r.Version && all.Release != r.Release {
		return nil, fmt.Errorf("the fleet is offered version %d, and this model's, %d, is not newer: "+
			"to go back, give it a new version with `holdfast firmware sign --renew`; to drop that offer, use `holdfast firmware withdraw`, "+
			"or `rollback` if devices are to leave it too", all.Version, r.Version)
	}
	if share == 1 {
		after[update.All] = r.Offer
		if after[update.Staged].Version <= r.Version {
			delete(after, update.Staged)
		}
	} else {
		if r.Reach, err = f.reach(r.Task, share); err != nil {
			return nil, err
		}
		after[update.Staged] = r.Offer
		if after[update.All].Release == r.Release {
			delete(after, update.All)
		}
	}
	// The model goes first, so that no device hears of one that is not there.
	if err := f.upload(ctx, &r.Offer, model); err != nil {
		return nil, err
	}
	for stage, offer := range after {
		if offer.Digest == r.Digest {
			offer.ChunkSize = r.ChunkSize
			after[stage] = offer
		}
	}
	f.enlist(ctx, r.Task)
	return r, f.replace(ctx, r.Task, before, after)
}

// upload publishes a model in the largest parts that the broker takes, and notes their size in its offer.
func (f *Fleet) upload(ctx context.Context, offer *update.Offer, model []byte) error {
	size := min(update.ChunkSize, f.conn.Room(f.topics.Chunk(offer.Digest, len(model))))
	for ; size >= update.LeastChunkSize; size /= 2 {
		var chunks []mqtt.Message
		for chunk := range slices.Chunk(model, size) {
			chunks = append(chunks, mqtt.Message{Topic: f.topics.Chunk(offer.Digest, len(chunks)), Payload: chunk, Retain: true})
		}
		if size < update.ChunkSize {
			offer.ChunkSize = size
		}
		// One first, to meet a limit that the broker does not state.
		err := f.conn.Publish(ctx, chunks[0])
		if err == nil {
			return f.conn.Publish(ctx, chunks[1:]...)
		} else if _, refused := errors.AsType[*mqtt.Refused](err); !refused {
			return err
		}
	}
	return errors.New("the broker's limit on the size of a message is too small for a model's parts: raise it to 128 KiB")
}

// Withdraw takes a model off the broker. Devices that have it keep it. The task
// may be empty if the version alone tells the model.
func (f *Fleet) Withdraw(ctx context.Context, task string, version int64) error {
	if err := f.fetchOffers(ctx, task); err != nil {
		return err
	}
	named := slices.DeleteFunc(f.Rollouts(), func(r Rollout) bool { return r.Version != version || task != "" && r.Task != task })
	if len(named) == 0 {
		return fmt.Errorf("version %d is not on offer: `holdfast firmware status` lists what is", version)
	}
	if task = named[0].Task; task != named[len(named)-1].Task {
		return fmt.Errorf("several tasks have version %d on offer: choose one with --task", version)
	}
	return f.withdraw(ctx, task, version)
}

func (f *Fleet) withdraw(ctx context.Context, task string, version int64) error {
	before := f.offers(task)
	after := maps.Clone(before)
	maps.DeleteFunc(after, func(_ update.Stage, o update.Offer) bool { return o.Version == version })
	return f.replace(ctx, task, before, after)
}

type offers map[update.Stage]update.Offer

func (f *Fleet) offers(task string) offers {
	found := offers{}
	for _, r := range f.Rollouts() {
		if r.Task == task {
			found[r.Stage()] = r.Offer
		}
	}
	return found
}

// Stage says whether the model is offered to all.
func (r Rollout) Stage() update.Stage {
	if r.Reach < 1 {
		return update.Staged
	}
	return update.All
}

// Rollouts lists what is on offer.
func (f *Fleet) Rollouts() (rollouts []Rollout) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, topic := range slices.Sorted(maps.Keys(f.latest)) {
		r := Rollout{Task: update.TaskOf(topic)}
		if json.Unmarshal(f.latest[topic], &r.Offer) == nil && topic == f.topics.Offer(r.Task, r.Stage()) && r.Size <= onnx.MaxFileSize {
			rollouts = append(rollouts, r)
		}
	}
	return rollouts
}

// replace changes a task's offers, and clears the models that none of them names.
func (f *Fleet) replace(ctx context.Context, task string, before, after offers) error {
	var set, cleared []mqtt.Message
	for stage, offer := range after {
		if offer == before[stage] {
			continue
		}
		text, err := json.Marshal(offer)
		if err != nil {
			return err
		}
		set = append(set, mqtt.Message{Topic: f.topics.Offer(task, stage), Payload: text, Retain: true})
	}
	for stage, old := range before {
		if _, kept := after[stage]; !kept {
			set = append(set, mqtt.Message{Topic: f.topics.Offer(task, stage), Retain: true})
		}
		if old.Digest != after[update.All].Digest && old.Digest != after[update.Staged].Digest {
			for n := range old.Chunks() {
				cleared = append(cleared, mqtt.Message{Topic: f.topics.Chunk(old.Digest, n), Retain: true})
			}
		}
	}
	if err := f.conn.Publish(ctx, append(set, cleared...)...); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range set {
		f.latest[m.Topic] = m.Payload
	}
	return nil
}

// reach returns the rank that takes in a share of the task's online devices,
// rounded up: a tenth of five devices is one, not a coin toss.
func (f *Fleet) reach(task string, share float64) (float64, error) {
	devices, err := f.Devices()
	var ranks []float64
	for _, d := range devices {
		if _, runs := d.Model(task); runs && d.Online && !d.Off {
			ranks = append(ranks, update.Rank(d.Name))
		}
	}
	if len(ranks) == 0 {
		return share, err
	}
	slices.Sort(ranks)
	const rounding = 1e-9 // 14% of 50 is 7, not 7.000000000000001
	return ranks[max(0, int(math.Ceil(share*float64(len(ranks))-rounding))-1)], err
}

// Outcome is where a device stands in a rollout.
type Outcome string

// The outcomes. A trial's is its phase.
const (
	Outside    Outcome = "not in this share"
	Off        Outcome = "trusts no key"
	Offline    Outcome = "offline"
	Waiting    Outcome = "waiting"
	Shadow             = Outcome(update.Shadow)
	Held       Outcome = "held in shadow"
	Probation          = Outcome(update.Probation)
	Ahead      Outcome = "trying a newer model"
	Installed  Outcome = "installed"
	RolledBack Outcome = "rolled back"
	Refused    Outcome = "refused"
)

// Count returns how many of the devices that run the task have each outcome.
func (r Rollout) Count(devices []Device) map[Outcome]int {
	counts := map[Outcome]int{}
	for _, d := range devices {
		if _, runs := d.Model(r.Task); runs {
			outcome, _ := r.Outcome(d)
			counts[outcome]++
		}
	}
	return counts
}

// Outcome says how a device that runs the task has fared, and why if badly.
func (r Rollout) Outcome(d Device) (outcome Outcome, reason string) {
	held, _ := d.Model(r.Task)
	if slices.Contains(held.Recalled, r.Version) {
		return RolledBack, "its signer recalled it"
	}
	if held.Good.Is(r.Release) {
		return Installed, ""
	}
	for _, trial := range held.Trials {
		if trial.Release == r.Release && trial.Held != "" && !update.Meant([]byte(r.Signature)) {
			return Held, trial.Held
		} else if trial.Release == r.Release {
			return Outcome(trial.Phase), ""
		}
	}
	for _, rejected := range held.Rejected {
		if rejected.Release == r.Release {
			return RolledBack, rejected.Reason
		}
	}
	for _, refusal := range slices.Backward(d.Refusals) {
		if refusal.Release == r.Release && refusal.Signature == update.Digest([]byte(r.Signature)) {
			return Refused, refusal.Reason
		}
	}
	switch {
	case update.Rank(d.Name) > r.Reach:
		return Outside, ""
	case len(held.Trials) > 0 && held.Trials[len(held.Trials)-1].Version > r.Version:
		return Ahead, ""
	case d.Off:
		return Off, ""
	case !d.Online:
		return Offline, ""
	}
	return Waiting, ""
}
