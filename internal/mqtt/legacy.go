package mqtt

import (
	"cmp"
	"errors"
	"io"

	"github.com/eclipse/paho.golang/packets"
	legacy "github.com/eclipse/paho.mqtt.golang/packets"
)

// legacyRefusals gives the MQTT 5 code for each of the five ways in which MQTT
// 3.1.1 refuses a login.
var legacyRefusals = map[byte]byte{
	1: packets.ConnackUnsupportedProtocolVersion, 2: packets.ConnackInvalidClientID, 3: packets.ConnackServerUnavailable,
	4: packets.ConnackBadUsernameOrPassword, 5: packets.ConnackNotAuthorized,
}

// writeLegacy writes a packet as MQTT 3.1.1 has it.
func writeLegacy(w io.Writer, packet packets.Packet) error {
	header := func(kind, qos byte) legacy.FixedHeader { return legacy.FixedHeader{MessageType: kind, Qos: qos} }
	switch p := packet.(type) {
	case *packets.Connect:
		return (&legacy.ConnectPacket{
			FixedHeader: header(legacy.Connect, 0), ProtocolName: "MQTT", ProtocolVersion: 4,
			ClientIdentifier: p.ClientID, CleanSession: p.CleanStart, Keepalive: p.KeepAlive,
			UsernameFlag: p.UsernameFlag, Username: p.Username, PasswordFlag: p.PasswordFlag, Password: p.Password,
			WillFlag: p.WillFlag, WillQos: p.WillQOS, WillRetain: p.WillRetain, WillTopic: p.WillTopic, WillMessage: p.WillMessage,
		}).Write(w)
	case *packets.Publish:
		return (&legacy.PublishPacket{
			FixedHeader: legacy.FixedHeader{MessageType: legacy.Publish, Qos: p.QoS, Retain: p.Retain},
			TopicName:   p.Topic, MessageID: p.PacketID, Payload: p.Payload,
		}).Write(w)
	case *packets.Puback:
		return (&legacy.PubackPacket{FixedHeader: header(legacy.Puback, 0), MessageID: p.PacketID}).Write(w)
	case *packets.Subscribe:
		only := p.Subscriptions[0]
		return (&legacy.SubscribePacket{FixedHeader: header(legacy.Subscribe, 1), MessageID: p.PacketID, Topics: []string{only.Topic}, Qoss: []byte{only.QoS}}).Write(w)
	case *packets.Unsubscribe:
		return (&legacy.UnsubscribePacket{FixedHeader: header(legacy.Unsubscribe, 1), MessageID: p.PacketID, Topics: p.Topics}).Write(w)
	case *packets.Disconnect:
		return (&legacy.DisconnectPacket{FixedHeader: header(legacy.Disconnect, 0)}).Write(w)
	}
	_, err := packet.WriteTo(w) // a ping is the same in both
	return err
}

// readLegacy reads an MQTT 3.1.1 packet as its MQTT 5 counterpart. One that
// calls for no action is nil.
func readLegacy(r io.Reader) (packets.Packet, error) {
	packet, err := legacy.ReadPacket(r)
	switch p := packet.(type) {
	case *legacy.ConnackPacket:
		return &packets.Connack{ReasonCode: cmp.Or(legacyRefusals[p.ReturnCode], p.ReturnCode), SessionPresent: p.SessionPresent, Properties: new(packets.Properties)}, err
	case *legacy.PublishPacket:
		return &packets.Publish{Topic: p.TopicName, Payload: p.Payload, PacketID: p.MessageID, Retain: p.Retain, Duplicate: p.Dup}, err
	case *legacy.PubackPacket:
		return &packets.Puback{PacketID: p.MessageID}, err
	case *legacy.SubackPacket:
		return &packets.Suback{Reasons: p.ReturnCodes}, err
	case *legacy.PingrespPacket:
		return new(packets.Pingresp), err
	case *legacy.DisconnectPacket:
		return nil, errors.New("it hung up")
	}
	return nil, err
}
