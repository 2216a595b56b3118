package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/internal/mqtt"
)

// Fleet is a connection to a fleet's broker. It keeps up with what the devices
// report and what is on offer.
type Fleet struct {
	conn   *mqtt.Conn
	broker mqtt.Broker
	topics update.Topics
	// exact says that retained messages must be asked for by name, and fetched for which tasks they were.
	exact   bool
	fetched map[string]bool
	// replayed counts the retained messages that have arrived.
	replayed atomic.Int64

	mu     sync.Mutex
	latest map[string][]byte // by topic
	lost   error
}

// Connect takes the URL that the devices have as their broker, and returns once
// it has heard all that the broker retains.
func Connect(ctx context.Context, url string, credentials update.Credentials) (*Fleet, error) {
	broker, err := mqtt.ParseURL(url, mqtt.Credentials(credentials))
	if err != nil {
		return nil, err
	}
	conn, err := mqtt.Dial(ctx, broker, mqtt.Options{})
	if err != nil {
		return nil, err
	}
	if !conn.Retain {
		conn.Close()
		return nil, fmt.Errorf("the broker %s cannot serve a fleet, as %w", broker.Address, mqtt.ErrNoRetain)
	}
	f := &Fleet{conn: conn, broker: broker, fetched: map[string]bool{}, topics: update.TopicsUnder(broker.Topic), latest: map[string][]byte{}}
	go f.listen()
	if err := f.catchUp(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return f, nil
}

// Close ends the connection.
func (f *Fleet) Close() { f.conn.Close() }

func (f *Fleet) listen() {
	for err := error(nil); err == nil; {
		var messages []mqtt.Message
		var ids []uint16
		messages, err = f.conn.Receive(context.Background())
		f.mu.Lock()
		for _, m := range messages {
			f.latest[m.Topic], ids = m.Payload, append(ids, m.ID)
			if m.Retain {
				f.replayed.Add(1)
			}
		}
		f.lost = err
		f.mu.Unlock()
		_ = f.conn.Ack(ids, nil) // the next Receive fails too
	}
}

// Device is what one device last reported.
type Device struct {
	Name   string `json:"device"`
	Online bool   `json:"online"`
	update.Report
}

// Devices lists every device that has ever reported, by name.
func (f *Fleet) Devices() ([]Device, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var devices []Device
	for _, topic := range slices.Sorted(maps.Keys(f.latest)) {
		d := Device{Name: path.Base(topic)}
		if topic == f.topics.Report(d.Name) && json.Unmarshal(f.latest[topic], &d.Report) == nil {
			d.Online = string(f.latest[f.topics.Online(d.Name)]) == "true"
			devices = append(devices, d)
		}
	}
	return devices, f.lost
}

// Model returns the state of the device's first model for a task.
func (d Device) Model(task string) (update.Status, bool) {
	for _, s := range d.Models {
		if s.Task == task {
			return s, true
		}
	}
	return update.Status{}, false
}
