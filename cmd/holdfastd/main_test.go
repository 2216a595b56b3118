package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/mqtt/mqtttest"
	"github.com/holdfast/holdfast/internal/sensortest"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
)

func TestMain(m *testing.M) { agenttest.Main(m, main) }

const oneSource = "model = '%s'\n[[source]]\nurl = '%s'\n"

var must = agenttest.Must

func lines(rows []string) string { return strings.Join(rows, "\n") + "\n" }

func predict(t *testing.T, model, text string) []agenttest.Record {
	return agenttest.Predict(t, model, stream.File{Path: agenttest.File(t, "rows.txt", text)}, stream.Options{})
}

func messages(topic string, rows []string) (all []mqtt.Message) {
	for _, row := range rows {
		all = append(all, mqtt.Message{Topic: topic, Payload: []byte(row)})
	}
	return all
}

func post(t *testing.T, url, body string, headers ...string) int {
	t.Helper()
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	must(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	response.Body.Close()
	return response.StatusCode
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.3000s", part, text)
		}
	}
}

func TestEverySourceGivesTheRecordsOfPredict(t *testing.T) {
	model := agenttest.Plant(t, schema.Schema{Window: 3})
	objects := agenttest.Readings(400)
	objects[50], objects[60] = `{"a":"MM","b":1}`, `{"a":0.5,`
	table := []string{"ID;A;B"}
	for _, object := range objects {
		table = append(table, strings.NewReplacer(`{"id":`, "", `,"a":`, ";", `,"b":`, ";", "}", "", "null", "", ".", ",").Replace(object))
	}
	table[51], table[61] = "50;MM;1", "60;0,5"
	titled := agenttest.New(t, oneSource, model, "stdin:")
	must(t, titled.Run("Press 4, exported on Monday\n\n"+lines(table[:10])))
	agenttest.Same(t, titled.Records(0), predict(t, model, lines(table[:10])))

	for format, rows := range map[string][]string{"JSON": objects, "CSV": table} {
		want := predict(t, model, lines(rows))
		for name, feed := range map[string]func(*testing.T) *agenttest.Agent{
			"stdin": func(t *testing.T) *agenttest.Agent {
				a := agenttest.New(t, oneSource, model, "stdin:")
				must(t, a.Run(lines(rows)))
				return a
			},
			"file": func(t *testing.T) *agenttest.Agent {
				path := agenttest.File(t, "log", lines(rows[:100]))
				a := agenttest.New(t, oneSource, model, "file://"+path).Start()
				a.Records(99)
				a.Stop()
				must(t, os.WriteFile(path, []byte(lines(rows)), 0o600))
				return a.Start()
			},
			"serial": func(t *testing.T) *agenttest.Agent {
				link := filepath.Join(t.TempDir(), "tty")
				device := sensortest.Plug(t, link)
				a := agenttest.New(t, oneSource, model, "serial://"+link).Start().Ready()
				fmt.Fprint(device, lines(rows[:100]), rows[100][:5])
				a.Records(99)
				agenttest.Until(t, "the last whole line", func() bool { return a.Metric("source_messages_total") == 100 })
				sensortest.Unplug(t, link, device)
				agenttest.Until(t, "the loss to show", func() bool { return strings.Contains(a.Get("/healthz"), "source serial") })
				device = sensortest.Plug(t, link)
				a.Ready()
				fmt.Fprint(device, lines(rows[100:]))
				return a
			},
			"mqtt": func(t *testing.T) *agenttest.Agent {
				broker := mqtttest.Start(t)
				a := agenttest.New(t, oneSource, model, broker.URL("plant/readings")).Start().Ready()
				must(t, broker.Dial(mqtt.Options{}).Publish(t.Context(), messages("plant/readings", rows)...))
				return a
			},
			"http": func(t *testing.T) *agenttest.Agent {
				url := "http://" + mqtttest.FreeAddress(t) + "/readings"
				a := agenttest.New(t, oneSource, model, url).Start().Ready()
				if code := post(t, url, lines(rows)); code != http.StatusAccepted {
					t.Fatal(code)
				}
				return a
			},
		} {
			t.Run(format+"/"+name, func(t *testing.T) {
				t.Parallel()
				got := feed(t).Records(len(want))
				agenttest.Same(t, got, want)
				first, last := got[0], got[len(got)-1]
				if _, err := time.Parse(time.RFC3339, last.Time); err != nil || last.Device == "" || last.Model != "plant" || last.Version != 7 || last.Run != first.Run {
					t.Errorf("got %+v after %+v", last, first)
				}
			})
		}
	}
}

func TestHTTPTakesOnlyWhatItShould(t *testing.T) {
	t.Parallel()
	address := mqtttest.FreeAddress(t)
	open, guarded, reading := "http://"+address+"/open", "http://"+address+"/guarded", `{"a":1,"b":2}`
	a := agenttest.New(t, "listen = '%s'\n"+oneSource+"[[source]]\nurl = '%s'\ntoken = 's3cret'", address, agenttest.Plant(t, schema.Schema{}), open, guarded).Start().Ready()
	for _, c := range []struct {
		want      int
		url, body string
		headers   []string
	}{
		{http.StatusAccepted, open, reading, nil},
		{http.StatusAccepted, guarded, "b,a\n2,1", []string{"Authorization", "Bearer s3cret"}},
		{http.StatusUnauthorized, guarded, reading, nil},
		{http.StatusUnauthorized, guarded, reading, []string{"Authorization", "Bearer s3cre"}},
		{http.StatusForbidden, open, reading, []string{"Sec-Fetch-Site", "cross-site"}},
		{http.StatusForbidden, open, reading, []string{"Host", "page.example"}},
		{http.StatusRequestEntityTooLarge, open, strings.Repeat(reading+"\n", 100_000), nil},
		{http.StatusBadRequest, open, "", nil},
	} {
		if got := post(t, c.url, c.body, c.headers...); got != c.want {
			t.Errorf("%s with %q: got %d, want %d", c.url, c.headers, got, c.want)
		}
	}
	if text := a.Get("/status") + a.Get("/metrics") + a.Log(); strings.Contains(text, "s3cret") {
		t.Error("the token is on show")
	}
	a.Records(2)
	a.Stop()
	if got := a.Records(2); len(got) != 2 || got[0].Prediction != "3" || got[1].Prediction != "3" {
		t.Errorf("got %+v", got)
	}
}

func TestCheck(t *testing.T) {
	t.Parallel()
	model, broker := agenttest.Plant(t, schema.Schema{}), mqtttest.Start(t)
	chip := sensortest.Folder(t, map[string]string{"temp1_input": "21500"})
	settings := oneSource + "[[source]]\nurl = 'hwmon:%s'\nchannel = [{name = 'b', from = '%s', scale = 2, offset = -1}]\n[[sink]]\nurl = '%s'"
	a := agenttest.New(t, settings, model, "stdin:", chip, "temp1", broker.URL("out"))
	must(t, a.Run("a\n1.5\n", "--check", "--wait", "1m"))
	contains(t, string(a.Output()), "source stdin: a=1.5\n", "source hwmon: b=42\n", "/out: connected\n")
	if _, err := os.Stat(a.State); err == nil {
		t.Error("the check wrote state")
	}

	a = agenttest.New(t, settings, model, broker.URL("quiet"), chip, "temp2", "mqtt://"+mqtttest.FreeAddress(t)+"/out")
	agenttest.Until(t, "a check that finds both faults, and the quiet topic", func() bool {
		failed, out := a.Run("", "--check", "--wait", "1s") != nil, string(a.Output())
		return failed && strings.Contains(out, "source mqtt: connected, but no reading") && strings.Contains(out, `set from to one of ["temp1"]`)
	})
	contains(t, string(a.Output()), "/out: FAILED: cannot reach")

	a = agenttest.New(t, oneSource+"colums = ['a']", model, "stdin:")
	if a.Run("", "--check") == nil {
		t.Error("a misspelt key passed")
	}
	contains(t, a.Log(), `unknown key "source.colums"`)
}
