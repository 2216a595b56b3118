package mqtt

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

const (
	// patience is how long a broker may stay silent before its link counts as dead.
	patience = 30 * time.Second
	// Window is how many messages a broker may send ahead of their acknowledgements.
	Window = 16384
	// sessionSeconds is how long a broker keeps a persistent session for an absent client.
	sessionSeconds = 30 * 24 * 3600
)

// Options describe a client.
type Options struct {
	// ClientID must be unique on the broker. Empty lets the broker choose.
	ClientID string
	// Persistent makes the broker keep subscriptions and messages between connections.
	Persistent bool
	// MaxMessage bounds a received payload, in bytes. Zero means 1 MiB.
	MaxMessage int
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
	socket     net.Conn
	in         *bufio.Reader
	maxMessage int
	quota      int // publishes that the broker takes before it has confirmed any
	life       context.Context
	fail       context.CancelCauseFunc
	messages   chan Message
	confirmed  chan struct{} // one for each publish

	requesting sync.Mutex // held from a request until its last reply
	lastID     uint16

	writing sync.Mutex
	out     *bufio.Writer

	pinging sync.Mutex
	pongs   []func() // to call as each ping is answered, oldest first
}

// Dial connects and logs in. The context bounds only that.
func Dial(ctx context.Context, broker Broker, options Options) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience/3)
	defer cancel()
	socket, err := broker.dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the MQTT broker: %w", err)
	}
	c := &Conn{
		socket: socket, in: bufio.NewReaderSize(socket, 32<<10), out: bufio.NewWriterSize(socket, 16<<10),
		maxMessage: cmp.Or(options.MaxMessage, 1<<20), quota: 256, messages: make(chan Message, 256),
	}
	c.life, c.fail = context.WithCancelCause(context.Background())
	context.AfterFunc(c.life, func() { socket.Close() })
	defer context.AfterFunc(ctx, func() { c.fail(ctx.Err()) })()
	if err := c.logIn(broker, options); err != nil {
		c.fail(err)
		return nil, fmt.Errorf("MQTT broker %s: %w", broker.Address, err)
	}
	return c, nil
}

func (c *Conn) logIn(broker Broker, options Options) error {
	password, err := broker.password()
	if err != nil {
		return err
	}
	hello := &packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, KeepAlive: uint16(patience / time.Second),
		ClientID: options.ClientID, CleanStart: !options.Persistent,
		Username: broker.Username, UsernameFlag: broker.Username != "",
		Password: []byte(password), PasswordFlag: password != "",
		Properties: &packets.Properties{ReceiveMaximum: new(uint16(Window))},
	}
	if options.Persistent {
		hello.Properties.SessionExpiryInterval = new(uint32(sessionSeconds))
	}
	if will := options.Will; will != nil {
		hello.WillFlag, hello.WillQOS, hello.WillProperties = true, 1, new(packets.Properties)
		hello.WillTopic, hello.WillMessage, hello.WillRetain = will.Topic, will.Payload, will.Retain
	}
	if err := c.send(hello); err != nil {
		return err
	}
	packet, _, err := c.readPacket()
	if err != nil {
		return fmt.Errorf("no answer to an MQTT 5 login (does this port want mqtts://, or a client certificate?): %w", err)
	}
	answer, ok := packet.(*packets.Connack)
	if !ok {
		return errors.New("its answer is not MQTT 5")
	}
	if answer.ReasonCode != packets.ConnackSuccess {
		return fmt.Errorf("login refused, check username and password: %s", answer.Reason())
	}
	if most := answer.Properties.ReceiveMaximum; most != nil {
		c.quota = max(1, min(c.quota, int(*most)))
	}
	pingEvery := patience / 3
	if seconds := answer.Properties.ServerKeepAlive; seconds != nil && *seconds > 0 {
		pingEvery = min(pingEvery, time.Duration(*seconds)*time.Second/2)
	}
	c.confirmed = make(chan struct{}, c.quota)
	go func() { c.fail(fmt.Errorf("lost the MQTT broker %s: %w", broker.Address, c.dispatch())) }()
	go c.keepAlive(pingEvery)
	return nil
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
	err := c.socket.SetWriteDeadline(time.Now().Add(patience))
	for i := 0; i < len(batch) && err == nil; i++ {
		_, err = batch[i].WriteTo(c.out)
	}
	if err = cmp.Or(err, c.out.Flush()); err != nil {
		c.fail(err)
	}
	return context.Cause(c.life)
}

func (c *Conn) nextID() uint16 {
	c.lastID = c.lastID%math.MaxUint16 + 1
	return c.lastID
}

// confirmation waits until the broker confirms the oldest open publish. Giving
// up ends the connection, since later confirmations would be miscounted.
func (c *Conn) confirmation(ctx context.Context) error {
	select {
	case <-c.confirmed:
		return nil
	case <-ctx.Done():
		c.fail(ctx.Err())
	case <-c.life.Done():
	}
	return context.Cause(c.life)
}

// Subscribe asks for a topic filter at QoS 1, with or without the messages
// that the broker has retained. A resumed session may deliver before the
// broker answers, so Subscribe does not wait: a refusal ends the connection.
// A later Publish or Ack is answered only once the subscription stands.
func (c *Conn) Subscribe(filter string, retained bool) error {
	c.requesting.Lock()
	defer c.requesting.Unlock()
	option := packets.SubOptions{Topic: filter, QoS: 1}
	if !retained {
		option.RetainHandling = packets.RetainDoNotSend
	}
	return c.send(&packets.Subscribe{PacketID: c.nextID(), Subscriptions: []packets.SubOptions{option}, Properties: new(packets.Properties)})
}

// Publish sends messages in order at QoS 1, and returns once the broker has
// confirmed them all.
func (c *Conn) Publish(ctx context.Context, messages ...Message) error {
	c.requesting.Lock()
	defer c.requesting.Unlock()
	var batch []packets.Packet
	for open := 0; open > 0 || len(messages) > 0; {
		for batch = batch[:0]; open < c.quota && len(messages) > 0; open++ {
			m := messages[0]
			batch = append(batch, &packets.Publish{Topic: m.Topic, Payload: m.Payload, Retain: m.Retain, QoS: 1, PacketID: c.nextID()})
			messages = messages[1:]
		}
		// Mosquitto holds back its last confirmations until TCP acknowledges the first.
		if len(batch) == 0 {
			acknowledgeNow(c.socket)
		} else if err := c.send(batch...); err != nil {
			return err
		}
		for first := true; first || open > 0 && len(c.confirmed) > 0; first = false {
			if err := c.confirmation(ctx); err != nil {
				return err
			}
			open--
		}
	}
	return nil
}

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

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Close says goodbye, so that the broker does not publish the will.
func (c *Conn) Close() {
	defer time.AfterFunc(time.Second, func() { c.fail(net.ErrClosed) }).Stop()
	_ = c.send(&packets.Disconnect{Properties: new(packets.Properties)}) // the link may be dead already
	c.fail(net.ErrClosed)
}
