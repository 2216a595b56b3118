package update

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/onnx"
	"github.com/holdfast/holdfast/internal/retry"
)

// chunkPatience is how long to wait for one piece of a model.
const chunkPatience = time.Minute

// Credentials say how to log in to a broker and how to trust it.
type Credentials mqtt.Credentials

// link is a device's part in a fleet: it reports, and takes what is on offer.
type link struct {
	*Updater
	broker mqtt.Broker
	topics Topics
	// offers holds the broker's offers, by topic.
	offers map[string]*pending
}

type pending struct {
	Offer
	// due is when to fetch the model, or zero once it is refused for good.
	due  time.Time
	wait backoff
}

func (u *Updater) follow(ctx context.Context) {
	broker, err := mqtt.ParseURL(u.Broker, mqtt.Credentials(u.Credentials))
	if err != nil {
		u.Log.Error("no link to the fleet's broker", "why", err)
		return
	}
	l := &link{Updater: u, broker: broker, topics: TopicsUnder(broker.Topic), offers: map[string]*pending{}}
	_ = os.Remove(l.downloadPath()) // a kill may have left one
	var last string
	retry.Do(ctx, func() error { return l.session(ctx) }, func(err error) {
		if err.Error() != last {
			last = err.Error()
			u.Log.Warn("no link to the fleet's broker", "why", err)
		}
	})
}

func (l *link) session(ctx context.Context) error {
	online := func(text string) mqtt.Message {
		return mqtt.Message{Topic: l.topics.Online(l.Device), Payload: []byte(text), Retain: true}
	}
	// With a steady identifier the broker ends a dead connection, and publishes
	// its will, before the new one says that the device is online.
	conn, err := mqtt.Dial(ctx, l.broker, mqtt.Options{ClientID: l.topics.Online(l.Device), Will: new(online("false"))})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer func() {
		parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = conn.Publish(parting, online("false")) // on a broken link the will says it
	}()
	var enlisting sync.WaitGroup
	defer enlisting.Wait()
	connected, disconnect := context.WithCancel(ctx)
	defer disconnect()
	enlisting.Go(func() {
		part, line := l.topics.Entry(l.topics.Report(l.Device))
		if err := mqtt.Enlist(connected, l.broker, part, line); err != nil && connected.Err() == nil {
			l.Log.Info("not in the fleet's index, which matters only if the broker sends no retained messages through wildcards", "why", err)
		}
	})
	topics := l.offerTopics()
	for _, topic := range topics {
		if err := conn.Subscribe(topic, true); err != nil {
			return err
		}
	}
	known := l.offers
	l.offers = map[string]*pending{}
	if err := conn.Publish(ctx, online("true")); err != nil {
		return err
	}
	for reported := []byte(nil); ctx.Err() == nil; {
		report, err := l.reportWithin(conn.Room(l.topics.Report(l.Device)))
		if err == nil && !bytes.Equal(report, reported) {
			err = conn.Publish(ctx, mqtt.Message{Topic: l.topics.Report(l.Device), Payload: report, Retain: true})
			if _, refused := errors.AsType[*mqtt.Refused](err); refused { // updates work without it
				l.Log.Warn("cannot report to the fleet", "why", err)
				err = nil
			}
		}
		if reported = report; err == nil {
			err = l.listen(ctx, conn, known)
		}
		if err != nil {
			return err
		}
		for _, s := range l.stores {
			l.consider(ctx, s)
		}
	}
	return nil
}

// reportWithin leaves out the oldest refusals, if the broker would not take them all.
func (l *link) reportWithin(room int) ([]byte, error) {
	for report := l.Report(); ; report.Refusals = report.Refusals[1:] {
		if text, err := json.Marshal(report); len(text) <= room || len(report.Refusals) == 0 {
			return text, err
		}
	}
}

func (l *link) offerTopics() (topics []string) {
	for _, s := range l.stores {
		if len(l.Keys) > 0 && s.task != "" {
			topics = append(topics, l.topics.Offer(s.task, Staged), l.topics.Offer(s.task, All), l.topics.Offer(s.task, Recalls))
		}
	}
	return topics
}

// listen takes in offers for one tick. Those known from an earlier connection
// keep their history, so that a refused model is not fetched again.
func (l *link) listen(ctx context.Context, conn *mqtt.Conn, known map[string]*pending) error {
	for end := time.Now().Add(tick); time.Now().Before(end); {
		messages, err := conn.ReceiveWithin(ctx, time.Until(end))
		if err != nil {
			return err
		}
		for _, m := range messages {
			delete(l.offers, m.Topic)
			p := &pending{due: time.Now()}
			switch {
			case len(m.Payload) == 0 && !m.TooLarge: // withdrawn
			case json.Unmarshal(m.Payload, &p.Offer) != nil || p.Format != WireFormat:
				l.refuse("the message on "+m.Topic, Refusal{}, errors.New("it is not an offer that this release reads"))
			case m.Retain && known[m.Topic] != nil && known[m.Topic].Offer == p.Offer:
				l.offers[m.Topic] = known[m.Topic]
			default:
				l.offers[m.Topic] = p
			}
		}
	}
	return nil
}

// consider takes the newest offer that the store wants, if it is due. It is
// asked again and again, since a rollback can make an older offer wanted.
func (l *link) consider(ctx context.Context, s *Store) {
	l.heed(l.offers[l.topics.Offer(s.task, Recalls)])
	for _, stage := range []Stage{Staged, All} {
		p := l.offers[l.topics.Offer(s.task, stage)]
		if p == nil || Rank(l.Device) > p.Reach || p.due.IsZero() || time.Now().Before(p.due) {
			continue
		}
		err := s.wants(p.Release, []byte(p.Signature))
		if err == nil {
			if err = l.fetch(ctx, p.Offer); err != nil {
				p.due = p.wait.after(err)
			}
		} else if errors.Is(err, errRejected) {
			continue // the store reports it
		}
		if err == nil || errors.Is(err, errHeld) || ctx.Err() != nil {
			return
		}
		l.refuse(fmt.Sprintf("the offer of version %d", p.Version), Refusal{Release: p.Release, Signature: Digest([]byte(p.Signature))}, err)
	}
}

func (l *link) downloadPath() string { return filepath.Join(l.Dir, "download") }

func (l *link) fetch(ctx context.Context, offer Offer) error {
	if offer.Size > onnx.MaxFileSize {
		return errTooLarge
	}
	if _, err := signer(l.Keys, []byte(offer.Signature)); err != nil {
		return err
	}
	path := l.downloadPath()
	defer os.Remove(path)
	if err := l.download(ctx, offer, path); err != nil {
		return temporary{fmt.Errorf("it cannot be fetched: %w", err)}
	}
	return l.Receive(path, []byte(offer.Signature))
}

// download asks for one chunk at a time, on a connection of its own, so that
// neither memory nor the link to the broker fills up.
func (l *link) download(ctx context.Context, offer Offer, path string) error {
	if err := os.MkdirAll(l.Dir, 0o750); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	conn, err := mqtt.Dial(ctx, l.broker, mqtt.Options{MaxMessage: ChunkSize})
	if err != nil {
		return err
	}
	defer conn.Close()
	for n := range offer.Chunks() {
		chunk, err := receiveOne(ctx, conn, l.topics.Chunk(offer.Digest, n))
		if err != nil {
			return fmt.Errorf("part %d of %d: %w", n+1, offer.Chunks(), err)
		}
		if _, err := file.Write(chunk); err != nil {
			return err
		}
	}
	return file.Close()
}

func receiveOne(ctx context.Context, conn *mqtt.Conn, topic string) (payload []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, chunkPatience)
	defer cancel()
	for err = conn.Subscribe(topic, true); err == nil && len(payload) == 0; {
		var messages []mqtt.Message
		messages, err = conn.ReceiveWithin(ctx, chunkPatience)
		for _, m := range messages {
			if m.Topic == topic {
				payload = m.Payload
			}
		}
	}
	// Some brokers allow few subscriptions.
	return payload, cmp.Or(err, conn.Unsubscribe(topic))
}
