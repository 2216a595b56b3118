package agent

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/holdfast/holdfast/firmware/agent/internal/sink"
	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/runtime/schema"
)

var formats = map[string]sink.Format{config.FormatJSON: sink.JSONArray, config.FormatObject: sink.JSONObject, config.FormatInflux: sink.LineProtocol}

// remoteSink returns an HTTP or MQTT sink, not yet connected.
func (a *Agent) remoteSink(s config.Sink) (sink.Sink, error) {
	if config.IsHTTP(s.URL) {
		address, err := url.Parse(strings.ReplaceAll(s.URL, "{device}", strings.ReplaceAll(url.QueryEscape(a.device), "+", "%20")))
		return &sink.HTTP{
			URL: address, Format: formats[cmp.Or(s.Format, config.FormatJSON)], Headers: s.Headers, Credentials: s.Credentials,
			Token: func() (string, error) { return readToken(config.Source{Token: s.Token, TokenFile: s.TokenFile}) },
		}, err
	}
	broker, err := mqtt.ParseURL(a.withDevice(s.URL), s.Credentials)
	plain := sink.MQTT{Broker: broker, Retain: *cmp.Or(s.Retain, &s.HomeAssistant)}
	if !s.HomeAssistant {
		return &plain, err
	}
	schemas := map[string]*schema.Schema{}
	for _, p := range a.pipelines {
		schemas[p.settings.Name] = p.schema()
	}
	return &sink.HomeAssistant{MQTT: plain, Prefix: cmp.Or(s.DiscoveryPrefix, "homeassistant"), Device: a.device, Schemas: schemas}, err
}

// tryServer connects to an HTTP sink's server.
func (a *Agent) tryServer(ctx context.Context, s config.Sink) (finding string, err error) {
	server, err := a.remoteSink(s)
	if err == nil {
		err = server.Send(ctx, nil)
	}
	if err != nil {
		return "", err
	}
	return "connected, and sent nothing", nil
}
