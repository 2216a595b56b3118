package status

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// exposition collects samples in Prometheus's text format, which wants each
// metric's samples together.
type exposition struct {
	names []string
	text  map[string][]byte
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// add adds a sample with labels as name, value pairs. A metric whose name ends
// in _total is a counter, and any other a gauge.
func (e *exposition) add(name, help string, value float64, labels ...string) {
	name = "holdfast_" + name
	text := e.text[name]
	if text == nil {
		kind := "gauge"
		if strings.HasSuffix(name, "_total") {
			kind = "counter"
		}
		e.names, text = append(e.names, name), fmt.Appendf(nil, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind)
	}
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+labelEscapes.Replace(pair[1])+`"`)
	}
	if text = append(text, name...); len(pairs) > 0 {
		text = append(text, "{"+strings.Join(pairs, ",")+"}"...)
	}
	e.text[name] = fmt.Appendf(text, " %s\n", strconv.FormatFloat(value, 'f', -1, 64))
}

func works(problem string) float64 { return bit(problem == "") }

func bit(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func writeMetrics(w io.Writer, r Report) {
	e := &exposition{text: map[string][]byte{}}
	e.add("info", "The device's name and the agent's release.", 1, "device", r.Device, "release", r.Release)
	e.add("uptime_seconds", "Time since the agent started.", math.Round(r.UptimeSeconds))
	e.add("state_ok", "Whether the last checkpoint could be written.", works(r.StateProblem))
	e.add("updates_refused_total", "Model updates refused.", float64(r.UpdatesRefused))
	for _, p := range r.Pipelines {
		e.addPipeline(p)
	}
	for _, s := range r.Sources {
		e.add("source_up", "Whether the source works.", works(s.Problem), "source", s.Name)
		e.add("source_messages_total", "Messages or lines received.", float64(s.Messages), "source", s.Name)
		e.add("source_losses_total", "Times that readings may have been lost before they were read.", float64(s.Losses), "source", s.Name)
		e.add("source_silent_seconds", "Time since the source's last message.", math.Round(s.SilentSeconds), "source", s.Name)
	}
	for _, s := range r.Sinks {
		e.add("sink_up", "Whether the sink takes records.", works(s.Problem), "sink", s.Name)
		e.add("sink_sent_total", "Records delivered.", float64(s.Sent), "sink", s.Name)
		e.add("sink_dropped_total", "Records lost to a full spool or disk, or refused by the sink.", float64(s.Dropped), "sink", s.Name)
		e.add("sink_waiting_bytes", "Records that wait for the sink.", float64(s.WaitingBytes), "sink", s.Name)
	}
	for _, name := range e.names {
		fmt.Fprintf(w, "%s", e.text[name])
	}
}

func (e *exposition) addPipeline(p Pipeline) {
	add := func(name, help string, value float64, labels ...string) {
		e.add(name, help, value, append([]string{"model", p.Name}, labels...)...)
	}
	add("model_version", "The version of the model that answers.", float64(p.Version))
	for _, phase := range []string{"shadow", "probation"} {
		add("update_trial", "Whether an update is on trial.", bit(slices.Contains(p.Trials, phase)), "phase", phase)
	}
	add("update_held", "Whether an update is held in shadow.", bit(slices.ContainsFunc(p.Updates, func(u Update) bool { return u.Held != "" })))
	add("update_rolled_back", "Updates rolled back since the last one that passed.", float64(p.RolledBack))
	for _, status := range slices.Sorted(maps.Keys(p.Records)) {
		add("records_total", "Records made, by status.", float64(p.Records[status]), "status", status)
	}
	add("shift", "How many series are in shift now.", float64(p.Shifted))
	add("alarms_total", "Entries into shift.", float64(p.Alarms))
	add("labels_total", "Reference labels received.", float64(p.LabelsUsed), "result", "used")
	add("labels_total", "", float64(p.LabelsRefused), "result", "refused")
	add("flagged_total", "Flagged readings.", float64(p.FlaggedKept), "result", "kept")
	add("flagged_total", "", float64(p.FlaggedSkipped), "result", "skipped")
	if n := len(p.Points); n > 0 && len(p.Classes) == 0 {
		add("prediction", "The latest prediction of the first target.", float64(p.Points[n-1].Value))
	}
}
