package stream_test

import (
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

func TestFeedsThatDoNotSuitTheModel(t *testing.T) {
	for want, c := range map[string]struct {
		schema schema.Schema
		text   string
	}{
		"7 days apart and the model expects them 1 day": {daily, days("1:1", "8:1", "15:1", "22:1", "29:1")},
		"1 day apart and the model expects them 7 days": {weekly, days("1:1", "2:1")},
		"--group":      {daily, days("1:1", "1:2")},
		"--column":     {daily, "date,cases\n2024-01-01,1\n"},
		"line 4":       {daily, days("1:1", "x:2", "y:3")},
		"day or the m": {daily, "date,n\n01/02/2024,1\n02/02/2024,1\n"},
	} {
		_, err := replay(t, start(t, echo(t, c.schema), stream.Options{}), stream.File{Path: write(t, c.text)}, stream.CSV)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestARefusedReadingChangesNothing(t *testing.T) {
	s := start(t, echo(t, schema.Schema{Window: 2, PeriodDays: 1}), stream.Options{})
	on := func(day int) stream.Reading {
		return stream.Reading{Values: []float64{float64(day)}, Date: time.Date(2024, 1, day, 0, 0, 0, 0, time.UTC)}
	}
	push(t, s, []stream.Reading{on(5)}, 1)
	for _, bad := range []stream.Reading{on(4), on(5), {Values: []float64{1}}, {Values: []float64{1, 2, 3}}, {Values: []float64{1}, Labels: []float64{1}}} {
		if err := s.Push(&bad, nil); !errors.Is(err, stream.ErrRefused) {
			t.Errorf("%v: got %v, want a refusal", bad, err)
		}
	}
	lines := push(t, s, []stream.Reading{{Values: []float64{math.NaN()}}, on(6)}, 1)
	wantLines(t, lines[1:], `{"row":2,"prediction":[5,6]}`+"\n")
}
