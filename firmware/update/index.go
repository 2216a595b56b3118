package update

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/internal/mqtt"
)

// Some brokers send a retained message only to a subscriber who names its exact
// topic. So the fleet keeps an index of its devices and tasks, in parts that
// stay small and are seldom written by two at once.
const indexParts = 16

// Index holds the parts of the index. Each has a topic on every line, without the prefix.
func (t Topics) Index() (parts []string) {
	for n := range indexParts {
		parts = append(parts, fmt.Sprintf("%s/index/%d", t, n))
	}
	return parts
}

// Listed returns the entries in a part of the index.
func Listed(part []byte) []string {
	return strings.FieldsFunc(string(part), func(r rune) bool { return r == '\n' })
}

// Enlist adds a topic to the index, on a connection of its own, which a broker
// that forbids this may close. MQTT has no locks, so every writer listens until
// the part is quiet, and puts back whatever another has written over.
func Enlist(ctx context.Context, broker mqtt.Broker, topic string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	conn, err := mqtt.Dial(ctx, broker, mqtt.Options{})
	if err != nil {
		return err
	}
	defer conn.Close()
	topics := TopicsUnder(broker.Topic)
	all, stored := []string{strings.TrimPrefix(topic, string(topics)+"/")}, []string(nil)
	part := topics.Index()[int(Rank(all[0])*indexParts)]
	if err = conn.Subscribe(part, true); err == nil {
		err = conn.Sync(ctx)
	}
	for quiet := 100 * time.Millisecond; err == nil; {
		var messages []mqtt.Message
		if messages, err = conn.ReceiveWithin(ctx, quiet+rand.N(quiet)); len(messages) > 0 {
			for _, m := range messages {
				stored = Listed(m.Payload)
				all = append(all, stored...)
			}
			slices.Sort(all)
			all = slices.Compact(all)
		} else if err == nil {
			if slices.Equal(stored, all) {
				return nil
			}
			err = conn.Publish(ctx, mqtt.Message{Topic: part, Payload: []byte(strings.Join(all, "\n")), Retain: true})
			stored, quiet = slices.Clone(all), 300*time.Millisecond
		}
	}
	return err
}
