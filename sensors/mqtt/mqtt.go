// Package mqtt subscribes to readings on an MQTT broker, and loses none.
//
// A message is acknowledged only when its receipt is settled, so the broker
// sends it again after a crash. A receipt's position lists the messages whose
// acknowledgement the broker may not have had; those are recognised when they
// come again, and are not delivered twice.
package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/lines"
)

const (
	// batchBytes is about how much payload goes into one batch.
	batchBytes = 256 << 10
	// mostStrangers bounds the topics that are remembered as not ours.
	mostStrangers = 16
)

var errSessionLost = errors.New("the broker no longer had this source's session, so whatever was published while the source was away is lost: " +
	"turn on the broker's persistence, or have it keep sessions for longer")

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

// Session names what the broker keeps for this source, whatever its topic.
func (s *Source) Session() string { return s.clientID + "@" + s.broker.Address }

// Read implements sensors.Source.
func (s *Source) Read(ctx context.Context, deliver sensors.Deliver) error {
	conn, err := mqtt.Dial(ctx, s.broker, mqtt.Options{ClientID: s.clientID, Persistent: s.clientID != "", MaxMessage: table.MaxLine})
	if err != nil {
		return err
	}
	var announcing sync.WaitGroup
	defer announcing.Wait()
	defer conn.Close()
	latest, lost, err := s.subscribe(conn)
	if err != nil {
		return err
	}
	if lost != nil {
		s.position = func() []byte { return nil } // so that it is told once
		if err := deliver(sensors.Batch{Lost: lost}); err != nil {
			return err
		}
	}
	// Receipts must be given in order, and messages may come before the subscription is confirmed.
	var order sync.Mutex
	give := func(batch sensors.Batch, latest receipt) error {
		if batch.Receipt != nil {
			s.position = latest.Position
		}
		return deliver(batch)
	}
	announcing.Go(func() {
		if conn.Sync(ctx) == nil {
			order.Lock()
			defer order.Unlock()
			_ = give(sensors.Batch{Receipt: latest, Caveat: caveat(conn, s.clientID != "")}, latest) // a failure shows again with the next batch
		}
	})
	for in := (inbox{source: s, conn: conn, strangers: map[string]bool{}}); err == nil; {
		if err = in.fill(ctx); err == nil {
			order.Lock()
			batch := in.batch(&latest)
			err = give(batch, latest)
			order.Unlock()
		}
	}
	return err
}

// subscribe makes the session hold this source's topic and no other.
func (s *Source) subscribe(conn *mqtt.Conn) (first receipt, lost, err error) {
	position := s.position()
	before, earlier := parsePosition(position)
	now := session{Filter: s.broker.Topic, Alone: !conn.Resumed || before.Alone && before.Filter == s.broker.Topic, Repetitive: before.Repetitive}
	err = conn.Subscribe(now.Filter, false)
	if !conn.Resumed {
		if earlier = nil; len(position) > 0 && s.clientID != "" {
			lost = errSessionLost
		}
	} else if before.Filter == "" {
		// A wider subscription that is not remembered could bring each message twice.
		err = cmp.Or(err, conn.Unsubscribe(s.others(now.Filter)...))
	} else if before.Filter != now.Filter {
		err = cmp.Or(err, conn.Unsubscribe(before.Filter))
	}
	return receipt{ledger: &ledger{conn: conn, session: now}, earlier: earlier}, lost, err
}

// others lists the filters, but for this source's, that cover a topic. MQTT has
// no way to ask which a session holds.
func (s *Source) others(topic string) []string {
	return slices.DeleteFunc(mqtt.Covering(topic), func(filter string) bool { return filter == s.broker.Topic })
}

// Caveat says what the broker would not promise a source with a client ID. It
// asks on a connection without subscriptions, which leaves nothing behind.
func (s *Source) Caveat(ctx context.Context) string {
	conn, err := mqtt.Dial(ctx, s.broker, mqtt.Options{Persistent: true})
	if err != nil {
		return "" // Read says why
	}
	defer conn.Close()
	return caveat(conn, true)
}

func caveat(conn *mqtt.Conn, persistent bool) string {
	switch {
	case conn.Downgraded():
		return "the broker grants only QoS 0, so readings are lost while the agent is away"
	case persistent && conn.SessionExpiry < mqtt.SessionExpiry:
		return fmt.Sprintf("the broker keeps the session for only %v, so readings are lost if the agent is away for longer", conn.SessionExpiry)
	}
	return ""
}

// inbox makes batches of one connection's messages.
type inbox struct {
	source    *Source
	conn      *mqtt.Conn
	received  []mqtt.Message
	messages  []sensors.Message
	strangers map[string]bool
}

func (in *inbox) fill(ctx context.Context) (err error) {
	if len(in.received) == 0 {
		in.received, err = in.conn.Receive(ctx)
	}
	return err
}

// batch takes messages of one QoS, since a receipt vouches for all of a batch.
func (in *inbox) batch(latest *receipt) (batch sensors.Batch) {
	repeatable, taken := in.received[0].ID != 0, 0
	in.messages = in.messages[:0]
	for size := 0; taken < len(in.received) && (in.received[taken].ID != 0) == repeatable && size < batchBytes; taken++ {
		m := in.received[taken]
		if (!repeatable || latest.add(m)) && !m.Retain && (latest.ledger.session.Alone || in.isOurs(m.Topic)) {
			in.append(m)
			size += len(m.Payload)
		}
	}
	if in.received, batch.Messages = in.received[taken:], in.messages; repeatable {
		batch.Receipt, batch.Patience = *latest, latest.patience(taken)
	}
	return batch
}

// isOurs tells this source's messages from those of a topic that the session had before.
func (in *inbox) isOurs(topic string) bool {
	if mqtt.Matches(in.source.broker.Topic, topic) {
		return true
	}
	if !in.strangers[topic] && len(in.strangers) < mostStrangers {
		in.strangers[topic] = true
		_ = in.conn.Unsubscribe(in.source.others(topic)...) // a failure ends the connection
	}
	return false
}

func (in *inbox) append(m mqtt.Message) {
	start := len(in.messages)
	if in.messages = lines.Split(in.messages, m.Payload); m.TooLarge {
		in.messages = append(in.messages, sensors.Message{TooLong: true})
	}
	if !strings.ContainsAny(in.source.broker.Topic, "+#") {
		m.Topic = ""
	}
	for i := start; i < len(in.messages); i++ {
		in.messages[i].Topic, in.messages[i].Redelivered = m.Topic, m.Redelivered
	}
}
