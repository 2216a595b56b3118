package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/holdfast/holdfast/internal/mqtt"
)

// Load reads a settings file. Relative paths in it start from its folder.
func Load(file string) (*Settings, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the settings: %w", err)
	}
	s, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	dir, err := filepath.Abs(filepath.Dir(file))
	s.resolve(dir)
	return s, err
}

// Parse reads settings, fills in the defaults and checks them. It leaves paths
// as they were written.
func Parse(text []byte) (*Settings, error) {
	s := &Settings{State: DefaultState, FlaggedMiB: 16}
	s.Update = Update{ShadowReadings: 100, ShadowTime: Duration{time.Hour}, ProbationReadings: 100, ProbationTime: Duration{24 * time.Hour}}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(s); err != nil {
		return nil, explain(err)
	}
	if s.Device != "" {
		if err := CheckName("device", s.Device); err != nil {
			return nil, err
		}
	}
	if _, _, err := net.SplitHostPort(s.Listen); err != nil && s.Listen != "" && s.Listen != "off" {
		return nil, fmt.Errorf(`listen %q: give an address such as %q, or "off"`, s.Listen, DefaultListen)
	}
	for _, complete := range []func() error{s.completeSources, s.completePipelines, s.completeSinks, s.completeGPIO, s.completeUpdate} {
		if err := complete(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// explain names the line at fault without quoting it, since it may hold a password.
func explain(err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := unknown.Errors[0]
		line, _ := first.Position()
		return fmt.Errorf("line %d: unknown key %q: check its spelling, and the [table] that it stands under", line, strings.Join(first.Key(), "."))
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return fmt.Errorf("line %d: %w", line, err)
	}
	return err
}

// Names become file names, topic levels and metric labels.
var plainName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_. -]*$`)

// CheckName refuses a name that is not plain.
func CheckName(what, name string) error {
	if len(name) > 64 || !plainName.MatchString(name) {
		return fmt.Errorf("%s %q: a name is up to 64 letters, digits, spaces, dots, dashes and underscores", what, name)
	}
	return nil
}

func (s *Settings) completePipelines() error {
	if len(s.Pipelines) == 0 {
		s.Pipelines, s.Pipeline = []Pipeline{s.Pipeline}, Pipeline{}
	} else if !reflect.ValueOf(s.Pipeline).IsZero() {
		return errors.New("with [[pipeline]] tables, model and its options belong inside them")
	}
	var all []string
	for _, source := range s.Sources {
		all = append(all, source.Name)
	}
	used := map[string]bool{}
	for i := range s.Pipelines {
		p := &s.Pipelines[i]
		if p.Model == "" {
			return errors.New(`no model: add model = "model.int8.onnx" above the first table`)
		}
		stem, _, _ := strings.Cut(filepath.Base(p.Model), ".")
		p.Name = cmp.Or(p.Name, stem)
		if err := CheckName("pipeline", p.Name); err != nil {
			return err
		}
		if slices.ContainsFunc(s.Pipelines[:i], func(q Pipeline) bool { return q.Name == p.Name }) {
			return fmt.Errorf("two pipelines are called %q: give each its own name", p.Name)
		}
		if len(p.From) == 0 {
			if len(s.Pipelines) > 1 && len(all) > 1 {
				return fmt.Errorf("pipeline %s: say which it reads, with sources = [...] from %q", p.Name, all)
			}
			p.From = all
		}
		for j, name := range p.From {
			if !slices.Contains(all, name) || slices.Contains(p.From[:j], name) {
				return fmt.Errorf("pipeline %s: source %q is unknown or repeated; the sources are %q", p.Name, name, all)
			}
			used[name] = true
		}
	}
	if i := slices.IndexFunc(all, func(name string) bool { return !used[name] }); i >= 0 {
		return fmt.Errorf("no pipeline reads source %s: add it to one, or remove it", all[i])
	}
	return nil
}

func (s *Settings) completeSinks() error {
	if len(s.Sinks) == 0 {
		s.Sinks = []Sink{{URL: "stdout:"}}
	}
	for i := range s.Sinks {
		sink := &s.Sinks[i]
		sink.SpoolMiB = cmp.Or(sink.SpoolMiB, 256)
		err := cmp.Or(sink.check(), sink.checkDelivery())
		if slices.ContainsFunc(s.Sinks[:i], func(other Sink) bool { return other.URL == sink.URL }) {
			err = errors.New("it is listed twice")
		}
		if err != nil {
			return fmt.Errorf("sink %s: %w", Redact(sink.URL), err)
		}
	}
	return nil
}

func (s Sink) check() error {
	if s.SpoolMiB < 0 {
		return errors.New("spool_mib cannot be negative")
	}
	if s.MaxMiB != nil && Scheme(s.URL) != "file" {
		return errors.New("max_mib bounds only a file: remove it, or use spool_mib")
	}
	switch Scheme(s.URL) {
	case "stdout":
	case "file":
		if Target(s.URL) == "" {
			return errors.New("name the file, as in file:///var/lib/holdfast/records.jsonl")
		}
	case "mqtt", "mqtts":
		broker, err := mqtt.ParseURL(s.URL, s.Credentials)
		if err == nil && (broker.Topic == "" || strings.ContainsAny(broker.Topic, "#+")) {
			err = errors.New("end the URL with a topic that has no wildcard, as in mqtt://host/plant/records")
		}
		return err
	case "http", "https":
		return s.checkHTTP()
	default:
		return errors.New("its url must begin with stdout, file, mqtt, mqtts, http or https, and a colon")
	}
	return nil
}

func (s *Settings) completeUpdate() error {
	s.Update.Inbox = cmp.Or(s.Update.Inbox, path.Join(s.State, "inbox"))
	if s.Update.Broker != "" {
		broker, err := mqtt.ParseURL(s.Update.Broker, s.Update.Credentials)
		if err == nil && strings.ContainsAny(broker.Topic, "#+") {
			err = errors.New("end the URL with a prefix that has no wildcard, as in mqtt://host/fleet")
		}
		if err != nil {
			return fmt.Errorf("update.broker: %w", err)
		}
	}
	if s.Update.ShadowTime.Duration < 0 || s.Update.ProbationTime.Duration < 0 {
		return errors.New("shadow_time and probation_time cannot be negative")
	}
	return nil
}

func (s *Settings) resolve(dir string) {
	resolve := func(files ...*string) {
		for _, file := range files {
			if *file != "" && !path.IsAbs(*file) && !filepath.IsAbs(*file) {
				*file = filepath.Join(dir, *file)
			}
		}
	}
	endpoint := func(url *string, c *mqtt.Credentials) {
		resolve(&c.PasswordFile, &c.CAFile, &c.CertFile, &c.KeyFile)
		if file := Target(*url); Scheme(*url) == "file" {
			resolve(&file)
			*url = "file://" + file
		}
	}
	resolve(&s.State, &s.Update.Inbox)
	endpoint(&s.Update.Broker, &s.Update.Credentials)
	for i := range s.Pipelines {
		// A bare word, such as polarity-daily, is a built-in model.
		if model := &s.Pipelines[i].Model; strings.ContainsAny(*model, `./\`) {
			resolve(model)
		}
	}
	for i := range s.Sources {
		endpoint(&s.Sources[i].URL, &s.Sources[i].Credentials)
		resolve(&s.Sources[i].TokenFile)
	}
	for i := range s.Sinks {
		endpoint(&s.Sinks[i].URL, &s.Sinks[i].Credentials)
		resolve(&s.Sinks[i].TokenFile)
	}
}
