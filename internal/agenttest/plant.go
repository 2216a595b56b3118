// Package agenttest runs the agent in tests, as a process of its own, on a
// small monitored model.
package agenttest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/export/calibrate"
	"github.com/holdfast/holdfast/models"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
	"github.com/holdfast/holdfast/train/network"
)

// Must fails the test on an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// File writes a file in a folder of its own.
func File(tb testing.TB, name, text string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	Must(tb, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Plant returns the path of a model that predicts y as the sum of all its
// inputs, and is calibrated on standard normal readings. The schema defaults to
// the columns a and b.
func Plant(tb testing.TB, reads schema.Schema) string {
	tb.Helper()
	if reads.Targets = []string{"y"}; reads.ReadingSize() == 0 {
		reads.Features = []schema.Feature{{Name: "a"}, {Name: "b"}}
	}
	random := rand.New(rand.NewPCG(1, 0))
	var training calibrate.Environment
	for range 2000 {
		for range reads.ReadingSize() {
			training.Readings = append(training.Readings, float32(random.NormFloat64()))
		}
		var sum float32
		for _, value := range training.Readings[max(0, len(training.Readings)-reads.ReadingSize()*max(1, reads.Window)):] {
			sum += value
		}
		training.Predictions, training.Labels = append(training.Predictions, sum), append(training.Labels, sum+float32(random.NormFloat64())/2)
	}
	calibration, err := calibrate.Fit(calibrate.Data{
		Reading: reads.ReadingSize(), Grid: reads.Grid, Window: reads.Window, Targets: 1, Environments: []calibrate.Environment{training},
	}, 0)
	Must(tb, err)
	described := schema.Manifest{Format: schema.Format, Task: "y", Version: 7, Schema: reads}
	described.Monitor, err = json.Marshal(calibration)
	Must(tb, err)
	text, err := json.Marshal(described)
	Must(tb, err)
	b := network.New(1)
	b.Output("y", b.Reshape(b.Sum(b.Flatten(b.Input("x", reads.InputShape()...)), 0), 1))
	net, err := b.Build()
	Must(tb, err)
	net.SetMetadata(schema.Key, string(text))
	return File(tb, "plant.onnx", string(net.Encode()))
}

// Readings returns JSON objects for Plant, numbered by id. They shift for a
// while in every thousand, and one in 97 lacks b.
func Readings(n int) []string {
	random, readings := rand.New(rand.NewPCG(2, 0)), make([]string, n)
	for i := range readings {
		a, b := random.NormFloat64(), fmt.Sprintf("%.4f", random.NormFloat64())
		if i%1000 >= 200 && i%1000 < 300 {
			a += 4
		}
		if i%97 == 96 {
			b = "null"
		}
		readings[i] = fmt.Sprintf(`{"id":%d,"a":%.4f,"b":%s}`, i, a, b)
	}
	return readings
}

// Predict returns the records that the predict command gives for a file.
func Predict(tb testing.TB, model string, file stream.File, options stream.Options) (records []Record) {
	tb.Helper()
	loaded, err := models.Open(model)
	Must(tb, err)
	s, err := stream.New(loaded, options)
	Must(tb, err)
	source, err := s.Open(file)
	Must(tb, err)
	defer source.Close()
	encoder := s.NewEncoder(stream.JSONLines)
	encoder.Dated, encoder.Grouped = source.Dated, source.Grouped
	Must(tb, s.Replay(tb.Context(), source, func(r *stream.Record) error {
		records = append(records, Parse(tb, encoder.Append(nil, r)))
		return nil
	}, nil))
	return records
}

// Answer is the part of a record that predict gives too.
type Answer struct {
	Row                              int64
	Date, Group                      string
	Prediction                       Raw
	Lower, Upper, Probability, Score json.Number
	PValue                           json.Number `json:"p_value"`
	Status, Reason                   string
	Channels                         Raw
}

// Raw is a JSON value, kept as text so that answers can be compared.
type Raw string

func (r Raw) String() string { return string(r) }

// Float64 returns the value of a number.
func (r Raw) Float64() (float64, error) { return json.Number(r).Float64() }

// UnmarshalJSON implements json.Unmarshaler.
func (r *Raw) UnmarshalJSON(text []byte) error {
	*r = Raw(text)
	return nil
}

// Record is one of the agent's records.
type Record struct {
	Answer
	Time, Device, Model, Run string
	Version, ID              int64
	Redelivered              bool
}

// Parse reads a record.
func Parse(tb testing.TB, line []byte) (r Record) {
	tb.Helper()
	if err := json.Unmarshal(line, &r); err != nil {
		tb.Fatalf("%v: %q", err, line)
	}
	return r
}

// Same fails the test unless the records have the same answers.
func Same(tb testing.TB, got, want []Record) {
	tb.Helper()
	for i := range min(len(got), len(want)) {
		if got[i].Answer != want[i].Answer {
			tb.Fatalf("record %d:\n got %+v\nwant %+v", i, got[i].Answer, want[i].Answer)
		}
	}
	if len(got) != len(want) {
		tb.Fatalf("got %d records, want %d", len(got), len(want))
	}
}
