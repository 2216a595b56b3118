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
	// Retain has the broker keep the last record of each topic.
	Retain bool
	conn   *mqtt.Conn
	// options gain a MaxPacket that the broker did not state, but has hung up over.
	options mqtt.Options
}

// Send implements Sink.
func (s *MQTT) Send(ctx context.Context, lines []byte) error {
	if _, err := s.connect(ctx); err != nil {
		return err
	}
	messages := make([]mqtt.Message, 0, bytes.Count(lines, []byte("\n")))
	for line := range bytes.Lines(lines) {
		messages = append(messages, mqtt.Message{Topic: topicOf(s.Broker.Topic, line), Payload: line[:len(line)-1], Retain: s.Retain})
	}
	return s.publish(ctx, messages)
}

// connect dials unless there is a live connection, and reports whether it did.
func (s *MQTT) connect(ctx context.Context) (fresh bool, err error) {
	if s.conn != nil {
		select {
		case <-s.conn.Done():
		default:
			return false, nil
		}
	}
	s.conn, err = mqtt.Dial(ctx, s.Broker, s.options)
	return true, err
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
		s.options.MaxPacket = oversized.Size - 1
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
