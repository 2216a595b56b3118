package mqtt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// headerRoom is allowed for a message's topic and properties.
const headerRoom = 128 << 10

// dispatch reads packets until the connection fails.
func (c *Conn) dispatch() error {
	for {
		packet, cut, err := c.readPacket()
		if err != nil {
			return err
		}
		switch p := packet.(type) {
		case *packets.Publish:
			m := Message{Topic: p.Topic, Payload: p.Payload, Retain: p.Retain, ID: p.PacketID, Redelivered: p.Duplicate}
			if cut || len(m.Payload) > c.maxMessage {
				m.Payload, m.TooLarge = nil, true
			}
			select {
			case c.messages <- m:
			case <-c.life.Done():
				return c.life.Err()
			}
		case *packets.Puback:
			if p.ReasonCode >= packets.PubackUnspecifiedError && !concernsOne(p.ReasonCode) {
				return fmt.Errorf("it refused a message, with code %#x: %s", p.ReasonCode, p.Reason())
			}
			select {
			case c.confirmed <- p:
			default:
				return errors.New("it confirmed a message that was never sent")
			}
		case *packets.Suback:
			if len(p.Reasons) > 0 && p.Reasons[0] >= packets.SubackUnspecifiederror {
				return fmt.Errorf("it refused the subscription: %s", p.Reason(0))
			} else if len(p.Reasons) > 0 && p.Reasons[0] == packets.SubackGrantedQoS0 {
				c.downgraded.Store(true)
			}
		case *packets.Pingresp:
			c.pong()
		case *packets.Disconnect:
			switch p.ReasonCode {
			case packets.DisconnectPacketTooLarge:
				return errPacketSize
			case packets.DisconnectRetainNotSupported:
				return ErrNoRetain
			}
			return fmt.Errorf("it hung up: %s", p.Reason())
		}
	}
}

func (c *Conn) pong() {
	c.pinging.Lock()
	defer c.pinging.Unlock()
	if len(c.pongs) > 0 {
		c.pongs[0]()
		c.pongs = c.pongs[1:]
	}
}

// readPacket reads one packet. The codec would allocate whatever length a
// packet claims, so an overlong one is cut short first.
func (c *Conn) readPacket() (packet packets.Packet, cut bool, err error) {
	if err := c.socket.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return nil, false, err
	}
	kind, err := c.in.ReadByte()
	if err != nil {
		return nil, false, err
	}
	length, err := binary.ReadUvarint(c.in)
	if err != nil {
		return nil, false, err
	}
	kept := length
	if length > uint64(c.maxMessage)+headerRoom {
		kept = headerRoom
	} else if length > headerRoom {
		// A large message on a slow link: allow it 10 kB a second.
		_ = c.socket.SetReadDeadline(time.Now().Add(patience + time.Duration(length)*100*time.Microsecond)) // the read reports any failure
	}
	header := binary.AppendUvarint([]byte{kind}, kept)
	whole := io.MultiReader(bytes.NewReader(header), c.in)
	// A broker that knows only the older protocol refuses ours in its own terms.
	if c.Legacy || kind>>4 == packets.CONNACK && length == 2 {
		packet, err = readLegacy(whole)
	} else if control, failure := packets.ReadPacket(whole); failure == nil {
		packet = control.Content
	} else {
		err = failure
	}
	if err == nil && kept < length {
		_, err = io.CopyN(io.Discard, c.in, int64(length-kept))
	}
	return packet, kept < length, err
}
