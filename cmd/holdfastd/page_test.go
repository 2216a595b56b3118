package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/runtime/schema"
)

var screenshot = flag.String("screenshot", "", "where TestThePageInABrowser saves a PNG of the page")

func TestThePageInABrowser(t *testing.T) {
	t.Parallel()
	chromium := testenv.Program(t, "chromium")
	a := agenttest.New(t, "device = 'press-4'\ngroup = 'line'\n"+oneSource, agenttest.Plant(t, schema.Schema{}), "stdin:").Start()
	fmt.Fprint(a.Stdin, strings.ReplaceAll(lines(agenttest.Readings(400)), "{", `{"line":"<b>east</b>",`))
	a.Records(400)

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--user-data-dir=" + t.TempDir(), "--virtual-time-budget=2500", "--window-size=1100,900", "--dump-dom", a.URL(),
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	if *screenshot != "" {
		args = append(args, "--screenshot="+*screenshot)
	}
	page, err := exec.CommandContext(t.Context(), chromium, args...).Output()
	must(t, err)
	contains(t, string(page), ">press-4</h1>", `class="badge ok" role="status">running<`, `<polyline class="prediction"`, `<polygon class="interval"`,
		`<rect class="shift"`, `<rect class="fault"`, "row 399", `<span class="badge shift">shift</span>`, "&lt;b&gt;east&lt;/b&gt;")
	if strings.Contains(string(page), "<b>east</b></") || strings.Contains(string(page), "NaN") {
		t.Errorf("the page holds a reading's markup, or NaN:\n%s", page)
	}
}

func TestPrometheusAcceptsTheMetrics(t *testing.T) {
	t.Parallel()
	a := agenttest.New(t, oneSource, agenttest.Plant(t, schema.Schema{}), "stdin:").Start()
	fmt.Fprint(a.Stdin, lines(agenttest.Readings(290)))
	a.Records(290)
	metrics := a.Get("/metrics")
	contains(t, metrics, `holdfast_records_total{model="plant",status="fault"} 2`, `holdfast_shift{model="plant"} 1`, `holdfast_model_version{model="plant"} 7`)
	check := exec.Command(testenv.Program(t, "promtool"), "check", "metrics")
	check.Stdin = strings.NewReader(metrics)
	if out, err := check.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
