package intake

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/sensors"
)

// start returns an intake, and a function that gives it lines and describes the last one's reading.
func start(t *testing.T, text string, schema *schema.Schema) (*Intake, func(source string, lines ...string) string) {
	settings, err := config.Parse([]byte("model = 'm'\n" + text))
	if err != nil {
		t.Fatal(err)
	}
	in, err := New(settings, settings.Pipelines[0], schema)
	if err != nil {
		t.Fatal(err)
	}
	return in, func(source string, lines ...string) (described string) {
		in.Begin(source, false, time.Now())
		for _, line := range lines {
			if kind, _ := in.Next(sensors.Message{Text: []byte(line)}); kind == Row {
				described = fmt.Sprint(in.Reading().Values, in.Reading().Labels, in.Reading().Reason)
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
	in, send := start(t, "source = [{url = 'stdin:'}, {url = 'file:b', max_age = '1h'}]", &schema.Schema{Features: []schema.Feature{{Name: "a"}, {Name: "b"}, shift}})
	send("file", `{"b":5,"shift":"night"}`)
	expect(t, send("stdin", "c,a", "3,1"), "[1 5 0 1] []")

	shift.Categories = []string{"night", "late", "day"}
	if err := in.Bind(&schema.Schema{Features: []schema.Feature{shift, {Name: "c"}, {Name: "b"}}}); err != nil {
		t.Fatal(err)
	}
	expect(t, send("stdin", "4,2"), "[1 0 0 4 5] []")
}

func TestUnnamedInputsAndClassLabels(t *testing.T) {
	_, send := start(t, "inputs = ['q', 'p']\nlabels = 'seen'\nsource = [{url = 'stdin:'}]", &schema.Schema{Grid: []int{2}, Classes: []string{"no", "yes"}})
	expect(t, send("stdin", `{"p":1,"q":2,"seen":"Yes"}`), "[2 1] [1]")
	expect(t, send("stdin", `{"p":1,"q":"MM"}`), "[NaN 1] []unreadable")

	_, send = start(t, "source = [{url = 'stdin:'}]", &schema.Schema{Grid: []int{2}})
	expect(t, send("stdin", "3,4"), "[3 4] []")
	expect(t, send("stdin", `{"x":[3,4,5]}`), "[NaN NaN] []wrong number of values")
}
