package stream_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
)

var (
	daily  = schema.Schema{Window: 4, PeriodDays: 1, Counts: true}
	weekly = schema.Schema{Window: 4, PeriodDays: 7, Counts: true}
	// trained is a user's own model of a series.
	trained = schema.Schema{Window: 2, Date: "day", Group: "unit", LongestStep: 36 * 60 * 60}
)

// lastWindow returns what the model saw at the file's last record.
func lastWindow(t *testing.T, schema schema.Schema, cumulative bool, text string) []float32 {
	t.Helper()
	s := start(t, echo(t, schema), stream.Options{Cumulative: cumulative})
	lines, err := replay(t, s, stream.File{Path: write(t, text)}, stream.JSONLines)
	check(t, err)
	var record struct{ Prediction []float32 }
	check(t, json.Unmarshal([]byte(lines[len(lines)-1]), &record))
	return record.Prediction
}

// days writes a table from pairs of a day in January and a count.
func days(pairs ...string) string {
	text := "date,n\n"
	for _, pair := range pairs {
		day, count, _ := strings.Cut(pair, ":")
		text += fmt.Sprintf("2024-01-%02s,%s\n", day, count)
	}
	return text
}

func TestWindows(t *testing.T) {
	for name, c := range map[string]struct {
		schema     schema.Schema
		cumulative bool
		text       string
		want       []float32
	}{
		"oldest first":          {daily, false, days("1:1", "2:2", "3:3", "4:4", "5:5"), []float32{2, 3, 4, 5}},
		"newest first":          {daily, false, days("4:4", "3:3", "2:2", "1:1"), []float32{1, 2, 3, 4}},
		"dates as numbers":      {daily, false, "Date,n\n20240104,4\n20240103,3\n20240102,2\n20240101,1\n", []float32{1, 2, 3, 4}},
		"too few":               {daily, false, days("1:1", "2:2", "3:3"), nil},
		"negative correction":   {daily, false, days("1:1", "2:-7", "3:3", "4:4"), []float32{1, 0, 3, 4}},
		"missing day":           {daily, false, days("1:1", "2:2", "4:6"), []float32{1, 2, 4, 6}},
		"missing value":         {daily, false, days("1:1", "2:2", "3:NA", "4:6"), []float32{1, 2, 4, 6}},
		"unreadable date":       {daily, false, days("1:1", "2:2", "x:99", "4:6"), []float32{1, 2, 4, 6}},
		"long gap":              {daily, false, days("1:1", "2:2", "3:3", "4:4", "7:7"), nil},
		"a week's report early": {weekly, false, days("1:1", "8:2", "14:3", "22:4"), []float32{1, 2, 3, 4}},
		"totals above float32":  {daily, true, days("1:900000000", "2:900000001", "3:900000003", "4:900000006", "5:900000010"), []float32{1, 2, 3, 4}},
		"totals that fall":      {daily, true, days("1:10", "2:20", "3:15", "4:18", "5:22"), []float32{10, 0, 3, 4}},
		"totals with a gap":     {daily, true, days("1:10", "2:11", "4:21", "5:23"), []float32{1, 5, 5, 2}},
		"short warm-up":         {schema.Schema{Window: 4, Warmup: 2}, false, "n\n7\n8\n", []float32{7, 7, 7, 8}},
		"sensors never bridge":  {schema.Schema{Window: 4}, false, "n\n1\n2\n3\n4\nNA\n6\n7\n8\n", nil},
		"thousands points":      {daily, false, "date;n\n2024-01-01;987\n2024-01-02;1.012\n2024-01-03;1.200\n2024-01-04;3.012\n", []float32{987, 1012, 1200, 3012}},
		"as it was trained":     {trained, false, "day,unit,n\n2024-01-02,A,2\n2024-01-01,B,7\n2024-01-01,A,1\n", []float32{1, 2}},
		"past its longest step": {trained, false, "day,n\n2024-01-01,1\n2024-01-03,2\n", nil},
		"without its columns":   {trained, false, "n\n1\n2\n", []float32{1, 2}},
		"missing weekday": {
			schema.Schema{Window: 10, PeriodDays: 1, Counts: true}, false,
			days("1:9", "2:2", "3:10", "4:9", "5:9", "6:9", "7:9", "8:19", "10:20"), []float32{9, 2, 10, 9, 9, 9, 9, 19, 4, 20},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := lastWindow(t, c.schema, c.cumulative, c.text); !slices.Equal(got, c.want) {
				t.Errorf("the model saw %v, want %v", got, c.want)
			}
		})
	}
}

func TestGroupsKeepTheirOwnWindowsAndRows(t *testing.T) {
	s := start(t, echo(t, schema.Schema{Window: 2, PeriodDays: 1}), stream.Options{})
	path := write(t, "site;cases;day\nB;20;14/01/2024\nB;10;13/01/2024\nA;2;14/01/2024\nA;1;13/01/2024\n")
	lines, err := replay(t, s, stream.File{Path: path, Group: "site", Columns: map[string]string{"n": "cases"}}, stream.CSV)
	check(t, err)
	wantLines(t, lines, "row,date,group,prediction_0,prediction_1,status,channels,reason",
		"1,2024-01-13,B,,,warming,,", "3,2024-01-13,A,,,warming,,", "0,2024-01-14,B,10,20,,,", "2,2024-01-14,A,1,2,,,")
}

// outcomes replays a file, and returns each row's window or status, in the file's order.
func outcomes(t *testing.T, reads schema.Schema, file stream.File) (string, error) {
	s := start(t, echo(t, reads), stream.Options{})
	source, err := s.Open(file)
	if err != nil {
		return "", err
	}
	defer source.Close()
	var got []string
	tally := s.NewTally()
	err = s.Replay(t.Context(), source, func(r *stream.Record) error {
		for len(got) <= int(r.Row) {
			got = append(got, "")
		}
		if got[r.Row] = string(r.Status); r.Predicted() {
			got[r.Row] = strings.NewReplacer("[", "", "]", "", " ", "-").Replace(fmt.Sprint(r.Prediction))
		}
		tally.Add(r)
		return nil
	}, nil)
	return strings.Join(got, " "), cmp.Or(err, tally.Err())
}

func paced(steps ...float64) schema.Schema {
	s := schema.Schema{Window: 2}
	for _, step := range steps {
		s.Paces = append(s.Paces, schema.Pace{Shortest: step / 1.5, Usual: step, Longest: step * 1.5})
	}
	return s
}

// numbered writes a table whose column n counts its rows from 1.
func numbered(header string, times ...string) string {
	text := header + ",n\n"
	for i, cells := range times {
		text += fmt.Sprintf("%s,%d\n", cells, i+1)
	}
	return text
}

func on(day string, times ...string) (stamps []string) {
	for _, clock := range times {
		stamps = append(stamps, day+" "+clock)
	}
	return stamps
}

func TestTimeAsPeopleRecordIt(t *testing.T) {
	const minute, hour, day = 60, 3600, 86400
	const forwards, backwards, gap = "warming 1-2 2-3", "2-1 3-2 warming", "warming 1-2 warming 3-4"
	weeks := schema.Schema{Window: 2, PeriodDays: 7}
	for name, c := range map[string]struct {
		schema     schema.Schema
		text, want string
	}{
		"ISO weeks":             {weeks, numbered("year_week", "2021-W01", "2020-W53", "2020-W52"), backwards},
		"MMWR weeks":            {weeks, numbered("epiweek", "201501", "201453", "201452"), backwards},
		"year and week":         {weeks, numbered("YEAR,WEEK", "2014,52", "2014,53", "2015,1"), forwards},
		"date and time":         {paced(30 * minute), numbered("Date,Time", "2024-03-18,00:00", "2024-03-17,23:30", "2024-03-17,23:00"), backwards},
		"date and hour":         {paced(hour), numbered("day,hr", "2024-03-17,22", "2024-03-17,23", "2024-03-18,5", "2024-03-18,6"), gap},
		"year to hour":          {paced(hour), numbered("year,month,day,hour", "2024,Mar,1,0", "2024,Feb,29,23", "2024,Feb,29,22"), backwards},
		"day of the year":       {paced(day), numbered("yr,doy", "2023,365", "2024,1", "2024,9", "2024,10"), gap},
		"nanoseconds":           {paced(1e-6), numbered("ts", "1700000000000002000", "1700000000000001000", "1700000000000000000"), backwards},
		"elapsed time":          {paced(0.02), numbered("Time (ms)", "0", "20", "900", "920"), gap},
		"a logger that resets":  {paced(1), numbered("time", "5", "6", "7", "8", "5", "6", "7"), "warming 1-2 2-3 3-4 warming 5-6 6-7"},
		"a clock past midnight": {paced(minute), numbered("time", "23:58", "23:59", "00:00"), forwards},
		"no pace in training":   {paced(), numbered("at", "2024-01-01", "2024-01-02", "2024-02-01", "2024-02-02"), gap},
		"the hour repeats": {paced(30 * minute), numbered("at", on("2023-10-29", "01:30", "02:00", "02:30", "02:00", "02:30", "03:00")...),
			"warming 1-2 2-3 3-4 4-5 5-6"},
		"the hour repeats, newest first": {paced(30 * minute), numbered("at", on("2023-11-05", "02:00", "01:30", "01:00", "01:30", "01:00", "00:30")...),
			"2-1 3-2 4-3 5-4 6-5 warming"},
		"hourly, the hour repeats": {paced(hour), numbered("at", on("2023-10-29", "02:00", "02:00", "03:00")...), forwards},
		"the hour is skipped":      {paced(30 * minute), numbered("at", on("2024-03-31", "01:00", "01:30", "03:00")...), forwards},
		"an hour is missing":       {paced(30 * minute), numbered("at", on("2024-03-31", "01:00Z", "01:30Z", "03:00Z", "03:30Z")...), gap},
		"a date ahead": {paced(day), numbered("at", "2024-01-01", "2024-01-02", "2024-01-05", "2024-01-04", "2024-01-05", "2024-01-06"),
			"warming 1-2 warming 3-4 4-5 5-6"},
		"a date behind":       {paced(day), numbered("at", "2024-01-01", "2024-01-02", "1970-01-01", "2024-01-04", "2024-01-05"), "warming 1-2 fault 3-4 4-5"},
		"a row out of place":  {paced(day), numbered("at", "2024-01-01", "2024-01-03", "2024-01-04", "2024-01-02", "2024-01-05"), "warming 4-2 2-3 1-4 3-5"},
		"sites by the minute": {paced(minute, hour), numbered("at", on("2024-01-01", "00:00", "00:01", "01:01", "01:02")...), gap},
		"sites by the hour":   {paced(minute, hour), numbered("at", on("2024-01-01", "00:00", "01:00", "02:00")...), forwards},
	} {
		if got, err := outcomes(t, c.schema, stream.File{Path: write(t, c.text)}); err != nil || got != c.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, c.want)
		}
	}
}

func TestTroubleStaysInItsGroup(t *testing.T) {
	text := "date,town,age,n\n"
	for i := range 6 {
		text += fmt.Sprintf("2024-01-%02d,Ely,old,%d\n2024-01-%02d,Ely,young,0\n2024-01-%02d,,old,9\n", 1+i, i, 1+5*i, 1+i)
	}
	got, err := outcomes(t, schema.Schema{Window: 2, PeriodDays: 1}, stream.File{Path: write(t, text), Group: "town,age"})
	if want := "warming warming fault 0-1 warming fault 1-2 warming fault 2-3 warming fault 3-4 fault fault 4-5 fault fault"; err != nil || got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func TestFeedsThatDoNotSuitTheModel(t *testing.T) {
	for want, c := range map[string]struct {
		schema schema.Schema
		text   string
	}{
		"7 days apart and the model expects them 1 day": {daily, days("1:1", "8:1", "15:1", "22:1", "29:1")},
		"4 days apart and the model expects them 1 day": {schema.Schema{Window: 16, PeriodDays: 1, Counts: true}, days("1:1", "4:1", "8:1", "11:1", "15:1", "18:1", "22:1")},
		"1 day apart and the model expects them 7 days": {weekly, days("1:1", "2:1", "3:1", "4:1", "5:1", "6:1", "7:1", "8:1", "9:1", "10:1", "11:1", "12:1", "13:1", "14:1")},
		"2m0s apart and the model expects them 1m0s":    {paced(60), numbered("time", "0", "120", "240", "360", "480")},
		"30s apart and the model expects them 1m0s":     {paced(60), numbered("time", "0", "30", "60", "90", "120")},
		"--group":                                {daily, days("1:1", "1:2", "2:3", "2:4", "3:5", "3:6", "4:7", "4:8", "5:9")},
		"--column":                               {daily, "date,cases\n2024-01-01,1\n"},
		"needs 4 readings":                       {daily, days("1:1", "2:2")},
		"day or the m":                           {daily, "date,n\n01/02/2024,1\n02/02/2024,1\n"},
		`"week" looks like time, and "Winter 3"`: {weekly, "week,n\nWinter 3,1\n"},
	} {
		if got, err := outcomes(t, c.schema, stream.File{Path: write(t, c.text)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %s (%v), want an error with %q", got, err, want)
		}
	}
}

func TestAReadingOutOfLineChangesNothing(t *testing.T) {
	s := start(t, echo(t, schema.Schema{Window: 2, PeriodDays: 1}), stream.Options{})
	on := func(day int) stream.Reading {
		return stream.Reading{Values: []float64{float64(day)}, Date: time.Date(2024, 1, day, 0, 0, 0, 0, time.UTC)}
	}
	push(t, s, []stream.Reading{on(5)}, 1)
	for _, bad := range []stream.Reading{{Values: []float64{1, 2, 3}}, {Values: []float64{1}, Labels: []float64{1}}} {
		if err := s.Push(&bad, nil); !errors.Is(err, stream.ErrRefused) {
			t.Errorf("%v: got %v, want a refusal", bad, err)
		}
	}
	lines := push(t, s, []stream.Reading{on(4), on(5), {Values: []float64{1}}, {Values: []float64{math.NaN()}}, on(6)}, 1)
	if wantLines(t, lines[4:], `{"row":5,"prediction":[5,6]}`+"\n"); strings.Count(strings.Join(lines, ""), "fault") != 4 {
		t.Errorf("got %q", lines)
	}
}

func TestWholeWindowsAndGridsAsText(t *testing.T) {
	got, err := outcomes(t, schema.Schema{Window: 3}, stream.File{Path: write(t, `{"x":[[1],[2],[3]]}`+"\n"+`{"x":[4,5,6]}`+"\n"+`{"x":[4,5]}`)})
	if err != nil || got != "1-2-3 4-5-6 fault" {
		t.Errorf("got %s, %v", got, err)
	}
	grid := linear(t, &schema.Manifest{Schema: schema.Schema{Grid: []int{2, 3}}}, []int{2, 3}, []float32{1, 1, 1, 1, 1, 10})
	lines, err := replay(t, start(t, grid, stream.Options{}), stream.File{Path: write(t, "1 1 1\n1 1 2\n0 0 0\n0 0 1\n0 0 0\n")}, stream.JSONLines)
	if wantLines(t, lines, `{"row":0,"prediction":25}`, `{"row":1,"prediction":10}`); err == nil || !strings.Contains(err.Error(), "1 of its 2 rows") {
		t.Errorf("half a grid gave %v", err)
	}
}
