package mqtttest

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/eclipse/paho.golang/packets"
)

// Limits are those of other brokers that Mosquitto has no setting for. Zero means none.
type Limits struct {
	// InFlight is how many messages are sent ahead of their acknowledgements.
	InFlight uint16
	// ExactRetained sends no retained message through a wildcard.
	ExactRetained bool
	// Subscriptions is the most that a connection may hold.
	Subscriptions int
	// SessionSeconds is the longest session that is granted.
	SessionSeconds uint32
	// Payload is a limit that is not stated: the broker hangs up on a longer one.
	Payload int
	// Legacy refuses MQTT 5, as a broker that knows only 3.1.1 does. No other limit then applies.
	Legacy bool
}

// Restricted starts a broker with the limits of several at once: RabbitMQ's ten
// messages in flight, AWS IoT's subscriptions, exact topics and sessions,
// Azure's need of a client ID, and small packets.
func Restricted(tb testing.TB, settings ...string) *Broker {
	tb.Helper()
	m := Start(tb, append(settings, "allow_zero_length_clientid false", "max_packet_size 2048", "set_tcp_nodelay true")...)
	return m.Behind(Limits{InFlight: 10, ExactRetained: true, Subscriptions: 50, SessionSeconds: 3600})
}

// Behind puts a proxy with limits at the broker's Address.
func (m *Broker) Behind(limits Limits) *Broker {
	listener, err := net.Listen("tcp", FreeAddress(m.tb))
	if err != nil {
		m.tb.Fatal(err)
	}
	m.tb.Cleanup(func() { listener.Close() })
	m.Address = listener.Addr().String()
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go limits.relay(client, m.own)
		}
	}()
	return m
}

func (l Limits) relay(client net.Conn, address string) {
	defer client.Close()
	broker, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer broker.Close()
	from := bufio.NewReader(client)
	if l.Legacy {
		if hello, _ := from.Peek(10); strings.Contains(string(hello), "MQTT\x05") {
			_, _ = client.Write([]byte{packets.CONNACK << 4, 2, 0, 1})
			return
		}
		go func() { _, _ = io.Copy(client, broker); client.Close() }()
		_, _ = io.Copy(broker, from)
		return
	}
	var writing sync.Mutex
	tell := func(packet packets.Packet) {
		writing.Lock()
		defer writing.Unlock()
		write(client, packet)
	}
	go func() {
		defer client.Close()
		for back := bufio.NewReader(broker); ; {
			packet, err := packets.ReadPacket(back)
			if err != nil {
				return
			}
			if answer, ok := packet.Content.(*packets.Connack); ok && l.SessionSeconds > 0 {
				answer.Properties.SessionExpiryInterval = &l.SessionSeconds
			}
			tell(packet.Content)
		}
	}()
	for filters := map[string]bool{}; ; {
		packet, err := packets.ReadPacket(from)
		if err != nil {
			return
		}
		if reason := l.impose(packet.Content, filters); reason != 0 {
			tell(&packets.Disconnect{ReasonCode: reason, Properties: new(packets.Properties)})
			return
		}
		write(broker, packet.Content)
	}
}

// write sends a packet in one piece. A failure shows in the next read.
func write(to net.Conn, packet packets.Packet) {
	var whole bytes.Buffer
	_, _ = packet.WriteTo(&whole)
	_, _ = to.Write(whole.Bytes())
}

// impose changes a client's packet, or gives a reason to hang up.
func (l Limits) impose(packet packets.Packet, filters map[string]bool) (reason byte) {
	switch p := packet.(type) {
	case *packets.Connect:
		if l.InFlight > 0 {
			p.Properties.ReceiveMaximum = &l.InFlight
		}
	case *packets.Publish:
		if l.Payload > 0 && len(p.Payload) > l.Payload {
			return packets.DisconnectPacketTooLarge
		}
	case *packets.Unsubscribe:
		delete(filters, p.Topics[0])
	case *packets.Subscribe:
		only := &p.Subscriptions[0]
		if filters[only.Topic] = true; l.Subscriptions > 0 && len(filters) > l.Subscriptions {
			return packets.DisconnectQuotaExceeded
		}
		if l.ExactRetained && strings.ContainsAny(only.Topic, "+#") {
			only.RetainHandling = packets.RetainDoNotSend
		}
	}
	return 0
}
