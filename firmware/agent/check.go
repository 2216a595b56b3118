package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast/holdfast/firmware/agent/internal/gpio"
	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime/stream"
	"github.com/holdfast/holdfast/sensors"
	subscriber "github.com/holdfast/holdfast/sensors/mqtt"
)

var errSeen = errors.New("a reading was seen")

// Check loads the models, tries every broker, and prints one reading from
// each source as its first pipeline sees it. A source that connects and stays
// silent for wait is no failure. Check saves nothing, and leaves a running
// agent's MQTT session alone.
func Check(ctx context.Context, settingsFile string, options Options, wait time.Duration) error {
	settings, err := config.Load(settingsFile)
	if err != nil {
		return err
	}
	// The updater stays off, so that the check disturbs no trial.
	if _, err := update.ParseKeys(settings.Update.Keys); err != nil {
		return err
	}
	if err := update.CheckNotSigningKey(settings.Update.KeyFile); err != nil {
		return fmt.Errorf("update.key_file: %w", err)
	}
	a := newAgent(settings, options)
	if err := a.assemble(); err != nil {
		return err
	}
	for _, p := range a.pipelines {
		fmt.Fprintf(options.Stdout, "pipeline %s: ok, version %d, reading %s\n", p.settings.Name, p.rollout.Answering().Version, strings.Join(p.settings.From, ", "))
	}
	for _, s := range a.sources {
		var err error
		if s.device, err = a.openDevice(s.settings, ""); err != nil {
			return err
		}
	}
	closeServers, err := a.serve(false)
	if err != nil {
		return err
	}
	defer closeServers()

	findings, failures := make([]string, len(a.sources)), make([]error, len(a.sources))
	var probes sync.WaitGroup
	for i, s := range a.sources {
		probes.Go(func() { findings[i], failures[i] = a.probe(ctx, s, wait) })
	}
	probes.Wait()
	var failed []string
	report := func(what, finding string, err error) {
		if err != nil {
			finding, failed = strings.TrimSpace(finding+" FAILED: "+err.Error()), append(failed, what)
		}
		fmt.Fprintf(options.Stdout, "%s: %s\n", what, finding)
	}
	for i, s := range a.sources {
		if subscription, ok := s.device.(*subscriber.Source); ok && failures[i] == nil {
			findings[i] = strings.TrimSuffix(findings[i]+"; "+cmp.Or(s.caveat, subscription.Caveat(ctx)), "; ")
		}
		report("source "+s.settings.Name, findings[i], failures[i])
	}
	for _, sink := range settings.Sinks {
		if strings.HasPrefix(config.Scheme(sink.URL), "mqtt") {
			finding, err := tryBroker(ctx, sink.URL, sink.Credentials, false)
			report("sink "+config.Redact(sink.URL), finding, err)
		} else if config.IsHTTP(sink.URL) {
			finding, err := a.tryServer(ctx, sink)
			report("sink "+config.Redact(sink.URL), finding, err)
		}
	}
	if broker := settings.Update.Broker; broker != "" {
		finding, err := tryBroker(ctx, broker, settings.Update.Credentials, true)
		report("update.broker "+config.Redact(broker), finding, err)
	}
	for _, g := range settings.GPIO {
		chip, offset, err := gpio.Find(g.Line)
		finding := ""
		if err == nil {
			finding = fmt.Sprintf("line %d of %s", offset, chip)
		}
		report("gpio "+g.Line, finding, err)
	}
	if len(failed) > 0 {
		return fmt.Errorf("the settings are valid, but not everything works: %s", strings.Join(failed, ", "))
	}
	return nil
}

// tryBroker logs in, and names the broker's limits.
func tryBroker(ctx context.Context, url string, credentials mqtt.Credentials, retain bool) (string, error) {
	broker, err := mqtt.ParseURL(url, credentials)
	if err != nil {
		return "", err
	}
	conn, err := mqtt.Dial(ctx, broker, mqtt.Options{})
	if err != nil {
		return "", err
	}
	defer conn.Close()
	finding := "connected"
	if conn.Legacy {
		finding += ", by MQTT 3.1.1"
	}
	if conn.QoS == 0 {
		finding += ", at QoS 0 only"
	}
	if conn.MaxPacket <= table.MaxLine {
		finding += fmt.Sprintf(", with packets of up to %d bytes", conn.MaxPacket)
	}
	if retain && !conn.Retain {
		err = mqtt.ErrNoRetain
	}
	return finding, err
}

// probe reads a source until its first good reading.
func (a *Agent) probe(ctx context.Context, s *source, wait time.Duration) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, wait, fmt.Errorf("no answer within %v", wait))
	defer cancel()
	ctx, finish := context.WithCancelCause(ctx)
	defer finish(nil)
	finding, problem := "", error(nil)
	go func() {
		finish(cmp.Or(s.device.Read(ctx, func(batch sensors.Batch) error {
			a.mu.Lock()
			defer a.mu.Unlock()
			if ctx.Err() != nil {
				return ctx.Err()
			}
			s.connected, s.caveat = true, cmp.Or(batch.Caveat, s.caveat)
			p := s.pipelines[0]
			p.intake.Begin(s.settings.Name, batch.Fresh, time.Now())
			for i, message := range batch.Messages {
				p.intake.Turn(batch.Messages[i : i+1])
				isRow, err := p.intake.Skim(message)
				if !isRow {
					continue
				}
				// An unreadable line may be a device's greeting, so wait for another.
				if problem = err; err == nil {
					finding, problem = s.describe(p.rollout.Answering().Reader.Own())
					problem = cmp.Or(batch.Trouble, problem)
					finish(errSeen)
					break
				}
			}
			return nil
		}), errSeen))
	}()
	<-ctx.Done()
	a.mu.Lock()
	defer a.mu.Unlock()
	if cause := context.Cause(ctx); !s.connected || !errors.Is(cause, errSeen) && !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return "", cause
	}
	if finding == "" && problem == nil {
		finding = fmt.Sprintf("connected, but no reading within %v", wait)
	}
	return finding, problem
}

// describe lists a reading's values, and fails if it lacks one that only this source could give.
func (s *source) describe(reading *stream.Reading) (string, error) {
	p := s.pipelines[0]
	var parts, absent []string
	values := reading.Values
	features := p.rollout.Answering().Reader.Schema.Features
	if len(features) == 0 && slices.ContainsFunc(values, math.IsNaN) {
		absent = append(absent, fmt.Sprintf("array x of %d numbers", len(values)))
	} else if len(features) == 0 {
		parts = append(parts, fmt.Sprintf("x=%d values from %g to %g", len(values), slices.Min(values), slices.Max(values)))
	}
	for _, feature := range features {
		own := values[:feature.Width()]
		switch values = values[len(own):]; {
		case math.IsNaN(own[0]):
			absent = append(absent, feature.Name)
		case len(feature.Categories) == 0:
			parts = append(parts, fmt.Sprintf("%s=%g", feature.Name, float32(own[0])))
		case slices.Contains(own, 1):
			parts = append(parts, feature.Name+"="+feature.Categories[slices.Index(own, 1)])
		default:
			parts = append(parts, feature.Name+"=(unknown category)")
		}
	}
	if len(reading.Labels) > 0 {
		parts = append(parts, fmt.Sprint("labels=", reading.Labels))
	}
	if len(absent) > 0 && (len(p.settings.From) == 1 || len(parts) == 0) {
		return strings.Join(parts, " "), fmt.Errorf("the reading has no %s", strings.Join(absent, ", "))
	}
	if reading.Lacks != 0 {
		return strings.Join(parts, " "), fmt.Errorf("the reading has no place in a series: %s", strings.TrimSpace(reading.Column+" "+cmp.Or(reading.Reason, "is missing")))
	}
	return strings.Join(parts, " "), nil
}
