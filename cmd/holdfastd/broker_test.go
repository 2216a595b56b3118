package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/mqtt/mqtttest"
	"github.com/holdfast/holdfast/internal/sensortest"
	"github.com/holdfast/holdfast/runtime/schema"
)

func TestAFewInFlightAreEnoughWhileASinkIsAway(t *testing.T) {
	t.Parallel()
	// At one window for each two seconds, these would take ten minutes.
	model, readings := agenttest.Plant(t, schema.Schema{}), agenttest.Readings(3000)
	broker := mqtttest.Restricted(t, "max_queued_messages 0")
	a := agenttest.New(t, "sink = [{url = 'stdout:'}, {url = 'file:records'}, {url = 'mqtt://%s/away'}]\n"+oneSource, mqtttest.FreeAddress(t), model, broker.URL("readings")).Start()
	agenttest.Until(t, "the subscription", func() bool { return a.Metric("source_up") == 1 })
	must(t, broker.Dial(mqtt.Options{}).Publish(t.Context(), messages("readings", readings)...))
	agenttest.Same(t, a.Records(len(readings)), predict(t, model, lines(readings)))
	contains(t, a.Log(), "keeps the session for only 1h0m0s")
	check := agenttest.New(t, oneSource, model, broker.URL("quiet"))
	agenttest.Until(t, "a check that passes", func() bool { return check.Run("", "--check", "--wait", "300ms") == nil })
	contains(t, string(check.Output()), "keeps the session for only 1h0m0s")
}

func TestARecordThatIsTooLargeCostsOnlyItself(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *mqtttest.Broker{
		"a stated limit": func(t *testing.T) *mqtttest.Broker { return mqtttest.Start(t, "max_packet_size 1000") },
		"a refusal":      func(t *testing.T) *mqtttest.Broker { return mqtttest.Start(t, "message_size_limit 1000") },
		"a hanging up": func(t *testing.T) *mqtttest.Broker {
			return mqtttest.Start(t).Behind(mqtttest.Limits{Payload: 1000})
		},
		"a limit at QoS 0": func(t *testing.T) *mqtttest.Broker { return mqtttest.Start(t, "max_packet_size 1000", "max_qos 0") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker, long := start(t), strings.Repeat("x", 1500)
			listener := broker.Dial(mqtt.Options{})
			must(t, listener.Subscribe("records", false))
			must(t, listener.Sync(t.Context()))
			a := agenttest.New(t, "keep = ['note']\n"+oneSource+"[[sink]]\nurl = '%s'", agenttest.Plant(t, schema.Schema{}), "stdin:", broker.URL("records")).Start()
			fmt.Fprintf(a.Stdin, "a,b,note\n1,1,short\n2,2,%s\n3,3,last\n", long)
			var got []byte
			for !bytes.Contains(got, []byte("last")) {
				batch, err := listener.ReceiveWithin(t.Context(), sensortest.Patience)
				if must(t, err); len(batch) == 0 {
					t.Fatal("the sink is blocked")
				}
				got = append(got, batch[len(batch)-1].Payload...)
			}
			agenttest.Until(t, "the counts", func() bool { return a.Metric("sink_sent_total") == 2 && a.Metric("sink_dropped_total") == 1 })
			a.Stop()
			files, _ := filepath.Glob(filepath.Join(a.State, "spool/*/refused.jsonl"))
			aside, err := os.ReadFile(slices.Concat(files, []string{""})[0])
			must(t, err)
			contains(t, string(aside), `"row":1,`, long)
			contains(t, a.Log(), "setting aside", "bytes")
		})
	}
}

func TestOnlyTheNewTopicFeedsTheModel(t *testing.T) {
	for name, c := range map[string]struct {
		old     string
		forgets bool
	}{"exact": {"plant/old", false}, "wider": {"plant/#", false}, "without state": {"plant/+", true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := mqtttest.Start(t)
			a := agenttest.New(t, oneSource+"client_id = 'press'", agenttest.Plant(t, schema.Schema{}), broker.URL(c.old)).Start().Ready()
			a.Stop()
			edit(t, a, c.old, "plant/new")
			if c.forgets {
				must(t, os.RemoveAll(a.State))
			}
			publisher, old := broker.Dial(mqtt.Options{}), messages("plant/old", []string{`{"a":9,"b":9}`})
			must(t, publisher.Publish(t.Context(), old...))
			a.Start().Ready()
			must(t, publisher.Publish(t.Context(), append(old, messages("plant/new", []string{`{"a":1,"b":2}`, `{"a":2,"b":2}`})...)...))
			if got := a.Records(2); got[0].Prediction != "3" || got[1].Prediction == "3" || a.Metric("source_messages_total") != 2 {
				t.Errorf("got %+v", got)
			}
		})
	}
}

// edit changes an agent's settings.
func edit(t *testing.T, a *agenttest.Agent, from, to string) {
	text, err := os.ReadFile(a.Settings)
	must(t, err)
	must(t, os.WriteFile(a.Settings, bytes.Replace(text, []byte(from), []byte(to), 1), 0o600))
}

func TestALostSessionIsReported(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t)
	a := agenttest.New(t, oneSource+"client_id = 'press'", agenttest.Plant(t, schema.Schema{}), broker.URL("readings")).Start().Ready()
	a.Stop()
	if a.Start().Ready().Metric("source_losses_total") != 0 {
		t.Error("a session that was kept counts as lost")
	}
	a.Stop()
	broker.Dial(mqtt.Options{ClientID: "press"}).Close() // a clean start ends the session
	if a.Start().Ready().Metric("source_losses_total") != 1 {
		t.Error("the loss was not counted")
	}
	contains(t, a.Log(), "no longer had this source's session")
}

func TestACorrectedSinkTakesOverTheSpool(t *testing.T) {
	t.Parallel()
	model, readings, broker := agenttest.Plant(t, schema.Schema{}), agenttest.Readings(200), mqtttest.Start(t)
	published, wrong := subscribe(t, broker, "records"), mqtttest.FreeAddress(t)
	a := agenttest.New(t, "sink = [{url = 'stdout:'}, {url = 'mqtt://%s/records'}]\n"+oneSource, wrong, model, "stdin:")
	must(t, a.Run(lines(readings[:100])))
	sink := fmt.Sprintf(", {url = 'mqtt://%s/records'}", wrong)
	edit(t, a, sink, " ")
	must(t, a.Run(readings[100]))
	contains(t, a.Log(), "records wait for a sink that the settings no longer have")
	edit(t, a, "'} ]", "'}"+strings.Replace(sink, wrong, broker.Address, 1)+"]")
	must(t, a.Run(lines(readings[101:])))
	agenttest.Until(t, "the last record", func() bool { return bytes.Contains(published(), []byte(`"row":199,`)) })
	got, _ := distinct(t, published())
	if len(got) != 199 || got[0].Row != 0 || len(a.Records(0)) != 200 {
		t.Errorf("the broker has %d records, and standard output %d", len(got), len(a.Records(0)))
	}
}

func TestCheckTriesTheFleetsBroker(t *testing.T) {
	t.Parallel()
	model := agenttest.Plant(t, schema.Schema{})
	for want, url := range map[string]string{
		"connected, with packets of up to 2048 bytes\n": mqtttest.Restricted(t).URL(""),
		"connected, by MQTT 3.1.1\n":                    mqtttest.Start(t).Behind(mqtttest.Limits{Legacy: true}).URL(""),
		"FAILED: it keeps no retained messages":         mqtttest.Start(t, "retain_available false").URL(""),
		"FAILED: cannot reach":                          "mqtt://" + mqtttest.FreeAddress(t),
	} {
		a := agenttest.New(t, oneSource+"[update]\nbroker = '%s'", model, "stdin:", url)
		if err := a.Run("a,b\n1,2\n", "--check"); (err != nil) != strings.Contains(want, "FAILED") {
			t.Errorf("for %q the check ended with %v", want, err)
		}
		contains(t, string(a.Output()), "update.broker "+url, want)
	}
}
