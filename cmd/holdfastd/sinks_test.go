package main

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/mqtt/mqtttest"
	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/runtime/schema"
)

var influx = flag.Bool("influx", false, "start a real InfluxDB, as `make agent-influx` does")

func TestAWebhookGetsEachChangeOverTLS(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var got []agenttest.Record
	requests := 0
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		if requests++; r.Header.Get("Authorization") != "Bearer t0ken" || r.Header.Get("X-Key") != "k3y" || r.URL.RawQuery != "sig=s3cret&topic=press%204" {
			t.Errorf("got %v at %v", r.Header, r.URL)
		} else if requests%3 == 0 {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			got = append(got, agenttest.Parse(t, body))
		}
	}))
	defer server.Close()
	authority := agenttest.File(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	a := agenttest.New(t, "device = 'press 4'\n"+oneSource+`[[sink]]
		url = '%s/hook?sig=s3cret&topic={device}'
		send = 'changes'
		format = 'object'
		headers = {X-Key = 'k3y'}
		token_file = '%s'
		ca_file = '%s'
		[[sink]]
		url = 'file:changes'
		send = 'changes'`, agenttest.Plant(t, schema.Schema{}), "stdin:", server.URL, agenttest.File(t, "token", "t0ken\n"), authority)
	must(t, a.Run(`{"a":0,"b":0}`+"\n", "--check"))
	contains(t, string(a.Output()), "/hook?sig=...&topic={device}: connected")
	fmt.Fprint(a.Start().Stdin, lines(agenttest.Readings(100)[:97]))
	var want []agenttest.Record
	agenttest.Until(t, "the changes", func() bool {
		mu.Lock()
		defer mu.Unlock()
		want = linesOf[agenttest.Record](t, beside(a, "changes"))
		return len(want) > 0 && want[len(want)-1].Row == 96 && len(got) >= len(want)
	})
	if shown := a.Get("/status") + a.Get("/metrics") + a.Log(); strings.Contains(shown, "s3cret") || strings.Contains(shown, "t0ken") {
		t.Error("a secret is on show")
	}
	a.Stop()
	agenttest.Same(t, got, want)
}

// retained returns what a broker holds.
func retained(t *testing.T, broker *mqtttest.Broker) map[string]string {
	conn, held := broker.Dial(mqtt.Options{}), map[string]string{}
	defer conn.Close()
	must(t, conn.Subscribe("#", true))
	must(t, conn.Publish(t.Context(), mqtt.Message{Topic: "end"}))
	for {
		batch, err := conn.Receive(t.Context())
		must(t, err)
		for _, m := range batch {
			if m.Topic == "end" {
				return held
			} else if m.Retain {
				held[m.Topic] = string(m.Payload)
			}
		}
	}
}

// render has Jinja, which Home Assistant's templates are, show each entity's state.
const render = `
import json, sys, jinja2
held = json.load(sys.stdin)
for topic, text in sorted(held.items()):
    if topic.startswith("homeassistant/"):
        e = json.loads(text)
        state = jinja2.Template(e["value_template"], undefined=jinja2.StrictUndefined).render(value_json=json.loads(held[e["state_topic"]]))
        print(topic.split("/")[1], e["name"], "=", state, held[e["availability_topic"]])
`

func TestHomeAssistantFindsEachGroupAndSeesTheAgentGo(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t)
	a := agenttest.New(t, "device = 'pi'\ngroup = 'line'\n"+oneSource+"[[sink]]\nurl = '%s'\nhome_assistant = true\n[[sink]]\nurl = '%s'\nretain = true",
		agenttest.Plant(t, schema.Schema{}), "stdin:", broker.URL("plant"), broker.URL("last/{model}/{group}")).Start().Ready()
	fmt.Fprint(a.Stdin, lines([]string{"line,a,b", "east,1,0.5", "a/+,0,0", "a/+,none,none"}))
	await := func(topic, part string) {
		t.Helper()
		agenttest.Until(t, " "+topic+" to hold "+part, func() bool { return strings.Contains(retained(t, broker)[topic], part) })
	}
	await("plant/a%2F%2B", `"row":2`)
	await("last/plant/east", `"row":0`)
	held, err := json.Marshal(retained(t, broker))
	must(t, err)
	broker.Stop()
	broker.Resume()
	await("plant/availability/pi", "online")
	a.Kill()
	await("plant/availability/pi", "offline")
	a.Start()
	await("plant/availability/pi", "online")
	a.Stop()
	await("plant/availability/pi", "offline")

	python := testenv.Python(t, "-c", render)
	python.Stdin = bytes.NewReader(held)
	states, err := python.Output()
	must(t, err)
	contains(t, string(states), "sensor plant east y = 1.5 online", "sensor plant east status = ok online", "binary_sensor plant east problem = OFF online",
		"sensor plant a/+ status = fault online", "binary_sensor plant a/+ problem = ON online")
}

// startInflux runs InfluxDB 1 on loopback, without its usage reports, until stop is called or the test ends.
func startInflux(t *testing.T, dir, address string) (stop func()) {
	settings := agenttest.File(t, "influxdb.conf", fmt.Sprintf(`reporting-disabled = true
		reporting-enabled = false
		bind-address = %q
		meta = {dir = "%[2]s/meta"}
		data = {dir = "%[2]s/data", wal-dir = "%[2]s/wal"}
		monitor = {store-enabled = false}
		http = {bind-address = %[3]q, log-enabled = false}`, mqtttest.FreeAddress(t), dir, address))
	server := exec.Command(testenv.Program(t, "influxd"), "-config", settings)
	must(t, server.Start())
	stop = sync.OnceFunc(func() { _, _ = server.Process.Kill(), server.Wait() })
	t.Cleanup(stop)
	agenttest.Until(t, "InfluxDB", func() bool { return query(address, "SHOW DATABASES") != "" })
	return stop
}

func query(address, text string) string {
	response, err := http.PostForm("http://"+address+"/query?db=plant", url.Values{"q": {text}})
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return string(answer)
}

func TestRealInfluxDB(t *testing.T) {
	if !*influx {
		t.Skip("run make agent-influx")
	}
	dir, address := t.TempDir(), mqtttest.FreeAddress(t)
	stop := startInflux(t, dir, address)
	const group = `a b,c="d"`
	a := agenttest.New(t, "group = 'line'\nkeep = ['id', 'note']\n"+oneSource+`[[sink]]
		url = 'stdout:'
		[[sink]]
		url = 'http://%[3]s/write?db=plant'
		format = 'influx'
		[[sink]]
		url = 'http://%[3]s/write?db=plant&rp=autogen'
		format = 'influx'
		send = 'alarms'`, agenttest.Plant(t, schema.Schema{}), "stdin:", address).Start()
	rows := agenttest.Readings(20_000)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"line":%q,%s`, group, rows[i][1:])
	}
	// A field that already has another type makes InfluxDB refuse one point.
	rows[15_000] = `{"note":1,` + rows[15_000][1:]
	rows[15_001] = `{"note":"say \"\\\"\nbye",` + rows[15_001][1:]

	fmt.Fprint(a.Stdin, lines(rows[:5000]))
	agenttest.Until(t, "the missing database to show", func() bool { return strings.Contains(a.Get("/healthz"), "database not found") })
	query(address, "CREATE DATABASE plant")
	post(t, "http://"+address+"/write?db=plant", `holdfast note="text"`)
	stop()
	fmt.Fprint(a.Stdin, lines(rows[5000:10_000]))
	a.Records(10_000)
	startInflux(t, dir, address)
	fmt.Fprint(a.Stdin, lines(rows[10_000:]))
	agenttest.Until(t, "every point", func() bool { return strings.Contains(query(address, "SELECT count(id) FROM holdfast"), ",19999]") })
	awaitLog(t, a, "field type conflict")

	var answer struct {
		Results []struct {
			Series []struct{ Values [][5]agenttest.Raw }
		}
	}
	must(t, json.Unmarshal([]byte(query(address, `SELECT id, prediction, status, "group" FROM holdfast WHERE id >= 0`)), &answer))
	records := a.Records(len(rows))
	for _, point := range answer.Results[0].Series[0].Values {
		id, _ := point[1].Float64()
		r := records[int(id)]
		got, _ := point[2].Float64()
		if want, _ := r.Prediction.Float64(); got != want || string(point[3]) != `"`+r.Status+`"` || string(point[4]) != fmt.Sprintf("%q", group) {
			t.Fatalf("InfluxDB has %v for %+v", point, r)
		}
	}
	contains(t, query(address, "SELECT note_text FROM holdfast"), `"say \"\\\" bye"`)
	agenttest.Until(t, "the alarms", func() bool {
		return strings.Contains(query(address, `SELECT count("end") FROM holdfast_alarm WHERE cause = 'fault'`), fmt.Sprintf(",%d]", len(rows)/97))
	})
}
