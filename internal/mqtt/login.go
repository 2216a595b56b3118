package mqtt

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// SessionExpiry is how long a broker is asked to keep a persistent session for an absent client.
const SessionExpiry = 30 * 24 * time.Hour

var (
	errNoAnswer = errors.New("no answer to the login (does this port want mqtts://, or a client certificate?)")
	errVersion  = errors.New("it speaks neither MQTT 5 nor MQTT 3.1.1")
	errQoS      = errors.New("it takes no messages at QoS 1")
	// ErrNoRetain is the cause when a message or a will must be retained, and cannot be.
	ErrNoRetain = errors.New("it keeps no retained messages: turn them on at the broker")
)

// Terms are what a broker grants a connection.
type Terms struct {
	// Legacy says that it speaks MQTT 3.1.1, in which a broker states no limits.
	Legacy bool
	// Resumed says that it still had the persistent session.
	Resumed bool
	// SessionExpiry is how long it will keep a persistent session.
	SessionExpiry time.Duration
	// MaxPacket bounds what it takes, in bytes.
	MaxPacket int
	// QoS is the highest that is used: 1, or 0 if the broker knows no other.
	QoS    byte
	Retain bool
}

// Dial connects and logs in, on the best terms that the broker knows. The
// context bounds only that.
func Dial(ctx context.Context, broker Broker, options Options) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience/3)
	defer cancel()
	terms := Terms{SessionExpiry: SessionExpiry, MaxPacket: cmp.Or(options.MaxPacket, math.MaxInt32), QoS: 1, Retain: true}
	for {
		c, err := connect(ctx, broker, options, terms)
		switch {
		case errors.Is(err, errQoS) && terms.QoS > 0:
			terms.QoS = 0
		// Some older brokers hang up on a version that they do not know.
		case (errors.Is(err, errVersion) || errors.Is(err, errNoAnswer)) && !terms.Legacy && ctx.Err() == nil:
			terms.Legacy = true
		default:
			return c, err
		}
	}
}

func connect(ctx context.Context, broker Broker, options Options, terms Terms) (*Conn, error) {
	socket, err := broker.dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the MQTT broker: %w", err)
	}
	c := &Conn{
		Terms: terms, socket: socket, in: bufio.NewReaderSize(socket, 32<<10), out: bufio.NewWriterSize(socket, 16<<10),
		maxMessage: cmp.Or(options.MaxMessage, 1<<20), quota: 256, messages: make(chan Message, 256), anonymous: options.ClientID == "",
	}
	c.life, c.fail = context.WithCancelCause(context.Background())
	context.AfterFunc(c.life, func() { socket.Close() })
	defer context.AfterFunc(ctx, func() { c.fail(ctx.Err()) })()
	pingEvery, err := c.logIn(broker, options)
	if err != nil {
		c.fail(err)
		return nil, fmt.Errorf("MQTT broker %s: %w", broker.Address, err)
	}
	c.confirmed = make(chan *packets.Puback, c.quota)
	go func() { c.fail(fmt.Errorf("lost the MQTT broker %s: %w", broker.Address, c.dispatch())) }()
	go c.keepAlive(pingEvery)
	return c, nil
}

func (c *Conn) logIn(broker Broker, options Options) (pingEvery time.Duration, err error) {
	password, err := broker.ReadPassword()
	if err != nil {
		return 0, err
	}
	hello := &packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, KeepAlive: uint16(patience / time.Second),
		// Not every broker assigns IDs, but all must take 23 letters and digits.
		ClientID: cmp.Or(options.ClientID, "holdfast"+rand.Text()[:15]), CleanStart: !options.Persistent || c.anonymous,
		Username: broker.Username, UsernameFlag: broker.Username != "",
		Password: []byte(password), PasswordFlag: password != "",
		Properties: &packets.Properties{ReceiveMaximum: new(uint16(Window))},
	}
	if options.Persistent {
		hello.Properties.SessionExpiryInterval = new(uint32(SessionExpiry / time.Second))
	}
	if will := options.Will; will != nil {
		hello.WillFlag, hello.WillQOS, hello.WillProperties = true, c.QoS, new(packets.Properties)
		hello.WillTopic, hello.WillMessage, hello.WillRetain = will.Topic, will.Payload, will.Retain
	}
	if err := c.send(hello); err != nil {
		return 0, err
	}
	packet, _, err := c.readPacket()
	if err != nil {
		return 0, fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	answer, ok := packet.(*packets.Connack)
	if !ok {
		return 0, errVersion
	}
	if err := loginRefusal(answer, hello.ClientID); err != nil {
		return 0, err
	}
	return c.accept(answer), nil
}

func loginRefusal(answer *packets.Connack, clientID string) error {
	switch answer.ReasonCode {
	case packets.ConnackSuccess:
		return nil
	case packets.ConnackUnsupportedProtocolVersion:
		return errVersion
	case packets.ConnackQoSNotSupported:
		return errQoS
	case packets.ConnackRetainNotSupported:
		return ErrNoRetain
	case packets.ConnackInvalidClientID:
		return fmt.Errorf("it does not allow the client ID %q", clientID)
	case packets.ConnackBadUsernameOrPassword, packets.ConnackNotAuthorized:
		return fmt.Errorf("login refused, check username and password: %s", answer.Reason())
	}
	return fmt.Errorf("it refused the connection, with code %#x: %s", answer.ReasonCode, answer.Reason())
}

// accept takes on the limits that the broker states.
func (c *Conn) accept(answer *packets.Connack) (pingEvery time.Duration) {
	stated := answer.Properties
	if stated.ReceiveMaximum != nil {
		c.quota = max(1, min(c.quota, int(*stated.ReceiveMaximum)))
	}
	if stated.MaximumPacketSize != nil {
		c.MaxPacket = int(min(uint32(c.MaxPacket), *stated.MaximumPacketSize))
	}
	if stated.MaximumQOS != nil {
		c.QoS = min(c.QoS, *stated.MaximumQOS)
	}
	if stated.SessionExpiryInterval != nil {
		c.SessionExpiry = time.Duration(*stated.SessionExpiryInterval) * time.Second
	}
	c.Resumed, c.Retain = answer.SessionPresent, stated.RetainAvailable == nil || *stated.RetainAvailable != 0
	if seconds := stated.ServerKeepAlive; seconds != nil && *seconds > 0 {
		return min(patience/3, time.Duration(*seconds)*time.Second/2)
	}
	return patience / 3
}
