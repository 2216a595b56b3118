package sink

import (
	"bytes"
	"context"
	"errors"

	"github.com/holdfast/holdfast/internal/mqtt"
)

// MQTT publishes each record as one message, at QoS 1, to the broker's topic.
type MQTT struct {
	Broker mqtt.Broker
	conn   *mqtt.Conn
	// maxPacket is a limit that the broker did not state, but has hung up over.
	maxPacket int
}

// Send implements Sink. It connects when it has to.
func (s *MQTT) Send(ctx context.Context, lines []byte) (err error) {
	if s.conn == nil {
		if s.conn, err = mqtt.Dial(ctx, s.Broker, mqtt.Options{MaxPacket: s.maxPacket}); err != nil {
			return err
		}
	}
	messages := make([]mqtt.Message, 0, bytes.Count(lines, []byte("\n")))
	for line := range bytes.Lines(lines) {
		messages = append(messages, mqtt.Message{Topic: s.Broker.Topic, Payload: line[:len(line)-1]})
	}
	return s.publish(ctx, messages)
}

func (s *MQTT) publish(ctx context.Context, messages []mqtt.Message) error {
	err := s.conn.Publish(ctx, messages...)
	if some, ok := errors.AsType[*mqtt.Refused](err); ok {
		refused := &Refused{Why: err}
		for _, i := range some.Indexes {
			refused.Lines = append(append(refused.Lines, messages[i].Payload...), '\n')
		}
		return refused
	}
	if oversized, ok := errors.AsType[*mqtt.Oversized](err); ok {
		s.maxPacket = oversized.Size - 1
	}
	if err != nil {
		s.Close()
	}
	return err
}

// Close implements Sink.
func (s *MQTT) Close() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}
