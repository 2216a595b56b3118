package stream_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/stream"
)

var windowModel = flag.String("window-model", "", "a model with a stride, for BenchmarkWindow")

// BenchmarkWindow takes one window at a time from its samples to a line of JSON. `make bench-signals` runs it.
func BenchmarkWindow(b *testing.B) {
	if *windowModel == "" {
		b.Skip("it needs -window-model")
	}
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	file, err := os.ReadFile(*windowModel)
	must(err)
	model, err := runtime.Load(file)
	must(err)
	s, err := stream.New(model, stream.Options{})
	must(err)
	size, random := s.Schema().ReadingSize(), rand.New(rand.NewPCG(0, 0))
	samples := make([]float64, 8*size*s.Schema().Stride)
	for i := range samples {
		samples[i] = random.NormFloat64()
	}
	encoder, line, records := s.NewEncoder(stream.JSONLines), []byte(nil), 0
	emit := func(r *stream.Record) error {
		line, records = encoder.Append(line[:0], r), records+1
		return nil
	}
	var reading stream.Reading
	var before, after syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &before))
	for at := 0; b.Loop(); at %= len(samples) {
		for range s.Schema().Stride {
			reading.Values, at = samples[at:at+size], at+size
			must(s.Push(&reading, emit))
		}
		must(s.Flush(emit))
	}
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	b.ReportMetric(float64(after.Utime.Nano()+after.Stime.Nano()-before.Utime.Nano()-before.Stime.Nano())/1e3/float64(records), "cpu-µs/window")
}
