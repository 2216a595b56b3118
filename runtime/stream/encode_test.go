package stream_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
)

// classifier gives its two inputs as the probabilities of now, and swapped for later.
func classifier(tb testing.TB, classes ...string) *runtime.Model {
	reads := schema.Schema{Features: features("p", "q"), Targets: []string{"now", "later"}, Classes: classes}
	return linear(tb, &schema.Manifest{Schema: reads}, []int{2}, []float32{1, 0, 0, 1}, []float32{0, 1, 1, 0})
}

func TestFurtherTargetsStandBesideThePrediction(t *testing.T) {
	model, file := classifier(t, "-1", "=cmd()"), stream.File{Path: write(t, "p,q\n0.75,0.25\n")}
	lines, err := replay(t, start(t, model, stream.Options{}), file, stream.CSV)
	check(t, err)
	wantLines(t, lines, "row,prediction,probability,prediction_later,probability_later,status,channels,reason", "0,-1,0.75,'=cmd(),0.75,,,")
	lines, err = replay(t, start(t, model, stream.Options{}), file, stream.JSONLines)
	check(t, err)
	wantLines(t, lines, `{"row":0,"prediction":"-1","probability":0.75,"prediction_later":"=cmd()","probability_later":0.75}`)
}

func TestTextStaysText(t *testing.T) {
	s := start(t, classifier(t, "a", "b"), stream.Options{})
	asCSV, asJSON := s.NewEncoder(stream.CSV), s.NewEncoder(stream.JSONLines)
	asCSV.Grouped, asJSON.Grouped = true, true
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringMatching(`[-=+@ \t\n",;\\a1é]{0,5}`), rapid.StringMatching(`[^\r]*`)).Draw(t, "text")
		record := &stream.Record{Group: text, Channels: []string{text, "b"}}

		var decoded struct {
			Group, Device string
			Channels      []string
		}
		err := json.Unmarshal(asJSON.Append(nil, record, stream.Field{Name: "device", Value: []byte(text)}), &decoded)
		if err != nil || decoded.Group != text || decoded.Device != text || decoded.Channels[0] != text {
			t.Fatalf("JSON gave %+v, %v", decoded, err)
		}

		rows, err := csv.NewReader(bytes.NewReader(asCSV.Append(asCSV.AppendHeader(nil), record))).ReadAll()
		if err != nil || rows[1][1] != text && rows[1][1] != "'"+text {
			t.Fatalf("CSV gave %q, %v", rows, err)
		}
		for _, cell := range rows[1] {
			if cell = strings.TrimSpace(cell); strings.IndexAny(cell, "=+-@") == 0 && strings.ContainsAny(cell[1:], "=+-@a") {
				t.Fatalf("a spreadsheet would evaluate %q", cell)
			}
		}
	})
}
