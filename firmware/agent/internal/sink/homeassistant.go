package sink

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/retry"
	"github.com/holdfast/holdfast/internal/version"
	"github.com/holdfast/holdfast/runtime/schema"
)

// HomeAssistant is an MQTT sink that also has Home Assistant discover each series, and see when the agent is away.
type HomeAssistant struct {
	MQTT
	// Prefix starts the topics of discovery.
	Prefix, Device string
	// Schemas has each pipeline's, by name.
	Schemas map[string]*schema.Schema

	mu        sync.Mutex
	announced map[series]bool // on this connection
	watching  sync.Once
}

// id is unique to its parts, and holds only what a discovery topic may.
func id(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("holdfast_%x", sum[:8])
}

func (s *HomeAssistant) availability(state string) mqtt.Message {
	fixed, _, _ := strings.Cut(s.Broker.Topic, "{")
	return mqtt.Message{Topic: path.Join(cmp.Or(fixed, "holdfast"), "availability", level(s.Device)), Payload: []byte(state), Retain: true}
}

// stateTopic gives each series a topic of its own, even where the URL's does not.
func (s *HomeAssistant) stateTopic(of series) string {
	pattern := s.Broker.Topic
	if len(s.Schemas) > 1 && !strings.Contains(pattern, modelPart) {
		pattern += "/" + modelPart
	}
	if of.Group != "" && !strings.Contains(pattern, groupPart) {
		pattern += "/" + groupPart
	}
	return of.fill(pattern)
}

// Send implements Sink.
func (s *HomeAssistant) Send(ctx context.Context, lines []byte) error {
	// Without records to send, nothing else would take back the will after a broker's restart.
	s.watching.Do(func() {
		go func() {
			for retry.Sleep(ctx, 2*time.Second) {
				_ = s.Send(ctx, nil) // the next records fail too
			}
		}()
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	// With a steady identifier the broker ends a dead connection, and publishes its will, before the new one speaks.
	s.options.ClientID, s.options.Will = id(s.Device, s.Broker.Topic), new(s.availability("offline"))
	fresh, err := s.connect(ctx)
	if err != nil {
		return err
	}
	var news, states []mqtt.Message
	if fresh {
		news, s.announced = append(news, s.availability("online")), map[series]bool{}
	}
	for line := range bytes.Lines(lines) {
		var of series
		_ = json.Unmarshal(line, &of) // the agent wrote it
		if !s.announced[of] {
			news, s.announced[of] = append(news, s.entities(of)...), true
		}
		states = append(states, mqtt.Message{Topic: s.stateTopic(of), Payload: line[:len(line)-1], Retain: s.Retain})
	}
	if err := s.conn.Publish(ctx, news...); err != nil {
		s.MQTT.Close()
		return fmt.Errorf("cannot tell Home Assistant: %s", err.Error()) // no record was refused
	}
	return s.publish(ctx, states)
}

// entity is a discovery message.
type entity struct {
	Name                string `json:"name"`
	UniqueID            string `json:"unique_id"`
	StateTopic          string `json:"state_topic"`
	ValueTemplate       string `json:"value_template"`
	JSONAttributesTopic string `json:"json_attributes_topic,omitempty"`
	AvailabilityTopic   string `json:"availability_topic"`
	DeviceClass         string `json:"device_class,omitempty"`
	StateClass          string `json:"state_class,omitempty"`
	Device              struct {
		Identifiers []string `json:"identifiers"`
		Name        string   `json:"name"`
		Model       string   `json:"model"`
		Version     string   `json:"sw_version"`
	} `json:"device"`
}

// entities describes a series: each target, the status, and whether there is a problem.
func (s *HomeAssistant) entities(of series) (messages []mqtt.Message) {
	add := func(component, key, name string, e entity) {
		e.Name, e.UniqueID = strings.Join(strings.Fields(of.Model+" "+of.Group+" "+name), " "), id(s.Device, of.Model, of.Group, key)
		e.StateTopic, e.AvailabilityTopic = s.stateTopic(of), s.availability("").Topic
		e.Device.Identifiers, e.Device.Name, e.Device.Model, e.Device.Version = []string{id(s.Device)}, s.Device, "Holdfast", version.String()
		config, _ := json.Marshal(e) // text always encodes
		messages = append(messages, mqtt.Message{Topic: path.Join(s.Prefix, component, e.UniqueID, "config"), Payload: config, Retain: true})
	}
	described := cmp.Or(s.Schemas[of.Model], new(schema.Schema)) // a spool may hold a former pipeline's records
	targets := described.Targets
	if len(targets) == 0 {
		targets = []string{"prediction"}
	}
	for i, target := range targets {
		// Home Assistant shows None as unknown, so an old answer never stands for a row that has none.
		e := entity{ValueTemplate: "{{ value_json.get('prediction') }}", StateClass: "measurement"}
		if len(described.Classes) > 0 {
			if e.StateClass = ""; i > 0 {
				key, _ := json.Marshal("prediction_" + target) // also a string to Jinja
				e.ValueTemplate = fmt.Sprintf("{{ value_json.get(%s) }}", key)
			}
		} else if len(targets) > 1 {
			e.ValueTemplate = fmt.Sprintf("{{ value_json.prediction[%d] if 'prediction' in value_json else None }}", i)
		}
		add("sensor", fmt.Sprint("prediction", i), target, e)
	}
	add("sensor", "status", "status", entity{ValueTemplate: "{{ value_json.get('status') }}", JSONAttributesTopic: s.stateTopic(of)})
	add("binary_sensor", "problem", "problem", entity{
		ValueTemplate: "{{ 'ON' if value_json.get('status') in ['shift', 'fault'] else 'OFF' }}", DeviceClass: "problem",
	})
	return messages
}

// Close implements Sink.
func (s *HomeAssistant) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.conn.Publish(ctx, s.availability("offline")) // on a broken link the will says it
	}
	s.MQTT.Close()
}
