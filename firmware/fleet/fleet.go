package fleet

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/retry"
)

// lull is the silence that is taken for the end of the retained messages,
// which MQTT does not mark.
const lull = 200 * time.Millisecond

// Fleet is a connection to a fleet's broker. It keeps up with what the devices
// report and what is on offer.
type Fleet struct {
	conn   *mqtt.Conn
	topics update.Topics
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
	f := &Fleet{conn: conn, topics: update.TopicsUnder(broker.Topic), latest: map[string][]byte{}}
	go f.listen()
	if err := f.catchUp(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return f, nil
}

// Close ends the connection.
func (f *Fleet) Close() { f.conn.Close() }

func (f *Fleet) catchUp(ctx context.Context) error {
	for _, filter := range []string{f.topics.Offers(), f.topics.Report("+"), f.topics.Online("+")} {
		if err := f.conn.Subscribe(filter, true); err != nil {
			return err
		}
	}
	for {
		before, heard := f.replayed.Load(), make(chan struct{})
		if err := f.conn.Ack(nil, func() { close(heard) }); err != nil {
			return err
		}
		select {
		case <-heard:
		case <-f.conn.Done(): // the next Ack says why
			continue
		case <-ctx.Done():
		}
		if !retry.Sleep(ctx, lull) || f.replayed.Load() == before {
			return ctx.Err()
		}
	}
}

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
