package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/mqtt/mqtttest"
	"github.com/holdfast/holdfast/runtime/schema"
)

type episode struct {
	Row                             int64
	Event, Group, Cause, Start, End string
	Channels                        []string
}

func report(t *testing.T, a *agenttest.Agent) (r struct {
	Pipelines []struct{ Episodes []episode }
}) {
	t.Helper()
	must(t, json.Unmarshal([]byte(a.Get("/status")), &r))
	return r
}

func linesOf[T episode | agenttest.Record](t *testing.T, path string) (all []T) {
	t.Helper()
	text, _ := os.ReadFile(path) // there is none before the first line
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var one T
		must(t, json.Unmarshal(line, &one))
		all = append(all, one)
	}
	return all
}

const threeSinks = "sink = [{url = 'stdout:'}, {url = 'file:changes', send = 'changes'}, {url = 'file:alarms', send = 'alarms'}]\n"

func beside(a *agenttest.Agent, name string) string {
	return filepath.Join(filepath.Dir(a.Settings), name)
}

func TestChangesAndAlarmsGoOnThroughARestart(t *testing.T) {
	t.Parallel()
	a, rows := agenttest.New(t, threeSinks+oneSource, agenttest.Plant(t, schema.Schema{}), "stdin:"), agenttest.Readings(1000)
	fmt.Fprint(a.Start().Stdin, lines(rows[:250]))
	a.Records(250)
	before := report(t, a).Pipelines[0].Episodes[0]
	a.Stop()
	fmt.Fprint(a.Start().Stdin, lines(rows[250:]))
	records := a.Records(len(rows))
	episodes := report(t, a).Pipelines[0].Episodes
	a.Stop()
	shift := episodes[slices.IndexFunc(episodes, func(e episode) bool { return e.Cause == "shift" })]
	if before.End != "" || shift.Start != before.Start || shift.Row != before.Row || shift.End == "" || shift.Channels[0] != "a" {
		t.Errorf("the shift was %+v, and is %+v", before, shift)
	}
	agenttest.Same(t, linesOf[agenttest.Record](t, beside(a, "changes")), slices.CompactFunc(records, func(x, y agenttest.Record) bool { return x.Status == y.Status }))
	events := map[string]int{}
	for _, e := range linesOf[episode](t, beside(a, "alarms")) {
		events[e.Cause+" "+e.Event]++
	}
	if events["shift start"] != 1 || events["shift end"] != 1 || events["fault start"] != 10 || events["fault end"] != 10 {
		t.Errorf("the sink of alarms has %v", events)
	}
}

func TestEachDeviceOfAWildcardIsASeriesThatCanFallSilent(t *testing.T) {
	t.Parallel()
	model, broker := agenttest.Plant(t, schema.Schema{Window: 3}), mqtttest.Start(t)
	a := agenttest.New(t, strings.Replace(threeSinks, "[", "[{url = '%s', home_assistant = true}, ", 1)+oneSource, broker.URL("home"), model, broker.URL("plant/+/readings")).Start().Ready()
	publisher, rows := broker.Dial(mqtt.Options{}), agenttest.Readings(2000)
	feeds, sent := map[string][]string{}, 0
	send := func(devices ...string) {
		for _, device := range devices {
			feeds[device], sent = append(feeds[device], rows[sent]), sent+1
			must(t, publisher.Publish(t.Context(), messages("plant/"+device+"/readings", rows[sent-1:sent])...))
		}
		time.Sleep(50 * time.Millisecond)
	}
	for range 30 {
		send("press", "pump")
	}
	agenttest.Until(t, "the pump's silence", func() bool {
		send("press")
		return strings.Contains(a.Get("/healthz"), `source mqtt: "pump": stale`)
	})
	agenttest.Until(t, "Home Assistant to hear of it", func() bool {
		send("press")
		return strings.Contains(retained(t, broker)["home/pump"], `"reason":"stale"`)
	})
	send("press", "pump")
	a.Ready()
	got := a.Records(sent)
	a.Stop()
	for device, own := range feeds {
		records := slices.DeleteFunc(slices.Clone(got), func(r agenttest.Record) bool { return r.Group != device })
		for i := range records {
			records[i].Row, records[i].Group = int64(i), ""
		}
		agenttest.Same(t, records, predict(t, model, lines(own)))
	}
	if starts, ends := strings.Count(a.Log(), "stale"), strings.Count(a.Log(), "working again"); starts != 1 || ends != 1 {
		t.Errorf("%d lines on the silence, and %d on its end", starts, ends)
	}
	changes := slices.DeleteFunc(linesOf[agenttest.Record](t, beside(a, "changes")), func(r agenttest.Record) bool { return r.Group != "pump" })
	if last := changes[len(changes)-2:]; last[0].Reason != "stale" || last[1].Row != int64(sent-1) {
		t.Errorf("the pump's last changes are %+v", last)
	}
}

func TestALabelReachesItsOwnRowOrIsRefusedAloud(t *testing.T) {
	t.Parallel()
	url := "http://" + mqtttest.FreeAddress(t) + "/labels"
	a := agenttest.New(t, "labels = 'lab'\ngroup = 'line'\n"+oneSource+"[[source]]\nurl = '%s'", agenttest.Plant(t, schema.Schema{}), "stdin:", url)
	read := func(n int) (last agenttest.Record) {
		for i := range n {
			last = ask(a, fmt.Sprintf(`{"line":"%c","a":0.%d,"b":0}`, 'A'+i%2, i))
		}
		return last
	}
	label := func(members, want string) {
		t.Helper()
		response, err := http.Post(url, "application/json", strings.NewReader(`{"lab":1`+members+`}`))
		must(t, err)
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		if refused := response.StatusCode == http.StatusUnprocessableEntity; refused != (want != "") || !strings.Contains(string(answer), want) {
			t.Errorf("%s: got %s %q, want %q", members, response.Status, answer, want)
		}
	}
	a.Start().Ready()
	read(4)
	label(`,"row":3`, "")
	label(`,"line":"a"`, "")
	label(`,"line":"C"`, "no reading has come")
	label(``, "several groups")
	a.Stop()
	kept := t.TempDir()
	a.Start().Ready()
	label(`,"row":2`, "since the agent started")
	awaitLog(t, a, "label refused")

	// Rows 4 to 9 go out, and the kill loses their checkpoints.
	checkpoints, _ := filepath.Glob(filepath.Join(a.State, "checkpoint*"))
	copyAll := func(from, to string) {
		for _, path := range checkpoints {
			text, err := os.ReadFile(filepath.Join(from, filepath.Base(path)))
			must(t, err)
			must(t, os.WriteFile(filepath.Join(to, filepath.Base(path)), text, 0o600))
		}
	}
	a.Kill()
	copyAll(a.State, kept)
	a.Start().Ready()
	first := read(6)
	a.Kill()
	copyAll(kept, a.State)
	a.Start().Ready()
	second := read(8)
	if second.Row != 11 || second.Run == first.Run {
		t.Fatalf("got %+v after %+v", second, first)
	}
	label(`,"row":9`, "before the agent was cut off")
	label(`,"row":9,"run":"`+first.Run+`"`, "which has ended")
	label(`,"row":9,"run":"`+second.Run+`"`, "")
	label(`,"row":10`, "")
}
