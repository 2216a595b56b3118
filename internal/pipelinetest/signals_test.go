package pipelinetest

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/runtime/stream"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
)

const window = 100

var strided = dataset.Options{Window: window, Stride: window, Task: dataset.Classify}

// tones has ten windows of each tone in turn, at one loudness, so that only a spectrum tells them apart.
func tones(seed uint64, windows int, turns ...float64) table {
	return draw("a,b,y", seed, windows*window, func(random *rand.Rand, i int) []float64 {
		class := i / (10 * window) % len(turns)
		wave := math.Sin(turns[class]*float64(i) + float64(seed))
		return []float64{wave + random.NormFloat64(), 9.8 + wave/2 + random.NormFloat64(), float64(class)}
	})
}

func buildTones(t *testing.T, o train.Options) product {
	return build(t, strided, o, tones(1, 60, 1, 1.5), tones(2, 60, 1, 1.5), tones(3, 60, 1, 1.5))
}

func rowsOf(records []stream.Record) (rows []int64) {
	for _, r := range records {
		rows = append(rows, r.Row)
	}
	return rows
}

func TestSignals(t *testing.T) {
	p := buildTones(t, quick)
	fresh := tones(4, 40, 1, 1.5)

	t.Run("tones are told apart", func(t *testing.T) {
		if e := p.evaluate(t, fresh); e.Rows != 40 || *e.Accuracy < 0.95 || e.Statuses[stream.OK] < 0.9 {
			t.Errorf("%d records have the accuracy %g and the statuses %v", e.Rows, *e.Accuracy, e.Statuses)
		}
		if p.Monitor.FalseAlarmEvery != 1000 || p.Monitor.Watched == 0 {
			t.Errorf("the budget is %d, and %d features are watched", p.Monitor.FalseAlarmEvery, p.Monitor.Watched)
		}
	})
	t.Run("another tone is flagged", func(t *testing.T) {
		if e := p.evaluate(t, tones(5, 100, 0.3)); e.Statuses[stream.OK] > 0.1 {
			t.Errorf("the statuses are %v", e.Statuses)
		}
	})
	t.Run("a loud channel is blamed", func(t *testing.T) {
		if r := p.replay(t, fresh.with(func(_ int, row []float64) { row[1] = 9.8 + 10*(row[1]-9.8) }))[0]; r.Status != stream.Novel || r.Channels[0] != "b" {
			t.Errorf("it is %v in %v", r.Status, r.Channels)
		}
	})
	t.Run("a missing sample is a fault of its window", func(t *testing.T) {
		records := p.replay(t, fresh.with(func(i int, row []float64) {
			if i == 130 {
				row[1] = math.NaN()
			}
		}))
		if r := records[1]; len(records) != 40 || r.Status != stream.Fault || !r.Predicted() || !slices.Equal(r.Channels, []string{"b"}) || records[2].Status == stream.Fault {
			t.Errorf("the second of %d records is %v in %v", len(records), r.Status, r.Channels)
		}
	})
	t.Run("a dead sensor has a record in each stride", func(t *testing.T) {
		records := p.replay(t, tones(4, 6, 1).with(func(i int, row []float64) {
			if i >= 150 && i < 400 {
				row[0], row[1] = math.NaN(), math.NaN()
			}
		}))
		if rows := rowsOf(records); !slices.Equal(rows, []int64{99, 150, 250, 350, 499, 599}) || records[2].Status != stream.Fault {
			t.Errorf("the rows are %v", rows)
		}
	})
	t.Run("too few rows are an error", func(t *testing.T) {
		short := table{fresh.header, fresh.rows[:window-1]}
		if _, err := p.stream(t).Evaluate(t.Context(), stream.File{Path: short.save(t)}); err == nil || !strings.Contains(err.Error(), "99 rows in all") {
			t.Errorf("the error is %v", err)
		}
	})
	t.Run("a restart changes nothing", func(t *testing.T) {
		s, want := p.stream(t), p.replay(t, fresh)
		keep := func(r *stream.Record) error {
			if r.Row != want[0].Row || r.PValue != want[0].PValue || !slices.Equal(r.Classes[0].Probabilities, want[0].Classes[0].Probabilities) {
				return fmt.Errorf("row %d differs from row %d", r.Row, want[0].Row)
			}
			want = want[1:]
			return nil
		}
		for rows := range slices.Chunk(fresh.rows, 333) {
			for _, row := range rows {
				check(t, s.Push(&stream.Reading{Values: row[:2]}, keep))
			}
			check(t, s.Flush(keep))
			var err error
			s, err = s.Successor(p.model)
			check(t, err)
		}
		if len(want) > 0 {
			t.Errorf("%d records are lacking", len(want))
		}
	})
	t.Run("blocks are rows", func(t *testing.T) {
		got, want := p.replayPath(t, fresh.saveBlocks(t, 64, nil)), p.replay(t, fresh)
		if !slices.EqualFunc(got, want, func(a, b stream.Record) bool { return a.Row == b.Row && math.Abs(float64(a.PValue-b.PValue)) < 1e-4 }) {
			t.Errorf("the rows are %v", rowsOf(got))
		}
	})
	t.Run("ONNX Runtime agrees", func(t *testing.T) {
		const script = `import json, sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
x = numpy.array(json.load(sys.stdin), "f").reshape(-1, 100, 2)
print(json.dumps(session.run(None, {"input": x})[0].ravel().tolist()))`
		var inputs, want, got []float32
		for _, r := range p.replay(t, fresh) {
			inputs = append(inputs, r.Window...)
		}
		want = make([]float32, 2*40)
		check(t, p.model.NewSession().Run(want, inputs))
		text, err := json.Marshal(inputs)
		check(t, err)
		cmd := testenv.Python(t, "-c", script, writeFile(t, "model.onnx", p.Int8))
		cmd.Stdin = strings.NewReader(string(text))
		text, err = cmd.Output()
		check(t, err)
		check(t, json.Unmarshal(text, &got))
		if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 0.01 }) {
			t.Errorf("it gives %v, and we %v", got, want)
		}
	})
}

func writeFile(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

// saveBlocks writes the last two inputs as lines of JSON, each with the time that stamp gives it.
func (t table) saveBlocks(tb *testing.T, length int, stamp func(block int) time.Time) string {
	var text []byte
	for block, rows := range slices.Collect(slices.Chunk(t.rows, length)) {
		var a, b []string
		for _, row := range rows {
			a, b = append(a, fmt.Sprint(row[len(row)-3])), append(b, fmt.Sprint(row[len(row)-2]))
		}
		if text = append(text, '{'); stamp != nil {
			text = fmt.Appendf(text, `"time":%q,`, stamp(block).Format(time.RFC3339Nano))
		}
		text = fmt.Appendf(text, "\"a\":[%s],\"b\":[%s]}\n", strings.Join(a, ","), strings.Join(b, ", "))
	}
	return writeFile(tb, "blocks.jsonl", text)
}

func TestABlockHasOneTime(t *testing.T) {
	timed := tones(1, 60, 1, 1.5)
	for i, row := range timed.rows {
		timed.rows[i] = append([]float64{float64(i) / 1000}, row...)
	}
	timed.header = "elapsed_s," + timed.header
	o := quick
	o.Net = train.Spectral()
	p := build(t, strided, o, timed)
	if p.Monitor.FalseAlarmEvery/10 != 3600 && p.Monitor.FalseAlarmEvery/10 != 3599 {
		t.Errorf("an hour has 36,000 answers, and the budget is %d", p.Monitor.FalseAlarmEvery)
	}
	replay := func(milliseconds func(block int) int) []stream.Record {
		return p.replayPath(t, tones(2, 6, 1).saveBlocks(t, 50, func(block int) time.Time {
			return time.UnixMilli(1.7e12 + int64(milliseconds(block))).UTC()
		}))
	}
	if rows := rowsOf(replay(func(block int) int { return 50*block + block%3*4 })); !slices.Equal(rows, []int64{99, 199, 299, 399, 499, 599}) {
		t.Errorf("with jitter the rows are %v", rows)
	}
	lost := replay(func(block int) int { return 50 * (block + min(block/5, 1)) })
	if rows := rowsOf(lost); !slices.Equal(rows, []int64{99, 199, 349, 449, 549}) || math.Abs(lost[2].Gap-0.1) > 1e-6 {
		t.Errorf("with a block lost the rows are %v", rows)
	}
	slow := replay(func(block int) int { return 200 * block })
	if len(slow) == 0 || slices.ContainsFunc(slow, func(r stream.Record) bool { return r.Predicted() }) || !strings.Contains(slow[len(slow)-1].Reason, "4ms apart") {
		t.Errorf("at a quarter of the rate the rows are %v", rowsOf(slow))
	}
}
