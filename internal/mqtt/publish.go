package mqtt

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/eclipse/paho.golang/packets"
)

var errPacketSize = errors.New("it hung up on a message that was too large for it")

// Refused says that the broker will never take some messages, for their size
// or content. It has taken all the others, and the connection still works.
type Refused struct {
	Indexes []int
	Why     string // of the first
}

func (r *Refused) Error() string { return "the MQTT broker " + r.Why }

func (r *Refused) add(index int, why string) {
	r.Indexes, r.Why = append(r.Indexes, index), cmp.Or(r.Why, why)
}

// Oversized says that the broker hung up over a limit that it had not stated.
// Dial again with Options.MaxPacket below Size.
type Oversized struct {
	// Size is that of the largest packet that was under way.
	Size int
	error
}

// size is the length of the packet that publishes m, at most.
func (m Message) size() int {
	rest := 2 + len(m.Topic) + 2 + 1 + len(m.Payload)
	return 1 + len(binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen64), uint64(rest))) + rest
}

// Room is the largest payload that the broker is known to take on a topic.
func (c *Conn) Room(topic string) int { return c.MaxPacket - Message{Topic: topic}.size() - 3 }

// Publish sends messages in order, and returns once the broker has them all,
// or all but those of a *Refused.
func (c *Conn) Publish(ctx context.Context, messages ...Message) error {
	c.requesting.Lock()
	defer c.requesting.Unlock()
	var refused Refused
	var batch []packets.Packet
	ids, largest := make([]uint16, 0, len(messages)), 0
	for open := 0; open > 0 || len(ids) < len(messages); {
		for batch = batch[:0]; open < c.quota && len(ids) < len(messages); {
			m := messages[len(ids)]
			if m.Retain && !c.Retain {
				c.fail(fmt.Errorf("the MQTT broker cannot take %s, as %w", m.Topic, ErrNoRetain))
			}
			if size := m.size(); size > c.MaxPacket {
				refused.add(len(ids), fmt.Sprintf("takes packets of up to %d bytes, and a message on %s needs %d", c.MaxPacket, m.Topic, size))
				ids = append(ids, 0)
			} else {
				ids, largest, open = append(ids, c.nextID()), max(largest, size), open+1
				batch = append(batch, &packets.Publish{Topic: m.Topic, Payload: m.Payload, Retain: m.Retain, QoS: c.QoS, PacketID: c.lastID})
			}
		}
		err := c.push(ctx, batch)
		if c.QoS == 0 {
			open = 0
		}
		for first := true; err == nil && open > 0 && (first || len(c.confirmed) > 0); first, open = false, open-1 {
			var answer *packets.Puback
			if answer, err = c.confirmation(ctx); err == nil && answer.ReasonCode >= packets.PubackUnspecifiedError {
				for i, id := range slices.Backward(ids) {
					if id == answer.PacketID {
						refused.add(i, describeRefusal(answer, messages[i]))
						break
					}
				}
			}
		}
		if errors.Is(err, errPacketSize) {
			return &Oversized{largest, err}
		} else if err != nil {
			return err
		}
	}
	if len(refused.Indexes) > 0 {
		slices.Sort(refused.Indexes)
		return &refused
	}
	return nil
}

// push sends publishes. At QoS 0 nothing confirms them, so it waits to hear that they were read.
func (c *Conn) push(ctx context.Context, batch []packets.Packet) error {
	if len(batch) == 0 {
		// Mosquitto holds back its last confirmations until TCP acknowledges the first.
		acknowledgeNow(c.socket)
		return nil
	}
	if err := c.send(batch...); err != nil || c.QoS > 0 {
		return err
	}
	return c.Sync(ctx)
}

// confirmation waits until the broker answers an open publish. Giving up ends
// the connection, since later confirmations would be miscounted.
func (c *Conn) confirmation(ctx context.Context) (*packets.Puback, error) {
	select {
	case answer := <-c.confirmed:
		return answer, nil
	case <-ctx.Done():
		c.fail(ctx.Err())
	case <-c.life.Done():
	}
	return nil, context.Cause(c.life)
}

// concernsOne reports whether a refusal is of the message itself. Any other,
// such as of permission or quota, would meet the next message too.
func concernsOne(reason byte) bool {
	return reason == packets.DisconnectPacketTooLarge || reason == packets.PubackPayloadFormatInvalid
}

func describeRefusal(answer *packets.Puback, m Message) string {
	if answer.ReasonCode == packets.DisconnectPacketTooLarge { // as Mosquitto's message_size_limit says it
		return fmt.Sprintf("finds a message of %d bytes on %s too large", len(m.Payload), m.Topic)
	}
	return fmt.Sprintf("refuses a message on %s: %s", m.Topic, answer.Reason())
}
