// Package mqtt subscribes to readings on an MQTT 5 broker, and loses none.
//
// A message is acknowledged only when its receipt is settled, so the broker
// sends it again after a crash. A receipt's position lists the messages whose
// acknowledgement the broker may not have had; those are recognised when they
// come again, and are not delivered twice.
package mqtt

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/lines"
)

// batchBytes is about how much payload goes into one batch.
const batchBytes = 256 << 10

// Credentials say how to log in to a broker and how to trust it.
type Credentials mqtt.Credentials

// Source is a subscription. Retained messages are left out, as their age is unknown.
type Source struct {
	broker   mqtt.Broker
	clientID string
	position func() []byte // after the latest batch
}

// New returns the source for a URL such as mqtt://host/plant/readings. With a
// client ID the broker keeps messages while the source is away.
func New(url string, credentials Credentials, clientID string) (*Source, error) {
	broker, err := mqtt.ParseURL(url, mqtt.Credentials(credentials))
	return &Source{broker, clientID, func() []byte { return nil }}, err
}

// Resume implements sensors.Resumer.
func (s *Source) Resume(position []byte) { s.position = func() []byte { return position } }

// Read implements sensors.Source.
func (s *Source) Read(ctx context.Context, deliver sensors.Deliver) error {
	conn, err := mqtt.Dial(ctx, s.broker, mqtt.Options{ClientID: s.clientID, Persistent: s.clientID != "", MaxMessage: table.MaxLine})
	if err != nil {
		return err
	}
	var announcing sync.WaitGroup
	defer announcing.Wait()
	defer conn.Close()
	// The answer to an acknowledgement of nothing shows that the subscription stands.
	subscribed := make(chan struct{})
	if err := cmp.Or(conn.Subscribe(s.broker.Topic, false), conn.Ack(nil, func() { close(subscribed) })); err != nil {
		return err
	}
	announcing.Go(func() {
		select {
		case <-subscribed:
			_ = deliver(sensors.Batch{}) // a failure shows again with the next batch
		case <-conn.Done():
		}
	})
	return s.receive(ctx, conn, deliver)
}

func (s *Source) receive(ctx context.Context, conn *mqtt.Conn, deliver sensors.Deliver) error {
	latest := receipt{ledger: &ledger{conn: conn}, earlier: parsePosition(s.position())}
	var received []mqtt.Message
	var messages []sensors.Message
	for {
		if len(received) == 0 {
			var err error
			if received, err = conn.Receive(ctx); err != nil {
				return err
			}
		}
		// A batch is of one QoS, since a receipt vouches for all of it.
		repeatable := received[0].ID != 0
		messages = messages[:0]
		for size := 0; len(received) > 0 && (received[0].ID != 0) == repeatable && size < batchBytes; received = received[1:] {
			if m := received[0]; !repeatable || latest.add(m) {
				messages, size = s.appendMessages(messages, m), size+len(m.Payload)
			}
		}
		batch := sensors.Batch{Messages: messages}
		if repeatable {
			batch.Receipt, s.position = latest, latest.Position
		}
		if err := deliver(batch); err != nil {
			return err
		}
	}
}

func (s *Source) appendMessages(dst []sensors.Message, m mqtt.Message) []sensors.Message {
	start := len(dst)
	if dst = lines.Split(dst, m.Payload); m.TooLarge {
		dst = append(dst, sensors.Message{TooLong: true})
	}
	if !strings.ContainsAny(s.broker.Topic, "+#") {
		m.Topic = ""
	}
	for i := start; i < len(dst); i++ {
		dst[i].Topic, dst[i].Redelivered = m.Topic, m.Redelivered
	}
	return dst
}
