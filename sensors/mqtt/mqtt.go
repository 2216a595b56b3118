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
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/lines"
)

// Credentials say how to log in to a broker and how to trust it.
type Credentials = mqtt.Credentials

// Source is a subscription. Retained messages are left out, as their age is unknown.
type Source struct {
	broker   mqtt.Broker
	clientID string
	position func() []byte // after the latest batch
}

// New returns the source for a URL such as mqtt://host/plant/readings. With a
// client ID the broker keeps messages while the source is away.
func New(url string, credentials Credentials, clientID string) (*Source, error) {
	broker, err := mqtt.ParseURL(url, credentials)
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
	var messages []sensors.Message
	for {
		received, err := conn.Receive(ctx)
		if err != nil {
			return err
		}
		messages = messages[:0]
		repeatable := false
		for _, m := range received {
			if m.ID != 0 {
				repeatable = true
				mark := markOf(m)
				latest.end = latest.ledger.add(mark)
				if !m.Redelivered {
					latest.earlier = nil // a broker repeats itself before it says anything new
				} else if latest.earlier[mark] {
					continue
				}
			}
			start := len(messages)
			if m.TooLarge {
				messages = append(messages, sensors.Message{TooLong: true})
			}
			messages = lines.Split(messages, m.Payload)
			for i := start; i < len(messages); i++ {
				messages[i].Redelivered = m.Redelivered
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

// mark identifies a delivery: a broker repeats a message under the same packet ID.
type mark [6]byte

func markOf(m mqtt.Message) (k mark) {
	binary.LittleEndian.PutUint16(k[:], m.ID)
	binary.LittleEndian.PutUint32(k[2:], crc32.ChecksumIEEE(m.Payload))
	return k
}

func parsePosition(position []byte) map[mark]bool {
	marks := map[mark]bool{}
	for ; len(position) >= len(mark{}); position = position[len(mark{}):] {
		marks[mark(position)] = true
	}
	return marks
}

// ledger follows the messages of one connection, numbered from 0, until the
// broker is known to have their acknowledgements.
type ledger struct {
	conn *mqtt.Conn

	mu           sync.Mutex
	marks        []mark // from number heard on
	heard, acked int64
	asked        time.Time // when the broker was last asked what it has heard
}

func (l *ledger) add(k mark) (end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.marks = append(l.marks, k)
	return l.heard + int64(len(l.marks))
}

func (l *ledger) forget(end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.marks, l.heard = l.marks[end-l.heard:], end
}

type receipt struct {
	ledger  *ledger
	end     int64         // the number after its last message
	earlier map[mark]bool // of earlier connections, and liable to come again
}

func (r receipt) Position() []byte {
	l := r.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	var position []byte
	for _, k := range slices.AppendSeq(slices.Clip(l.marks[:max(0, r.end-l.heard)]), maps.Keys(r.earlier)) {
		position = append(position, k[:]...)
	}
	return position
}

func (r receipt) Settle() {
	l := r.ledger
	l.mu.Lock()
	var ids []uint16
	for ; l.acked < r.end; l.acked++ {
		ids = append(ids, binary.LittleEndian.Uint16(l.marks[l.acked-l.heard][:]))
	}
	var heard func()
	if acked := l.acked; time.Since(l.asked) > time.Second/4 {
		l.asked, heard = time.Now(), func() { l.forget(acked) }
	}
	l.mu.Unlock()
	_ = l.conn.Ack(ids, heard) // on a dead connection, the messages come again
}
