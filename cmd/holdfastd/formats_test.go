package main

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/runtime/schema"
)

func TestWhatDevicesSendGivesTheRecordsOfACleanFile(t *testing.T) {
	t.Parallel()
	model := agenttest.Plant(t, schema.Schema{})
	written := func(format string) (text string) {
		for i := range 6 {
			text += strings.NewReplacer("$a", fmt.Sprint(float64(i)/8), "$b", fmt.Sprint(i%2), "$on", []string{"OFF", "true"}[i%2], "$m", fmt.Sprint(i)).Replace(format)
		}
		return text
	}
	want := predict(t, model, "a,b\n"+written("$a,$b\n"))
	for _, c := range []struct{ settings, text string }{
		{"", written(`{"probe":{"a":"$a V"},"relay":{"b":"$on"}}` + "\n")},
		{"", written("a = $a V\nb = $on\n")},
		{"", "[\n" + written("{\n\"a\": $a,\n\"b\": $b\n},\n") + "]"},
		{"", written(`[{"n":"a","v":$a},{"n":"b","v":$b}]` + "\n")},
		{"", "Logger,7\nat,a,b\nTS,V,-\n,Avg,Smp\n" + written("2024-05-01 10:0$m,$a,$on\n")},
		{"", "tag;time;value\n" + written("b;2024-05-01 10:0$m:00;$on\nother;2024-05-01 10:0$m:01;7\na;2024-05-01 10:0$m:02;$a\n")},
		{"columns = ['what', 'low', 'high']\nlong = 'what,high'\n", written("a,9,$a\nb,9,$b\n")},
	} {
		a := agenttest.New(t, oneSource+c.settings, model, "stdin:")
		must(t, a.Run(c.text))
		agenttest.Same(t, a.Records(0), want)
	}
}

func TestACutLastLineIsAFault(t *testing.T) {
	t.Parallel()
	a := agenttest.New(t, oneSource, agenttest.Plant(t, schema.Schema{}), "stdin:")
	must(t, a.Run("a,b\n"+strings.Repeat("0.5,0.125\n", 6)+"0.5,0.1"))
	if r := a.Records(7)[6]; r.Status != "fault" || r.Channels != `["b"]` {
		t.Errorf("got %+v", r)
	}
	contains(t, a.Log(), "looks cut short")
}

func TestDevicesLinkNoLibraryForWorkbooksOrParquet(t *testing.T) {
	t.Parallel()
	out, err := exec.Command("go", "list", "-deps", ".", "../../runtime", "../../runtime/stream").Output()
	if err != nil {
		t.Skip("the go command is needed:", err)
	}
	if deps := string(out); !strings.Contains(deps, "internal/table\n") || strings.Contains(deps, "excelize") || strings.Contains(deps, "parquet") {
		t.Errorf("the packages are:\n%s", deps)
	}
}
