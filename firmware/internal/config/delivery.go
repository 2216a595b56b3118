package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// What a sink can be sent.
const (
	SendRecords = "records"
	SendChanges = "changes" // the records whose status or class differs from the last of their group
	SendAlarms  = "alarms"  // the start, spread and end of each episode
)

// The formats of an HTTP sink.
const (
	FormatJSON   = "json"   // an array of records
	FormatObject = "object" // one record
	FormatInflux = "influx"
)

// Delivery says what a sink is sent, and in what form.
type Delivery struct {
	// Send defaults to SendRecords.
	Send string `toml:"send"`

	// These are for HTTP. Format defaults to FormatJSON.
	Format    string            `toml:"format"`
	Headers   map[string]string `toml:"headers"`
	Token     string            `toml:"token"`
	TokenFile string            `toml:"token_file"`

	// These are for MQTT. Retain defaults to HomeAssistant.
	Retain          *bool  `toml:"retain"`
	HomeAssistant   bool   `toml:"home_assistant"`
	DiscoveryPrefix string `toml:"discovery_prefix"`
}

// IsHTTP reports whether a URL's scheme is http or https.
func IsHTTP(url string) bool { return Scheme(url) == "http" || Scheme(url) == "https" }

func (s Sink) checkDelivery() error {
	switch {
	case !slices.Contains([]string{"", SendRecords, SendChanges, SendAlarms}, s.Send):
		return fmt.Errorf("send is %q, %q or %q", SendRecords, SendChanges, SendAlarms)
	case !IsHTTP(s.URL) && (s.Format+s.Token+s.TokenFile != "" || len(s.Headers) > 0):
		return errors.New("format, headers and tokens apply only to an HTTP sink: remove them")
	case !strings.HasPrefix(Scheme(s.URL), "mqtt") && (s.Retain != nil || s.HomeAssistant):
		return errors.New("retain and home_assistant apply only to an MQTT sink: remove them")
	case s.HomeAssistant && s.Send == SendAlarms:
		return errors.New("home_assistant needs records or changes: send the alarms to a sink of their own")
	case s.DiscoveryPrefix != "" && (!s.HomeAssistant || strings.ContainsAny(s.DiscoveryPrefix, "#+")):
		return errors.New("discovery_prefix needs home_assistant = true, and has no wildcard")
	}
	return nil
}

var headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

func (s Sink) checkHTTP() error {
	u, err := url.Parse(s.URL)
	if err != nil || u.Hostname() == "" {
		return errors.New("its url should look like https://host:8086/path")
	}
	for name, value := range s.Headers {
		if !headerName.MatchString(name) || strings.ContainsAny(value, "\r\n\x00") {
			return fmt.Errorf("the header %q needs a plain name, and a value on one line", name)
		}
	}
	switch {
	case !slices.Contains([]string{"", FormatJSON, FormatObject, FormatInflux}, s.Format):
		return fmt.Errorf("format is %q, %q or %q", FormatJSON, FormatObject, FormatInflux)
	case u.Scheme == "http" && s.CAFile+s.CertFile != "":
		return errors.New("certificates are given but http:// is not encrypted: use https://")
	case s.Format == FormatInflux && !slices.Contains([]string{"", "n", "ns", "nanosecond"}, u.Query().Get("precision")):
		return errors.New("times are written in nanoseconds: remove precision from the url")
	}
	return nil
}

// plainOptions are the keys of a query that say where records go, and are no secret.
var plainOptions = []string{"db", "rp", "org", "orgID", "bucket", "precision", "topic"}

// redactQuery hides the value of any other option.
func redactQuery(query string) string {
	options := strings.Split(query, "&")
	for i, option := range options {
		if key, _, hasValue := strings.Cut(option, "="); !hasValue {
			options[i] = "..."
		} else if !slices.Contains(plainOptions, key) {
			options[i] = key + "=..."
		}
	}
	return strings.Join(options, "&")
}
