package intake

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/sensors"
)

// start returns a function that binds a schema, and one that gives lines and describes the last one's reading.
// A source's name may have a topic after it.
func start(t *testing.T, text string, first *schema.Schema) (bind func(*schema.Schema), send func(source string, lines ...string) string) {
	settings, err := config.Parse([]byte("model = 'm'\n" + text))
	if err != nil {
		t.Fatal(err)
	}
	in := New(settings, settings.Pipelines[0], first)
	var reader *Reader
	bind = func(s *schema.Schema) {
		if reader, err = in.NewReader(s); err != nil {
			t.Fatal(err)
		}
	}
	bind(first)
	return bind, func(source string, lines ...string) (described string) {
		source, topic, _ := strings.Cut(source, " ")
		in.Begin(source, false, time.Now())
		for _, line := range lines {
			message := sensors.Message{Topic: topic, Text: []byte(line)}
			in.Turn([]sensors.Message{message})
			if kind, _ := in.Next(message, reader); kind == Row {
				r := reader.Reading()
				described = r.Group + fmt.Sprint(r.Values, r.Labels, r.Reason)
			}
		}
		return described
	}
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestANewModelKeepsTheHeaderAndTheJoinedValues(t *testing.T) {
	shift := schema.Feature{Name: "shift", Categories: []string{"day", "night"}}
	bind, send := start(t, "source = [{url = 'stdin:'}, {url = 'file:b', max_age = '1h'}]", &schema.Schema{Features: []schema.Feature{{Name: "a"}, {Name: "b"}, shift}})
	send("file", `{"b":5,"shift":"night"}`)
	expect(t, send("stdin", "c,a", "3,1"), "[1 5 0 1] []")

	shift.Categories = []string{"night", "late", "day"}
	bind(&schema.Schema{Features: []schema.Feature{shift, {Name: "c"}, {Name: "b"}}})
	expect(t, send("stdin", "4,2"), "[1 0 0 4 5] []")

	// A sensor that says that it has no value does not go on with its old one.
	send("file", `{"b":null}`)
	expect(t, send("stdin", "4,2"), "[1 0 0 4 NaN] []missing")
}

func TestUnnamedInputsAndClassLabels(t *testing.T) {
	_, send := start(t, "inputs = ['q', 'p']\nlabels = 'seen'\nsource = [{url = 'stdin:'}]", &schema.Schema{Grid: []int{2}, Classes: []string{"no", "yes"}})
	expect(t, send("stdin", `{"p":1,"q":2,"seen":"Yes"}`), "[2 1] [1]")
	expect(t, send("stdin", `{"p":1,"q":"MM"}`), "[NaN 1] []unreadable")

	_, send = start(t, "source = [{url = 'stdin:'}]", &schema.Schema{Grid: []int{2}})
	expect(t, send("stdin", "3,4"), "[3 4] []")
	expect(t, send("stdin", `{"x":[3,4,5]}`), "[NaN NaN] []wrong number of values")
}

var twoColumns = &schema.Schema{Features: []schema.Feature{{Name: "a"}, {Name: "b"}}}

func TestAJoinedSensorWithoutAValueIsMissing(t *testing.T) {
	for _, c := range []struct {
		columns, good string
		bad           []string
	}{
		{"columns = ['b'], ", "5", []string{"None", "nan", "NaN", "null", "-nan", "inf", "unavailable", "ERR 3", "b", `""`, "5,", "--"}},
		{"", `{"b":5}`, []string{`{"b":None}`, `{"b":nan}`, `{"b":"nan"}`, `{"b":""}`, `{'b': None}`, `{"b":`, `{"b":{}}`, "None", "nan", "offline"}},
		{"", "c,b\n1,5", []string{"1,", "1,None", "1,nan", "None,None", "nan,nan", ",", "None"}},
	} {
		for _, bad := range c.bad {
			_, send := start(t, "source = [{url = 'stdin:'}, {url = 'file:b', "+c.columns+"max_age = '1h'}]", twoColumns)
			good := strings.Split(c.good, "\n")
			for range 2 {
				send("file", good...)
				send("file", "", "# a comment", `{"other":1}`)
				expect(t, send("stdin", `{"a":1}`), "[1 5] []")
				send("file", bad)
				if got := send("stdin", `{"a":1}`); got != "[1 NaN] []missing" && (bad != "5," || got != "[1 5] []") {
					t.Errorf("after %q and %q: %s", c.good, bad, got)
				}
				good = good[len(good)-1:]
			}
		}
	}
}

func TestEachDeviceHasItsHeaderAndJoinedValues(t *testing.T) {
	_, send := start(t, `source = [{url = 'mqtt://h/$share/g/+/pump/+'}, {url = 'mqtt://h/+/weather/#', max_age = '1h', columns = ['b']}]`,
		&schema.Schema{Features: twoColumns.Features, Group: "axis"})
	send("mqtt east/pump/1", "a,c")
	send("mqtt east/pump/2", "c,a")
	send("mqtt-2 east/weather/1", "10")
	send("mqtt-2 east/weather/2", "20")
	expect(t, send("mqtt east/pump/1", "1,2"), "east/1[1 10] []")
	expect(t, send("mqtt east/pump/2", "1,2"), "east/2[2 20] []")
	expect(t, send("mqtt west/pump/1", `{"a":3,"axis":"x"}`), "west/1/x[3 NaN] []missing")
	expect(t, send("mqtt West/pump/1", `{"a":3,"b":4}`), "West/1 (2)[3 4] []")

	// A source with fewer wildcards serves all the devices below it.
	_, send = start(t, `source = [{url = 'mqtt://h/+/pump/+'}, {url = 'mqtt://h/+/weather', max_age = '1h'}]`, twoColumns)
	send("mqtt-2 east/weather", `{"b":10}`)
	send("mqtt-2 west/weather", `{"b":20}`)
	expect(t, send("mqtt east/pump/7", `{"a":1}`), "east/7[1 10] []")

	_, send = start(t, `source = [{url = 'mqtt://h/#', one_device = true}, {url = 'mqtt://h/weather/+', max_age = '1h'}]`, twoColumns)
	send("mqtt-2 weather/one", `{"a":10}`)
	send("mqtt-2 weather/two", `{"b":20}`)
	expect(t, send("mqtt anything", `{"c":1}`), "[10 20] []")
}

func TestJoinedValuesThatNameAGroupServeOnlyThat(t *testing.T) {
	_, send := start(t, "group = 'line'\nsource = [{url = 'stdin:'}, {url = 'file:b', max_age = '1h'}]", twoColumns)
	send("file", `{"line":"A","b":1}`, `{"line":"B","b":2}`)
	expect(t, send("stdin", `{"line":"a","a":0}`), "a[0 1] []")
	expect(t, send("stdin", `{"line":"C","a":0}`), "C[0 NaN] []missing")
	send("file", `{"b":3}`)
	expect(t, send("stdin", `{"line":"C","a":0}`), "C[0 3] []")
}

func TestTopicsPastTheLimitAreFaults(t *testing.T) {
	_, send := start(t, `source = [{url = 'mqtt://h/+'}]`, twoColumns)
	for i := range mostTopics {
		send(fmt.Sprint("mqtt ", i), `{"a":1,"b":2}`)
	}
	expect(t, send("mqtt more", `{"a":1,"b":2}`), "[NaN NaN] []"+errManyTopics.Error())
	expect(t, send("mqtt 7", `{"a":1,"b":2}`), "7[1 2] []")
}
