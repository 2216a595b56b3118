package fleet

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/retry"
)

const (
	// lull is the silence that is taken for the end of the retained messages,
	// which MQTT does not mark.
	lull = 200 * time.Millisecond
	// mostSubscriptions stays below AWS IoT's limit of 50 for a connection.
	mostSubscriptions = 40
)

// catchUp hears all that the broker retains. If wildcards bring none of it, it
// asks for each topic by name.
func (f *Fleet) catchUp(ctx context.Context) error {
	if err := f.subscribe(ctx, []string{f.topics.Offers(), f.topics.Report("+"), f.topics.Online("+")}); err != nil {
		return err
	}
	if f.exact = f.replayed.Load() == 0; !f.exact {
		return nil
	}
	if err := f.fetch(ctx, f.topics.Index()); err != nil {
		return err
	}
	var topics, tasks []string
	for _, topic := range f.listed() {
		if name := path.Base(topic); topic == f.topics.Report(name) {
			topics = append(topics, topic, f.topics.Online(name))
		} else if task := update.TaskOf(topic); topic == f.topics.Offer(task, update.All) {
			tasks = append(tasks, task)
		}
	}
	if err := f.fetch(ctx, topics); err != nil {
		return err
	}
	devices, err := f.Devices()
	for _, d := range devices {
		for _, held := range d.Models {
			tasks = append(tasks, held.Task)
		}
	}
	return cmp.Or(err, f.fetchOffers(ctx, tasks...))
}

// listed returns the topics in the index. Anyone may have written them, so none is a wildcard.
func (f *Fleet) listed() (topics []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, part := range f.topics.Index() {
		for _, entry := range mqtt.Listed(f.latest[part]) {
			if !strings.ContainsAny(entry, "+#") {
				topics = append(topics, string(f.topics)+"/"+entry)
			}
		}
	}
	return topics
}

// fetchOffers hears the offers of tasks that may be in no index or report.
func (f *Fleet) fetchOffers(ctx context.Context, tasks ...string) error {
	var topics []string
	for _, task := range tasks {
		if f.exact && task != "" && !f.fetched[task] {
			f.fetched[task] = true
			topics = append(topics, f.topics.Offer(task, update.Staged), f.topics.Offer(task, update.All), f.topics.Offer(task, update.Recalls))
		}
	}
	return f.fetch(ctx, topics)
}

// enlist lets later connections find a task's offers before any device runs it.
func (f *Fleet) enlist(ctx context.Context, task string) {
	if topic := f.topics.Offer(task, update.All); f.exact && !slices.Contains(f.listed(), topic) {
		part, line := update.TopicsUnder(f.broker.Topic).Entry(topic)
		_ = mqtt.Enlist(ctx, f.broker, part, line) // naming the task finds them too
	}
}

// fetch hears what is retained on some topics. The wildcards bring later changes.
func (f *Fleet) fetch(ctx context.Context, topics []string) error {
	for some := range slices.Chunk(topics, mostSubscriptions) {
		if err := cmp.Or(f.subscribe(ctx, some), f.conn.Unsubscribe(some...)); err != nil {
			return err
		}
	}
	return nil
}

// subscribe returns once the filters' retained messages have come.
func (f *Fleet) subscribe(ctx context.Context, filters []string) error {
	for _, filter := range filters {
		if err := f.conn.Subscribe(filter, true); err != nil {
			return err
		}
	}
	for {
		before := f.replayed.Load()
		if err := f.conn.Sync(ctx); err != nil || f.hasAll(filters) {
			return err
		}
		if !retry.Sleep(ctx, lull) || f.replayed.Load() == before {
			return ctx.Err()
		}
	}
}

func (f *Fleet) hasAll(topics []string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !slices.ContainsFunc(topics, func(topic string) bool { return f.latest[topic] == nil })
}
