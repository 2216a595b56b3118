package main

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/firmware/fleet"
	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/mqtt/mqtttest"
	"github.com/holdfast/holdfast/internal/retry"
	"github.com/holdfast/holdfast/internal/updatetest"
)

type outcomes = map[fleet.Outcome]int

func TestFiftyAgentsTakeAStagedUpdateAndRollBackBadOnes(t *testing.T) {
	broker, signer := mqtttest.Start(t, "max_queued_messages 0"), updatetest.NewSigner(t)
	gathered := subscribe(t, broker, "records")
	installed := agenttest.File(t, "model.onnx", string(versioned(1).Encode(t)))
	agents := make([]*agenttest.Agent, 50)
	for i := range agents {
		agents[i] = agenttest.New(t, `model = %q
device = "pi-%02d"
keep = ["id"]
labels = "y"
[[source]]
url = %q
[[sink]]
url = %q
[update]
keys = [%q]
broker = %q
shadow_readings = 3
probation_time = "24h"
`, installed, i, broker.URL("readings"), broker.URL("records"), signer.Public, broker.URL("site/fleet")).Start()
	}
	for _, a := range agents {
		a.Ready()
	}
	host, err := fleet.Connect(t.Context(), broker.URL("site/fleet"), update.Credentials{})
	must(t, err)
	defer host.Close()

	// Readings flow all along. A fragile model fails when a is -200.
	plant, sent := broker.Dial(mqtt.Options{}), 0
	send := func(fields string) {
		must(t, plant.Publish(t.Context(), mqtt.Message{Topic: "readings", Payload: fmt.Appendf(nil, `{"id":%d,%s}`, sent, fields)}))
		sent++
	}
	reach := func(r *fleet.Rollout, fields string, want outcomes) {
		t.Helper()
		var got outcomes
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		for !maps.Equal(got, want) {
			if send(fields); !retry.Sleep(ctx, 100*time.Millisecond) {
				t.Fatalf("version %d stands at %v, want %v", r.Version, got, want)
			}
			devices, err := host.Devices()
			must(t, err)
			got = r.Count(devices)
		}
		t.Logf("version %d: %v", r.Version, got)
	}
	push := func(m updatetest.Model, share float64) *fleet.Rollout {
		m.Padding = 300_000 // three parts
		model, signature := signer.Sign(m)
		rollout, err := host.Push(t.Context(), model, signature, share)
		must(t, err)
		return rollout
	}
	const plain, extreme = `"a":0,"b":0`, `"a":-200,"b":20`
	reach(&fleet.Rollout{Task: "y"}, plain, outcomes{fleet.Outside: 50})

	reach(push(versioned(2), 0.1), plain, outcomes{fleet.Probation: 5, fleet.Outside: 45})
	away := agents[:0:0]
	for _, a := range agents {
		if len(away) < 3 && !strings.Contains(a.Log(), "on trial") {
			a.Stop()
			away = append(away, a)
		}
	}
	good := push(versioned(2), 1)
	reach(good, plain, outcomes{fleet.Probation: 47, fleet.Offline: 3})
	for _, a := range away {
		a.Start()
	}
	reach(good, plain, outcomes{fleet.Probation: 50})

	fragile := versioned(3)
	fragile.Fragile = true
	bad := push(fragile, 1)
	reach(bad, plain, outcomes{fleet.Probation: 50})
	reach(bad, extreme, outcomes{fleet.RolledBack: 50})
	// Version 3 had replaced 2, which is now offered again.
	must(t, host.Withdraw(t.Context(), "", 3))
	reach(push(versioned(2), 1), plain, outcomes{fleet.Probation: 50})
	reach(push(versioned(40), 0.2), plain+`,"y":2`, outcomes{fleet.RolledBack: 10, fleet.Outside: 40})
	reach(good, plain, outcomes{fleet.Probation: 50})

	agenttest.Until(t, " every record", func() bool { return bytes.Count(gathered(), []byte("\n")) >= sent*len(agents) })
	next := map[string]int64{}
	for line := range bytes.Lines(gathered()) {
		r := agenttest.Parse(t, line)
		if answer := r.Prediction.String(); r.ID != next[r.Device] || r.Row != r.ID || answer != fmt.Sprint(r.Version) && answer != fmt.Sprint(r.Version-180) {
			t.Fatalf("want reading %d, answered by its version: %s", next[r.Device], line)
		}
		next[r.Device]++
	}
	t.Logf("each of %d agents answered all %d readings once", len(next), sent)
}
