package intake

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/sensors"
)

// start returns a function that binds a schema, and one that gives lines and describes the last one's reading.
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
		in.Begin(source, false, time.Now())
		for _, line := range lines {
			if kind, _ := in.Next(sensors.Message{Text: []byte(line)}, reader); kind == Row {
				r := reader.Reading()
				described = fmt.Sprint(r.Values, r.Labels, r.Reason)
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
