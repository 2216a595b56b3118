package sink

import (
	"bytes"
	"context"

	"github.com/holdfast/holdfast/internal/mqtt"
)

// MQTT publishes each record as one message, at QoS 1, to the broker's topic.
type MQTT struct {
	Broker mqtt.Broker
	conn   *mqtt.Conn
}

// Send implements Sink. It connects when it has to.
func (s *MQTT) Send(ctx context.Context, lines []byte) (err error) {
	if s.conn == nil {
		if s.conn, err = mqtt.Dial(ctx, s.Broker, mqtt.Options{}); err != nil {
			return err
		}
	}
	messages := make([]mqtt.Message, 0, bytes.Count(lines, []byte("\n")))
	for line := range bytes.Lines(lines) {
		messages = append(messages, mqtt.Message{Topic: s.Broker.Topic, Payload: line[:len(line)-1]})
	}
	if err = s.conn.Publish(ctx, messages...); err != nil {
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
