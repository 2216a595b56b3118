package mqtt

import (
	"bufio"
	"cmp"
	"context"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast/holdfast/internal/retry"
)

const (
	// patience is how long a broker may stay silent before its link counts as dead.
	patience = 30 * time.Second
	// Window is how many messages a broker may send ahead of their acknowledgements.
	Window = 16384
)

// Options describe a client.
type Options struct {
	// ClientID must be unique on the broker. Empty makes one up, and its session
	// ends with Close.
	ClientID string
	// Persistent makes the broker keep subscriptions and messages between connections.
	Persistent bool
	// MaxMessage bounds a received payload, in bytes. Zero means 1 MiB.
	MaxMessage int
	// MaxPacket is a limit of the broker's that it does not state. Zero means none.
	MaxPacket int
	// Will is published by the broker if the connection breaks.
	Will *Message
}

// Message is a message to publish, or one received.
type Message struct {
	Topic   string
	Payload []byte
	Retain  bool

	ID          uint16 // to acknowledge it by; zero at QoS 0
	Redelivered bool   // the broker may have sent it before
	TooLarge    bool   // the payload passed MaxMessage and was discarded
}

// Conn is a connection. It is safe for concurrent use, and is finished after
// its first error: dial again, with package retry.
type Conn struct {
	Terms
	anonymous  bool
	downgraded atomic.Bool
	socket     net.Conn
	in         *bufio.Reader
	maxMessage int
	quota      int // publishes that the broker takes before it has confirmed any
	life       context.Context
	fail       context.CancelCauseFunc
	messages   chan Message
	confirmed  chan *packets.Puback // one for each publish

	requesting sync.Mutex // held from a request until its last reply
	lastID     uint16

	writing sync.Mutex
	out     *bufio.Writer

	pinging sync.Mutex
	pongs   []func() // to call as each ping is answered, oldest first
}

func (c *Conn) keepAlive(every time.Duration) {
	for tick := time.Tick(every); ; {
		select {
		case <-tick:
			_ = c.Ack(nil, func() {}) // a failure ends c.life
		case <-c.life.Done():
			return
		}
	}
}

// send writes packets in one go.
func (c *Conn) send(batch ...packets.Packet) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.life.Err() != nil {
		return context.Cause(c.life)
	}
	err := c.socket.SetWriteDeadline(time.Now().Add(patience))
	for i := 0; i < len(batch) && err == nil; i++ {
		if c.Legacy {
			err = writeLegacy(c.out, batch[i])
		} else {
			_, err = batch[i].WriteTo(c.out)
		}
	}
	if err = cmp.Or(err, c.out.Flush()); err != nil {
		// A broker that hung up may have said why, which the reader is about to find.
		retry.Sleep(c.life, 100*time.Millisecond)
		c.fail(err)
	}
	return context.Cause(c.life)
}

func (c *Conn) nextID() uint16 {
	c.lastID = c.lastID%math.MaxUint16 + 1
	return c.lastID
}

// Subscribe asks for a topic filter at QoS 1, with or without the messages
// that the broker has retained (MQTT 3.1.1 sends them regardless). A resumed session may deliver before the
// broker answers, so Subscribe does not wait: a refusal ends the connection.
// A later Publish or Ack is answered only once the subscription stands.
func (c *Conn) Subscribe(filter string, retained bool) error {
	c.requesting.Lock()
	defer c.requesting.Unlock()
	option := packets.SubOptions{Topic: filter, QoS: c.QoS}
	if !retained {
		option.RetainHandling = packets.RetainDoNotSend
	}
	return c.send(&packets.Subscribe{PacketID: c.nextID(), Subscriptions: []packets.SubOptions{option}, Properties: new(packets.Properties)})
}

// Unsubscribe ends subscriptions, if the session has them. Like Subscribe, it does not wait.
func (c *Conn) Unsubscribe(filters ...string) error {
	c.requesting.Lock()
	defer c.requesting.Unlock()
	batch := make([]packets.Packet, len(filters))
	for i, filter := range filters { // one each, as some brokers take few at a time
		batch[i] = &packets.Unsubscribe{PacketID: c.nextID(), Topics: []string{filter}, Properties: new(packets.Properties)}
	}
	return c.send(batch...)
}

// Downgraded reports whether the broker has granted a subscription only QoS 0.
func (c *Conn) Downgraded() bool { return c.downgraded.Load() }

// Receive waits for a message, and returns it with any others that have
// arrived. Those with an ID come again on the next connection of a persistent
// session, until they are acknowledged.
func (c *Conn) Receive(ctx context.Context) ([]Message, error) {
	select {
	case first := <-c.messages:
		batch := append(make([]Message, 0, 1+len(c.messages)), first)
		for len(batch) < cap(batch) {
			batch = append(batch, <-c.messages)
		}
		return batch, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-c.life.Done():
		return nil, context.Cause(c.life)
	}
}

// ReceiveWithin is Receive for messages that need no care. It acknowledges them
// at once, and returns none after a wait in vain.
func (c *Conn) ReceiveWithin(ctx context.Context, wait time.Duration) ([]Message, error) {
	bounded, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	messages, err := c.Receive(bounded)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), context.Cause(c.life))
	}
	ids := make([]uint16, len(messages))
	for i, m := range messages {
		ids[i] = m.ID
	}
	return messages, c.Ack(ids, nil)
}

// Ack acknowledges messages, which must be done in the order they came. If
// heard is not nil, it is called once the broker is known to have read this;
// it must not block.
func (c *Conn) Ack(ids []uint16, heard func()) error {
	batch := make([]packets.Packet, 0, len(ids)+1)
	for _, id := range ids {
		if id != 0 {
			batch = append(batch, &packets.Puback{PacketID: id})
		}
	}
	if err := c.send(batch...); err != nil || heard == nil {
		return err
	}
	// A broker reads in order, so any ping sent from now on proves the above.
	c.pinging.Lock()
	c.pongs = append(c.pongs, heard)
	c.pinging.Unlock()
	return c.send(new(packets.Pingreq))
}

// Sync returns once the broker has read all that was sent before.
func (c *Conn) Sync(ctx context.Context) error {
	heard := make(chan struct{})
	if err := c.Ack(nil, func() { close(heard) }); err != nil {
		return err
	}
	select {
	case <-heard:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.life.Done():
		return context.Cause(c.life)
	}
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Close says goodbye, so that the broker does not publish the will.
func (c *Conn) Close() {
	defer time.AfterFunc(time.Second, func() { c.fail(net.ErrClosed) }).Stop()
	goodbye := &packets.Disconnect{Properties: new(packets.Properties)}
	if c.anonymous {
		goodbye.Properties.SessionExpiryInterval = new(uint32(0))
	}
	_ = c.send(goodbye) // the link may be dead already
	c.fail(net.ErrClosed)
}
