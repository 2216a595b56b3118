package mqtt

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Listed returns the lines of a list that Enlist keeps.
func Listed(list []byte) []string {
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == '\n' })
}

// Enlist adds a line to a retained list, on a connection of its own, which a broker
// that forbids this may close. MQTT has no locks, so every writer listens until
// the list is quiet, and puts back whatever another has written over.
func Enlist(ctx context.Context, broker Broker, topic, line string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	conn, err := Dial(ctx, broker, Options{})
	if err != nil {
		return err
	}
	defer conn.Close()
	all, stored := []string{line}, []string(nil)
	if err = conn.Subscribe(topic, true); err == nil {
		err = conn.Sync(ctx)
	}
	for quiet := 100 * time.Millisecond; err == nil; {
		var messages []Message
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
			err = conn.Publish(ctx, Message{Topic: topic, Payload: []byte(strings.Join(all, "\n")), Retain: true})
			stored, quiet = slices.Clone(all), 300*time.Millisecond
		}
	}
	return err
}
