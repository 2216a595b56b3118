package stream_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
)

// drifting returns readings of two groups, with faults, whose labels are 3 too high.
func drifting(count int) []stream.Reading {
	r := rand.New(rand.NewPCG(7, 0))
	readings := make([]stream.Reading, count)
	for i := range readings {
		a, b := r.NormFloat64()+2*float64(i)/float64(count), r.NormFloat64()
		readings[i] = stream.Reading{Values: []float64{a, b}, Group: []string{"east", "west"}[r.IntN(2)]}
		if i%10 == 0 {
			readings[i].Labels = []float64{a + 2*b + 3}
		}
		if i%97 == 0 {
			readings[i].Values[1] = math.NaN()
		}
	}
	return readings
}

func TestRecordsDependOnNeitherBatchesNorRestarts(t *testing.T) {
	model, readings := plant(t, 1, 3), drifting(1500)
	want := push(t, start(t, model, stream.Options{}), readings, len(readings))
	for _, status := range stream.Statuses {
		if !strings.Contains(strings.Join(want, ""), `"`+string(status)+`"`) {
			t.Errorf("the readings never give %s", status)
		}
	}
	wantLines(t, push(t, start(t, model, stream.Options{}), readings, 1), want...)

	var got []string
	s := start(t, model, stream.Options{})
	for from := 0; from < len(readings); from += 100 {
		got = append(got, push(t, s, readings[from:from+100], 7)...)
		state, err := s.Save()
		check(t, err)
		s = start(t, model, stream.Options{})
		if whole, err := s.Restore(state); err != nil || !whole {
			t.Fatal(whole, err)
		}
	}
	wantLines(t, got, want...)
}

func TestAWarmStreamDoesNotAllocate(t *testing.T) {
	s, readings := start(t, plant(t, 1, 3), stream.Options{LabelRows: 64}), drifting(600)
	csv, jsonl, line := s.NewEncoder(stream.CSV), s.NewEncoder(stream.JSONLines), make([]byte, 0, 1024)
	csv.Grouped, jsonl.Grouped = true, true
	device := []byte(`pump "7"`)
	var emit stream.Emit = func(r *stream.Record) error {
		jsonl.Append(csv.Append(line, r), r, stream.Field{Name: "device", Value: device})
		return nil
	}
	if n := testing.AllocsPerRun(3, func() {
		for i := range readings {
			check(t, s.Push(&readings[i], emit))
		}
		check(t, s.Flush(emit))
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestLabelsCorrectOnlyLaterRows(t *testing.T) {
	model, readings := plant(t, 1, 0), drifting(400)[1:]
	atOnce := push(t, start(t, model, stream.Options{}), readings, 50)

	late := start(t, model, stream.Options{LabelRows: 8})
	var got []string
	for row, reading := range readings {
		labels := reading.Labels
		reading.Labels = nil
		if got = append(got, push(t, late, []stream.Reading{reading}, 1)...); labels != nil {
			check(t, late.Label(int64(row), labels))
		}
	}
	wantLines(t, got, atOnce...)

	var last struct{ Prediction float64 }
	check(t, json.Unmarshal([]byte(got[len(got)-1]), &last))
	if values := readings[len(readings)-1].Values; math.Abs(last.Prediction-values[0]-2*values[1]-3) > 0.5 {
		t.Errorf("predicted %v at %v, and the labels lie 3 above the model", last.Prediction, values)
	}
	check(t, late.Label(late.Rows()-8, []float64{1}))
	for _, row := range []int64{-1, late.Rows() - 9, late.Rows()} {
		if err := late.Label(row, []float64{1}); !errors.Is(err, stream.ErrNoSuchRow) {
			t.Errorf("row %d: got %v", row, err)
		}
	}
}

func TestFaultsHaveNoPrediction(t *testing.T) {
	path := write(t, "b,a\n,1\n1,high\n1e39,1\n3e38,3e38\n")
	lines, err := replay(t, start(t, plant(t, 1, 0), stream.Options{}), stream.File{Path: path}, stream.JSONLines)
	check(t, err)
	wantLines(t, lines[:3],
		`{"row":0,"status":"fault","channels":["b"],"reason":"missing"}`,
		`{"row":1,"status":"fault","channels":["a"],"reason":"unreadable"}`,
		`{"row":2,"status":"fault","channels":["b"],"reason":"non-finite"}`)
	if strings.Contains(lines[3], "prediction") || !strings.Contains(lines[3], stream.NonFiniteOutput) {
		t.Errorf("an overflow gave %s", lines[3])
	}
}

func TestAModelMadeElsewhere(t *testing.T) {
	model := linear(t, nil, []int{2, 3}, []float32{1, 1, 1, 1, 1, 10})
	saved := func(shape ...int) stream.File {
		file, err := os.Create(filepath.Join(t.TempDir(), "x.npy"))
		check(t, err)
		defer file.Close()
		check(t, array.WriteNPY(file, &array.Array{Shape: shape, Data: []float32{1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 2}}))
		return stream.File{Path: file.Name()}
	}
	for _, file := range []stream.File{
		saved(2, 2, 3), saved(2, 6), saved(4, 3), {Path: write(t, "1,1,1,1,1,1\n0,0,0,0,0,2\n")},
		{Path: write(t, `{"x":[[1,1,1],[1,1,1]]}`+"\n"+`{"x":[0,0,0,0,0,2]}`)},
	} {
		lines, err := replay(t, start(t, model, stream.Options{}), file, stream.CSV)
		check(t, err)
		wantLines(t, lines, "row,prediction", "0,15", "1,20")
	}
	if _, err := replay(t, start(t, model, stream.Options{}), saved(2, 3, 2), stream.CSV); err == nil {
		t.Error("a transposed grid was accepted")
	}
}

func TestMetadataThatDisagreesWithTheGraphIsRefused(t *testing.T) {
	for _, reads := range []schema.Schema{
		{Features: features("a", "b"), Window: -1}, {Features: features("a"), Window: 2, Warmup: 3}, {Features: features("a", "b"), PeriodDays: -1},
	} {
		if _, err := stream.New(linear(t, &schema.Manifest{Schema: reads}, []int{2}, []float32{1, 1}), stream.Options{}); err == nil {
			t.Errorf("%+v was accepted", reads)
		}
	}
}

func TestALiveStreamIsAnsweredAtOnce(t *testing.T) {
	in, sensor, err := os.Pipe()
	check(t, err)
	defer sensor.Close()
	defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
	os.Stdin = in
	fmt.Fprintln(sensor, "a,b\n0,0")

	s := start(t, plant(t, 1, 0), stream.Options{})
	source, err := s.Open(stream.File{Path: "-"})
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	// Each row is sent only once the one before has been answered.
	err = s.Replay(ctx, source, func(*stream.Record) error { return nil }, func() error {
		if s.Rows() == 5 {
			stop()
			return nil
		}
		_, err := fmt.Fprintln(sensor, "1,2")
		return err
	})
	if !errors.Is(err, context.Canceled) || s.Rows() != 5 {
		t.Errorf("%d rows, %v", s.Rows(), err)
	}
}

func TestEvaluate(t *testing.T) {
	path := write(t, "a,b,lab\n0,0,0.1\n1,0,0.3\n0,1,\n,1,5\n")
	e, err := start(t, plant(t, 1, 0), stream.Options{}).Evaluate(t.Context(), stream.File{Path: path, Columns: map[string]string{"y": "lab"}})
	check(t, err)
	got := fmt.Sprintf("%d %d %.3f %.3f %.3f %v %v", e.Rows, e.Scored, *e.RMSE, *e.MAE, *e.Bias, *e.Coverage, e.Statuses)
	if want := "4 2 0.500 0.400 0.300 0.5 map[fault:0.25 novel:0 ok:0.75 shift:0 warming:0]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	path = write(t, "p,q,now\n0.5,0.25,Up\n0.5,0.25,down\n0.25,0.5,down\n0.5,0.25,sideways\n")
	e, err = start(t, classifier(t, "up", "down"), stream.Options{}).Evaluate(t.Context(), stream.File{Path: path})
	check(t, err)
	if e.Scored != 4 || *e.Accuracy != 0.5 {
		t.Errorf("accuracy %v on %d rows, want 0.5 on 4", *e.Accuracy, e.Scored)
	}
}

func BenchmarkReplay(b *testing.B) {
	const rows = 100_000
	text, r := []byte("a,b\n"), rand.New(rand.NewPCG(1, 0))
	for range rows {
		text = fmt.Appendf(text, "%.4f,%.4f\n", r.NormFloat64(), r.NormFloat64())
	}
	s, file := start(b, plant(b, 1, 0), stream.Options{}), stream.File{Path: write(b, string(text))}
	encoder, line := s.NewEncoder(stream.CSV), []byte(nil)
	for b.Loop() {
		source, err := s.Open(file)
		check(b, err)
		check(b, s.Replay(b.Context(), source, func(r *stream.Record) error {
			line = encoder.Append(line[:0], r)
			return nil
		}, nil))
		check(b, source.Close())
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/rows/float64(b.N), "ns/row")
}
