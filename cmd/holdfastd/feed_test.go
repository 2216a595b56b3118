package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/internal/mqtt/mqtttest"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
	"github.com/holdfast/holdfast/train/dataset"
)

// ask sends a line to standard input, and returns the record that it adds.
func ask(a *agenttest.Agent, line string) agenttest.Record {
	n := len(a.Records(0))
	fmt.Fprintln(a.Stdin, line)
	return a.Records(n + 1)[n]
}

func TestJoinedValuesAreScaledAndGoStale(t *testing.T) {
	t.Parallel()
	url := "http://" + mqtttest.FreeAddress(t) + "/b"
	a := agenttest.New(t, oneSource+`columns = ['a']
		[[source]]
		url = '%s'
		max_age = '2s'
		channel = [{name = 'b', from = 'raw', scale = 0.5, offset = -10}]`, agenttest.Plant(t, schema.Schema{}), "stdin:", url).Start()
	a.URL()
	if r := ask(a, "1"); r.Status != "fault" || r.Reason != "missing" || r.Channels != `["b"]` {
		t.Errorf("before any b: %+v", r)
	}
	agenttest.Until(t, "a joined row", func() bool {
		post(t, url, `{"raw":21}`)
		return ask(a, "1").Prediction == "1.5"
	})
	agenttest.Until(t, "the silence to show", func() bool { return strings.Contains(a.Get("/healthz"), "max_age") })
	if r := ask(a, "1"); r.Status != "fault" || r.Reason != "stale" || r.Channels != `["b"]` || r.Prediction != "" {
		t.Errorf("with an old b: %+v", r)
	}
}

func TestASilentFirstSourceGivesFaults(t *testing.T) {
	t.Parallel()
	a := agenttest.New(t, oneSource+"max_age = '100ms'", agenttest.Plant(t, schema.Schema{}), "stdin:").Start()
	if r := a.Records(2)[1]; r.Row != 1 || r.Status != "fault" || r.Reason != "stale" {
		t.Errorf("got %+v", r)
	}
}

func TestLabelsCorrectLaterRows(t *testing.T) {
	t.Parallel()
	model, rows := agenttest.Plant(t, schema.Schema{}), agenttest.Readings(90)
	var labelled, late []string
	for i, r := range predict(t, model, lines(rows)) {
		sum, _ := r.Prediction.Float64()
		labelled, late = append(labelled, rows[i]), append(late, rows[i])
		if i%5 == 0 {
			labelled[i] = fmt.Sprintf(`%s,"lab":%g}`, strings.TrimSuffix(rows[i], "}"), sum+1)
			late = append(late, fmt.Sprintf(`{"row":%d,"lab":%g}`, i, sum+1))
		}
	}
	want := agenttest.Predict(t, model, stream.File{Path: agenttest.File(t, "rows", lines(labelled)), Labels: []string{"lab"}}, stream.Options{})
	if last := len(rows) - 1; want[last].Prediction == predict(t, model, lines(rows))[last].Prediction {
		t.Fatal("the labels changed nothing")
	}
	for _, input := range [][]string{labelled, append(late, `{"row":999,"lab":1}`)} {
		a := agenttest.New(t, "labels = 'lab'\n"+oneSource, model, "stdin:")
		must(t, a.Run(lines(input)))
		agenttest.Same(t, a.Records(0), want)
	}
}

func TestDatedGroupsGoOnPastBadRows(t *testing.T) {
	t.Parallel()
	model := agenttest.Plant(t, schema.Schema{Features: []schema.Feature{{Name: "count"}}, Window: 2, PeriodDays: 1})
	rows := []string{"date,town,total", "2024-03-01,Ely,10", "2024-03-01,Rye,20", "2024-03-02,Ely,11", "2024-03-02,rye,20", "2024-03-03,Ely,13", "2024-03-03,Rye,21"}
	file := stream.File{Path: agenttest.File(t, "rows", lines(rows)), Group: "town", Columns: map[string]string{"count": "total"}}
	want := agenttest.Predict(t, model, file, stream.Options{Cumulative: true})

	a := agenttest.New(t, "group = 'town'\ncumulative = true\ncolumn.count = 'total'\n"+oneSource, model, "stdin:")
	must(t, a.Run(lines(slices.Insert(rows, 5, "2024-02-01,Ely,5", "soon,Rye,5", "2024-03-03,Ely"))))
	got := a.Records(0)
	for i, reason := range []string{"must ascend", "not a date", "unreadable"} {
		if r := got[4+i]; r.Status != "fault" || !strings.Contains(r.Reason, reason) || r.Row != int64(4+i) {
			t.Errorf("got %+v, want a fault: %s", r, reason)
		}
	}
	got = slices.Delete(got, 4, 7)
	got[4].Row, got[5].Row = 4, 5
	agenttest.Same(t, got, want)
}

func TestASeriesRecoversFromADateFarAhead(t *testing.T) {
	t.Parallel()
	schema := schema.Schema{Features: []schema.Feature{{Name: "count"}}, Window: 2, Date: "day", Group: "town", LongestStep: 36 * 60 * 60}
	a := agenttest.New(t, oneSource, agenttest.Plant(t, schema), "stdin:")
	must(t, a.Run(lines([]string{
		"day,town,count", "2024-03-01,Ely,1", "2042-03-02,Ely,1", "2024-03-01,Rye,1",
		"2024-03-03,Ely,1", "1970-01-01,Rye,1", "2024-03-04,Ely,1", "2024-03-02,Rye,1", "2024-03-05,Ely,1",
	})))
	var got []string
	for _, r := range a.Records(0) {
		if r.Status != "warming" && r.Status != "fault" {
			r.Status = "answered"
		}
		got = append(got, r.Status)
	}
	if want := "warming warming warming answered fault answered answered answered"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
	contains(t, a.Log(), "row 1, after a gap of")
}

func TestAGroupThatNeverComesIsAFault(t *testing.T) {
	t.Parallel()
	a := agenttest.New(t, "group = 'town'\n"+oneSource, agenttest.Plant(t, schema.Schema{}), "stdin:").Start().Ready()
	for range 5 {
		if r := ask(a, `{"a":0,"b":0}`); r.Status != "fault" || r.Channels != `["town"]` || r.Prediction != "" {
			t.Fatalf("got %+v", r)
		}
	}
	contains(t, a.Get("/healthz"), "no reading has been answered since row 0, missing town")
	if a.Stdin.Close(); a.Wait() == nil {
		t.Error("the agent ended well, with no row answered")
	}
}

func TestTheAgentFindsTheDatesThatPredictDoes(t *testing.T) {
	t.Parallel()
	model := agenttest.Plant(t, schema.Schema{Features: []schema.Feature{{Name: "count"}}, Window: 2, PeriodDays: 1})
	for _, rows := range [][]string{
		{"day,count", "2024-03-01,1", "2024-03-02,0", "2024-04-11,1", "2024-04-12,0"},
		{`{"count":1,"day":"1 Mar 2024"}`, `{"count":0,"day":"2 Mar 2024"}`, `{"count":1,"day":"11 Apr 2024"}`, `{"count":0,"day":"12 Apr 2024"}`},
	} {
		a := agenttest.New(t, oneSource, model, "stdin:")
		must(t, a.Run(lines(rows)))
		if agenttest.Same(t, a.Records(0), predict(t, model, lines(rows))); a.Records(0)[2].Status != "warming" {
			t.Errorf("after the gap: %+v", a.Records(0)[2])
		}
	}
}

func TestTwoModelsSideBySideKeepWhatTheyFlag(t *testing.T) {
	t.Parallel()
	url := "http://" + mqtttest.FreeAddress(t) + "/grids"
	a := agenttest.New(t, `
		pipeline = [{name = 'columns', model = '%s', sources = ['stdin']}, {name = 'grids', model = '%s', sources = ['http']}]
		source = [{url = 'stdin:'}, {url = '%s'}]`, agenttest.Plant(t, schema.Schema{}), agenttest.Plant(t, schema.Schema{Grid: []int{2, 2}}), url)
	for round := 1; round <= 2; round++ {
		fmt.Fprint(a.Start().Ready().Stdin, lines(agenttest.Readings(400)))
		post(t, url, `{"x":[[50,-60],[70,80]]}`)
		a.Records(401 * round)
		a.Stop()
	}
	flagged := map[string]int{}
	for _, r := range a.Records(0) {
		if r.Status == "novel" || r.Status == "shift" {
			flagged[r.Model]++
		}
	}
	grids, err := array.Load(filepath.Join(a.State, "flagged/grids.npy"), "x")
	must(t, err)
	if !slices.Equal(grids.Shape, []int{2, 2, 2}) || !slices.Equal(grids.Row(1), []float32{50, -60, 70, 80}) || flagged["grids"] != 2 {
		t.Errorf("of %v flagged, kept the grids %v", flagged, grids)
	}

	kept, err := os.ReadFile(filepath.Join(a.State, "flagged/columns.csv"))
	must(t, err)
	labelled := strings.Split(string(kept), ",\n")
	for i := range labelled[:len(labelled)-1] {
		labelled[i] += fmt.Sprintf(",%d.5\n", i%7)
	}
	set, err := dataset.Load([]string{agenttest.File(t, "labelled.csv", strings.Join(labelled, ""))}, dataset.Options{Targets: []string{"y"}})
	must(t, err)
	if len(labelled)-1 != flagged["columns"] || flagged["columns"] < 150 || len(set.Features) != 2 {
		t.Errorf("of %v flagged, kept %d, with the features %v", flagged, len(labelled)-1, set.Features)
	}
}

func TestAWholeWindowIsKeptWhole(t *testing.T) {
	t.Parallel()
	a := agenttest.New(t, oneSource, agenttest.Plant(t, schema.Schema{Window: 2}), "stdin:")
	must(t, a.Run(lines([]string{`{"x":[[0,0],[0,0.1]]}`, `{"x":[[10,20],[30,40]]}`, `{"x":[[50,60],[70,80]]}`})))
	kept, err := os.ReadFile(filepath.Join(a.State, "flagged/plant.csv"))
	must(t, err)
	labelled := strings.ReplaceAll(string(kept), ",\n", ",1.5\n")
	set, err := dataset.Load([]string{agenttest.File(t, "labelled.csv", labelled)}, dataset.Options{Targets: []string{"y"}, Features: []string{"a", "b"}, Window: 2})
	must(t, err)
	if got := fmt.Sprint(set.Environments[0].X); !strings.Contains(got, "10 20 30 40") || !strings.Contains(got, "50 60 70 80") || set.Environments[0].Rows != 2 {
		t.Errorf("got %s from:\n%s", got, labelled)
	}
}
