package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/mqtt/mqtttest"
	"github.com/holdfast/holdfast/internal/sensortest"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
)

const examples = "../../examples/"

func exampleFile(t *testing.T, name string) string {
	text, err := os.ReadFile(examples + name)
	must(t, err)
	return string(text)
}

// example is an example's settings, with the test's own devices in place of those named.
func example(t *testing.T, name string, replacements ...string) *agenttest.Agent {
	replacements = append(replacements, `state = "state"`, "")
	return agenttest.New(t, "%s", strings.NewReplacer(replacements...).Replace(exampleFile(t, name+"/holdfast.toml")))
}

func plantOf(t *testing.T, columns ...string) string {
	var reads schema.Schema
	for _, name := range columns {
		reads.Features = append(reads.Features, schema.Feature{Name: name})
	}
	return agenttest.Plant(t, reads)
}

func TestExampleLoadCell(t *testing.T) {
	t.Parallel()
	const scratchpad = "72 01 4b 46 7f ff 0e 10 57"
	bridge := sensortest.Folder(t, map[string]string{"name": "hx711", "in_voltage0_raw": "8388708", "in_voltage_scale": "0.000005"})
	thermometer := sensortest.Folder(t, map[string]string{"w1_slave": scratchpad + " : crc=57 YES\n" + scratchpad + " t=23125"})
	address := mqtttest.FreeAddress(t)
	a := example(t, "load-cell", "run/model.int8.onnx", plantOf(t, "bridge", "temperature"),
		"iio:hx711", "iio:"+bridge, "w1:28-0316a2795eff", "w1:"+thermometer, "127.0.0.1:9477", address).Start().Ready()
	agenttest.Until(t, "a joined row", func() bool { return strings.Contains(string(a.Output()), `"prediction":23.625,`) })
	agenttest.Until(t, "a label to count", func() bool {
		post(t, "http://"+address+"/labels", `{"mass": 5.000}`)
		return a.Metric(`labels_total{model="plant",result="used"}`) > 0
	})
}

func TestExampleModbusMeterWithoutItsMeter(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t)
	records := subscribe(t, broker, "plant/+/records")
	example(t, "modbus-meter", "run/model.int8.onnx", plantOf(t, "volts", "amps", "kilowatts", "power_factor"),
		"/dev/ttyUSB0", filepath.Join(t.TempDir(), "unplugged"), "127.0.0.1:1883", broker.Address).Start()
	agenttest.Until(t, "a record", func() bool { return len(records()) > 0 })
	contains(t, string(records()), `"status":"fault","channels":["volts","amps","kilowatts","power_factor"]`)
}

func TestExamplesOfTheBuiltInModels(t *testing.T) {
	t.Parallel()
	moduli, cases := exampleFile(t, "strain-energy/moduli.json"), exampleFile(t, "polarity/cases.csv")
	energy := predict(t, "strain-energy", strings.ReplaceAll(moduli, "\n", ""))
	phases := agenttest.Predict(t, "polarity-daily", stream.File{Path: examples + "polarity/cases.csv", Columns: map[string]string{"count": "cases"}}, stream.Options{})
	if energy[0].Prediction == "" || phases[len(phases)-1].Prediction == "" {
		t.Fatalf("got %+v and %+v", energy, phases[len(phases)-1])
	}

	address := mqtttest.FreeAddress(t)
	a := example(t, "strain-energy", "127.0.0.1:9477", address).Start().Ready()
	post(t, "http://"+address+"/moduli", moduli)
	agenttest.Same(t, a.Records(1), energy)
	contains(t, string(a.Output()), `"specimen":"ring"`)

	a = example(t, "polarity", "file:cases.csv", "file:"+agenttest.File(t, "cases.csv", cases)).Start()
	agenttest.Same(t, a.Records(len(phases)), phases)

	broker := mqtttest.Start(t)
	a = example(t, "side-by-side", "127.0.0.1:1883", broker.Address).Start().Ready()
	publisher := broker.Dial(mqtt.Options{})
	must(t, publisher.Publish(t.Context(), messages("lab/moduli", []string{moduli})...))
	a.Records(1)
	for i, line := range strings.Fields(cases)[1:] {
		date, count, _ := strings.Cut(line, ",")
		phases[i].Group = "north"
		must(t, publisher.Publish(t.Context(), messages("clinic/counts", []string{fmt.Sprintf(`{"date":%q,"region":"north","count":%s}`, date, count)})...))
	}
	agenttest.Same(t, a.Records(1+len(phases)), append(energy, phases...))
}

func TestExampleAlarms(t *testing.T) {
	t.Parallel()
	broker, bodies := mqtttest.Start(t), make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	}))
	defer server.Close()
	a := example(t, "alarms", "run/model.int8.onnx", plantOf(t, "force"), "127.0.0.1:1883", broker.Address,
		"http://127.0.0.1:8086", server.URL, "http://127.0.0.1:1880", server.URL, "GPIO17", "no such line").Start()
	agenttest.Until(t, "the subscription", func() bool { return a.Metric("source_up") == 1 })
	must(t, broker.Dial(mqtt.Options{}).Publish(t.Context(), messages("plant/press4/readings", []string{`{"force":null}`})...))
	contains(t, <-bodies+<-bodies, "group=press4", `"group":"press4","cause":"fault"`)
	contains(t, a.Get("/healthz"), "sink gpio:no such line")
}
