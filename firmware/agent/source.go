package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast/holdfast/firmware/agent/internal/spool"
	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/internal/retry"
	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/file"
	"github.com/holdfast/holdfast/sensors/hwmon"
	"github.com/holdfast/holdfast/sensors/iio"
	"github.com/holdfast/holdfast/sensors/lines"
	"github.com/holdfast/holdfast/sensors/modbus"
	"github.com/holdfast/holdfast/sensors/mqtt"
	"github.com/holdfast/holdfast/sensors/onewire"
	"github.com/holdfast/holdfast/sensors/post"
	"github.com/holdfast/holdfast/sensors/serial"
)

var (
	errStopping = errors.New("the agent is stopping")
	errSilent   = errors.New("no reading within max_age")
)

// source is a device and the pipelines that read it. The agent's lock guards it.
type source struct {
	settings  config.Source
	device    sensors.Source
	pipelines []*pipeline
	heard     func() // reports the first batch
	answered  <-chan struct{}

	connected  bool
	messages   int64
	latest     time.Time // of a message
	trouble    trouble
	unreadable time.Time // when that was last logged
	receipt    sensors.Receipt
	position   []byte
	impatient  *time.Timer
	held       bool // waits for room in a spool
	losses     int64
	caveat     string
}

// key is the source's URL, fit to be shown.
func (s *source) key() string { return config.Redact(s.settings.URL) }

// positionKey names the source in a checkpoint. A broker's session follows the
// client ID, whatever the topic.
func (s *source) positionKey() string {
	if subscription, ok := s.device.(*mqtt.Source); ok && s.settings.ClientID != "" {
		return subscription.Session()
	}
	return s.key()
}

func (s *source) makesRows() bool {
	return slices.ContainsFunc(s.pipelines, func(p *pipeline) bool { return !p.intake.Joins(s.settings.Name) })
}

func (a *Agent) newSource(settings config.Source) (*source, error) {
	answered := make(chan struct{})
	s := &source{
		settings: settings, trouble: trouble{log: a.log.With("source", settings.Name)},
		heard: sync.OnceFunc(func() { close(answered) }), answered: answered,
	}
	for _, p := range a.pipelines {
		if slices.Contains(p.settings.From, settings.Name) {
			s.pipelines = append(s.pipelines, p)
		}
	}
	var err error
	if s.device, err = a.openDevice(settings, cmp.Or(settings.ClientID, a.clientID(settings))); err != nil {
		return nil, fmt.Errorf("source %s: %w", settings.Name, err)
	}
	return s, nil
}

// clientID is the same at each start, and differs between machines, between
// agents on one machine, and between subscriptions.
func (a *Agent) clientID(s config.Source) string {
	sum := sha256.Sum256(fmt.Append(machineID(), "\n", a.settings.State, "\n", config.Redact(s.URL)))
	return fmt.Sprintf("holdfast-%s-%x", a.device, sum[:6])
}

func (a *Agent) openDevice(s config.Source, clientID string) (sensors.Source, error) {
	var channels []sensors.Channel
	var registers []modbus.Register
	for _, c := range s.Channels {
		channels = append(channels, sensors.Channel{Name: c.Name, From: c.From})
		registers = append(registers, modbus.Register{
			Name: c.Name, Unit: *cmp.Or(c.Unit, s.Unit, new(uint8(1))), Address: *cmp.Or(c.Address, new(uint16)),
			Table: c.Table, Type: c.Type, Order: c.Order,
		})
	}
	target, every := config.Target(s.URL), s.Every.Duration
	switch config.Scheme(s.URL) {
	case "stdin":
		return lines.Source{Stream: a.options.Stdin}, nil
	case "file":
		return &file.Source{Path: target}, nil
	case "serial":
		return openPort(s)
	case "mqtt", "mqtts":
		return mqtt.New(a.withDevice(s.URL), mqtt.Credentials(s.Credentials), clientID)
	case "http", "https":
		token, err := readToken(s)
		return post.New(token), err
	case "modbus", "modbus-rtu":
		return openModbus(s, registers)
	case "iio":
		return iio.Source{Device: target, Channels: channels, Every: every, Buffered: s.Buffered, Trigger: s.Trigger}, nil
	case "hwmon":
		return hwmon.Source{Chip: target, Channels: channels, Every: every}, nil
	case "w1":
		return onewire.Source{ID: target, Channels: channels, Every: every}, nil
	}
	return nil, errors.New("no such kind of source")
}

func openPort(s config.Source) (serial.Port, error) {
	port, err := serial.NewPort(config.Target(s.URL), s.Baud, s.Framing)
	port.RS485 = s.RS485
	return port, err
}

func openModbus(s config.Source, registers []modbus.Register) (*modbus.Source, error) {
	port, err := openPort(s)
	if err != nil {
		return nil, err
	}
	var device *modbus.Source
	if config.Scheme(s.URL) == "modbus-rtu" {
		device, err = modbus.RTU(port, s.Every.Duration, registers)
	} else {
		device, err = modbus.TCP(config.Target(s.URL), s.Every.Duration, registers)
	}
	if err == nil {
		device.Timeout = s.Timeout.Duration
	}
	return device, err
}

func (a *Agent) withDevice(url string) string { return strings.ReplaceAll(url, "{device}", a.device) }

func readToken(s config.Source) (string, error) {
	if s.TokenFile == "" {
		return s.Token, nil
	}
	token, err := os.ReadFile(s.TokenFile)
	if token = bytes.TrimSpace(token); err == nil && len(token) == 0 {
		err = fmt.Errorf("%s is empty: write a token into it", s.TokenFile)
	}
	return string(token), err
}

// read reads a source, through its failures, until it or ctx ends.
func (a *Agent) read(ctx context.Context, s *source) {
	deliver := func(batch sensors.Batch) error { return a.deliver(ctx, s, batch) }
	failed := func(err error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		s.connected = false
		s.trouble.set(err)
		s.heard()
	}
	if config.Scheme(s.settings.URL) != "stdin" {
		retry.Do(ctx, func() error { return s.device.Read(ctx, deliver) }, failed)
	} else if err := s.device.Read(ctx, deliver); err != nil && ctx.Err() == nil {
		failed(err)
		a.fail(fmt.Errorf("cannot read standard input: %w", err))
	}
}

func (s *source) isPosted() bool { return strings.HasPrefix(config.Scheme(s.settings.URL), "http") }

// take answers a batch and queues its records. Safe, if not nil, is called once
// a checkpoint covers them.
func (a *Agent) take(s *source, batch sensors.Batch, safe func()) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopping {
		return errStopping
	}
	now := time.Now()
	if !s.connected && s.trouble.text == "" {
		s.trouble.log.Info("reading", "url", s.key())
	}
	s.connected, s.held, a.origin = true, false, s.origin(batch)
	defer func() { a.origin = spool.Live }()
	s.trouble.set(batch.Trouble)
	s.noteLosses(batch)
	if len(batch.Messages) > 0 && !batch.Preamble {
		s.messages, s.latest = s.messages+int64(len(batch.Messages)), now
	}
	for _, p := range s.pipelines {
		if err := p.take(s.settings.Name, batch, now); err != nil && (s.unreadable.IsZero() || now.Sub(s.unreadable) > time.Minute) {
			s.unreadable = now
			s.trouble.log.Warn("unreadable message", "why", err)
		}
	}
	if batch.Receipt != nil {
		s.receipt = batch.Receipt
		if len(batch.Messages) > 0 || batch.Patience > 0 {
			a.hurryAfter(s, batch.Patience)
		}
		wake(a.awaited)
	}
	if safe != nil {
		a.unsettled = append(a.unsettled, safe)
		wake(a.awaited)
	}
	if len(batch.Messages) > 0 {
		a.publish()
	}
	return nil
}

// noteLosses logs what a source says that it has lost, or could lose.
func (s *source) noteLosses(batch sensors.Batch) {
	if batch.Lost != nil {
		s.losses++
		s.trouble.log.Error("readings may have been lost", "why", batch.Lost)
	}
	if batch.Caveat != "" && batch.Caveat != s.caveat {
		s.caveat = batch.Caveat
		s.trouble.log.Warn(s.caveat)
	}
}

// watchSilence marks a source that has gone quiet for longer than its max_age,
// and gives each pipeline that it leads a fault for every such span.
func (a *Agent) watchSilence(ctx context.Context, s *source) {
	maxAge, start := s.settings.MaxAge.Duration, time.Now()
	for wait := maxAge; retry.Sleep(ctx, wait); {
		a.mu.Lock()
		now := time.Now()
		if wait = maxAge - now.Sub(cmp.Or(s.latest, start)); wait <= 0 && !a.stopping && !s.held {
			if s.trouble.text == "" {
				s.trouble.set(errSilent)
			}
			for _, p := range s.pipelines {
				if p.settings.From[0] == s.settings.Name {
					p.silence(now)
				}
			}
			a.publish()
		}
		a.mu.Unlock()
		if wait <= 0 {
			wait = maxAge
		}
	}
}
