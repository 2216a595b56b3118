package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/runtime/schema"
)

// simulateChip makes a chip whose lines are called LAMP, RELAY and HEALTH. It returns its name, and a function that reads the three.
func simulateChip(t *testing.T) (chip string, levels func() string) {
	const device = "/sys/kernel/config/gpio-sim/board"
	read := func(path string) string {
		text, err := os.ReadFile(path)
		must(t, err)
		return strings.TrimSpace(string(text))
	}
	for i, name := range []string{"LAMP", "RELAY", "HEALTH"} {
		line := fmt.Sprint(device, "/bank/line", i)
		must(t, os.MkdirAll(line, 0o755))
		must(t, os.WriteFile(line+"/name", []byte(name), 0))
	}
	must(t, os.WriteFile(device+"/bank/num_lines", []byte("3"), 0))
	must(t, os.WriteFile(device+"/live", []byte("1"), 0))
	chip = read(device + "/bank/chip_name")
	dir := filepath.Join("/sys/devices/platform", read(device+"/dev_name"), chip)
	return chip, func() string {
		return read(dir+"/sim_gpio0/value") + read(dir+"/sim_gpio1/value") + read(dir+"/sim_gpio2/value")
	}
}

func TestSimulatedGPIO(t *testing.T) {
	if !*emulated {
		t.Skip("run make agent-gpio")
	}
	chip, levels := simulateChip(t)
	await := func(want, when string) {
		t.Helper()
		agenttest.Until(t, fmt.Sprintf(" the levels %s %s", want, when), func() bool { return levels() == want })
		t.Log(want, when)
	}
	model := agenttest.Plant(t, schema.Schema{})
	a := agenttest.New(t, `gpio = [
		{line = 'LAMP', when = ['shift'], safe = 'high'},
		{line = '%s:1', above = 1.5, active = 'low', safe = 'low', hold = '0s'},
		{line = 'HEALTH', when = ['unhealthy'], safe = 'high'}]
		`+oneSource, chip, model, "stdin:")
	must(t, a.Run(`{"a":0,"b":0}`+"\n", "--check"))
	contains(t, string(a.Output()), "gpio HEALTH: line 2 of "+chip)
	await("000", "after --check")
	a.Start()
	await("101", "before any reading")
	fmt.Fprintln(a.Stdin, `{"a":0,"b":0.1}`)
	await("010", "while all is well")

	rival := agenttest.New(t, "gpio = [{line = 'LAMP', when = ['fault'], safe = 'low'}]\n"+oneSource, model, "stdin:").Start()
	awaitLog(t, rival, "another program or a driver has the line")
	contains(t, rival.Get("/healthz"), "sink gpio:LAMP")
	rival.Stop()

	fmt.Fprint(a.Stdin, lines(agenttest.Readings(280)[200:]))
	await("100", "in shift, above the limit")
	fmt.Fprint(a.Stdin, lines(agenttest.Readings(900)[300:]), `{"a":0,"b":0.1}`+"\n")
	await("010", "after the shift")
	fmt.Fprint(a.Stdin, strings.Repeat(`{"a":0}`+"\n", 6))
	agenttest.Until(t, " ill health", func() bool { return strings.HasSuffix(levels(), "1") })
	fmt.Fprintln(a.Stdin, `{"a":0,"b":0.2}`)
	await("010", "after the faults")
	a.Stop()
	await("101", "after a stop")

	fmt.Fprintln(a.Start().Stdin, `{"a":0,"b":0.1}`)
	await("010", "after a restart")
	a.Kill()
	await("101", "after a kill")

	// A board that keeps the last level is stood in for by pulls the wrong way.
	pulls, err := filepath.Glob("/sys/devices/platform/*/" + chip + "/sim_gpio*/pull")
	must(t, err)
	for i, pull := range []string{"pull-down", "pull-up", "pull-down"} {
		must(t, os.WriteFile(pulls[i], []byte(pull), 0))
	}
	await("010", "as a kill may leave them")
	must(t, a.Run("", "--safe"))
	await("101", "after --safe")
}
