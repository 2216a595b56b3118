package pipelinetest

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/export"
	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/stream"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
	"github.com/holdfast/holdfast/train/report"
)

var (
	anomalyTable  = dataset.Options{Task: dataset.Anomaly}
	anomalySeries = dataset.Options{Task: dataset.Anomaly, Series: true}
)

// pump has three sensors of one load, a vibration, and a temperature that wanders without bound.
func pump(seed uint64, rows int) table {
	load, temperature := 0.0, 60.0
	return draw("flow,current,pressure,vibration,temperature,anomaly", seed, rows, func(random *rand.Rand, _ int) []float64 {
		load, temperature = 0.5*load+random.NormFloat64(), temperature+0.05*random.NormFloat64()
		sensor := func(gain float64) float64 { return gain * (10 + load + 0.1*random.NormFloat64()) }
		return []float64{sensor(3), sensor(0.5), sensor(20), random.NormFloat64(), temperature, 0}
	})
}

// flagged is the share of records that are anomalies, none of which may be ok.
func flagged(t *testing.T, records []stream.Record) (share float64) {
	t.Helper()
	for _, r := range records {
		if r.Predicted() && r.Classes[0].Name == "anomaly" {
			if share += 1 / float64(len(records)); r.Status == stream.OK {
				t.Fatalf("an anomaly is ok: %+v", r)
			}
		}
	}
	return share
}

func TestAnomaliesInASeries(t *testing.T) {
	training := pump(1, 1500)
	p := build(t, anomalySeries, train.Options{}, training)
	p.says(t, "counts for less: temperature.")
	normal := pump(2, 10_000)
	if records := p.replay(t, normal); flagged(t, records) > 0.003 || slices.ContainsFunc(records, func(r stream.Record) bool { return r.Classes[0].Index == 0 && r.Status != stream.OK }) {
		t.Errorf("%.4f of normal rows are flagged, or a normal row is not ok", flagged(t, records))
	}
	for channel, change := range map[string]func(i int, row []float64){
		"current":     func(_ int, row []float64) { row[1] += 0.3 }, // within its range, and out of step with the others
		"vibration":   func(_ int, row []float64) { row[3] *= 4 },
		"temperature": func(i int, row []float64) { row[4] += 0.3 * float64(i-500) },
	} {
		faulty := pump(3, 1000).with(func(i int, row []float64) {
			if i >= 500 {
				change(i, row)
				row[5] = 1
			}
		})
		if e := p.evaluate(t, faulty); *e.AUC < 0.98 || *e.F1 < 0.95 || *e.FalseAlarms > 0.01 {
			t.Errorf("%s: the AUC is %.3f and F1 %.3f, with %.3f false alarms", channel, *e.AUC, *e.F1, *e.FalseAlarms)
		}
		if r := p.replay(t, faulty)[700]; !slices.Equal(r.Channels, []string{channel}) || r.Status != stream.Shift {
			t.Errorf("%s: a record is %+v", channel, r)
		}
	}

	dead := pump(4, 10_000).with(func(i int, row []float64) {
		if row[0] = math.NaN(); i >= 9500 {
			row[1] += 0.5
		}
	})
	if records := p.replay(t, dead); flagged(t, records[:9500]) > 0.003 || flagged(t, records[9500:]) < 0.95 || records[9].Status != stream.Fault {
		t.Errorf("without a sensor, %.3f of normal rows and %.3f of the others are flagged", flagged(t, records[:9500]), flagged(t, records[9500:]))
	}
	var starts []stream.Record
	for seed := range uint64(40) {
		starts = append(starts, p.replay(t, pump(10+seed, 30))...)
	}
	if share := flagged(t, starts); share > 0.005 {
		t.Errorf("%.3f of the first rows of a stream are flagged", share)
	}
	for _, row := range training.rows {
		if value, _ := binary.Append(nil, binary.LittleEndian, []float32{float32(row[2]), float32(row[3])}); bytes.Contains(p.Int8, value) {
			t.Fatalf("the file holds the row %v", row)
		}
	}
	page, err := report.Render(t.Context(), p.Run)
	if check(t, err); !bytes.Contains(page, []byte("Scores of normal rows")) {
		t.Error("the report has no scores")
	}
}

// twoSpeeds has a machine that runs at one of two speeds.
func twoSpeeds(seed uint64, rows int) table {
	return draw("speed,y", seed, rows, func(random *rand.Rand, _ int) []float64 {
		speed := float64(10 + 20*random.IntN(2))
		return []float64{speed + random.NormFloat64(), speed/2 + random.NormFloat64()}
	})
}

func TestAnomaliesInATableKeepTheBudget(t *testing.T) {
	p := build(t, anomalyTable, train.Options{}, twoSpeeds(1, 4000))
	if r := p.replay(t, table{"speed,y", [][]float64{{20, 10}, {30, 15}, {1e30, 5}}}); flagged(t, r[:1]) != 1 || r[1].Status != stream.OK || flagged(t, r[2:]) != 1 {
		t.Errorf("between the speeds, at one, and far from both, the records are %+v", r)
	}
	for _, every := range []int{20, 1000} {
		result, err := export.Export(t.Context(), export.FromRun(p.Run), export.Options{FalseAlarmEvery: every})
		check(t, err)
		p.model, err = runtime.Load(result.Int8)
		check(t, err)
		if spent := flagged(t, p.replay(t, twoSpeeds(2, 30_000))) * float64(every); spent > 1.1 || spent < 0.2 {
			t.Errorf("a budget of one in %d is spent %.2f times", every, spent)
		}
	}
}

func TestAnomaliesInWindows(t *testing.T) {
	hum := func(seed uint64, rows int, knock float64) table {
		return draw("x,y,z", seed, rows, func(random *rand.Rand, i int) []float64 {
			row := []float64{math.Sin(float64(i)/2) + random.NormFloat64()/4, random.NormFloat64(), 9.8 + random.NormFloat64()/10}
			if i%25 == 0 {
				row[2] += knock
			}
			return row
		})
	}
	p := build(t, dataset.Options{Task: dataset.Anomaly, Window: 64}, train.Options{}, hum(1, 8000, 0))
	normal, knocking := p.replay(t, hum(2, 5000, 0)), p.replay(t, hum(3, 500, 1))[63:]
	if flagged(t, normal) > 0.01 || flagged(t, knocking) < 0.95 || !slices.Equal(knocking[100].Channels, []string{"z"}) {
		t.Errorf("%.3f of normal windows and %.3f of the others are flagged, for %v", flagged(t, normal), flagged(t, knocking), knocking[100].Channels)
	}
	// Half of the power moves to another tone.
	whining := p.replay(t, hum(4, 200, 0).with(func(i int, row []float64) { row[0] += math.Sin(float64(i)/2)*-0.3 + math.Sin(2*float64(i))*0.7 }))
	var frequency float64
	if _, err := fmt.Sscanf(whining[150].Reason, "near %g cycles per row", &frequency); err != nil || math.Abs(frequency-1/math.Pi) > 0.08 || whining[150].Channels[0] != "x" {
		t.Errorf("a tone at 0.32 cycles per row gives %+v", whining[150])
	}
}

func TestRowsMarkedAsAnomaliesAreNotLearnt(t *testing.T) {
	mark := func(i int, row []float64) {
		if i%4 == 0 {
			row[3], row[5] = row[3]+12, 1
		}
	}
	p := build(t, anomalyTable, train.Options{}, pump(1, 800).with(mark))
	p.says(t, "left out 200 rows")
	test := pump(1, 400).with(mark)
	test.header = strings.Replace(test.header, "anomaly", "broken", 1)
	if e := p.evaluate(t, test, "broken"); len(p.Schema.Features) != 5 || *e.F1 < 0.97 {
		t.Errorf("the features are %v, and F1 is %.3f", p.Schema.Features, *e.F1)
	}
}

func TestTrainingWithoutATargetSuggestsAnomalies(t *testing.T) {
	if _, err := dataset.Load([]string{pump(1, 50).save(t)}, dataset.Options{}); err == nil || !strings.Contains(err.Error(), "--task anomaly") {
		t.Errorf("the error is %v", err)
	}
	set, err := dataset.Load([]string{twoSpeeds(1, 50).save(t)}, dataset.Options{})
	if check(t, err); set.Targets[0] != "y" || !strings.Contains(set.Notes[0], "--task anomaly") {
		t.Errorf("the targets are %v, and the notes %q", set.Targets, set.Notes)
	}
}

func TestALoneWanderingChannelIsNoAlarm(t *testing.T) {
	walk := func(seed uint64, rows int) table {
		level := 20.0
		return draw("temperature", seed, rows, func(random *rand.Rand, _ int) []float64 {
			level += random.NormFloat64() / 10
			return []float64{level + random.NormFloat64()/20}
		})
	}
	p, later := build(t, anomalySeries, train.Options{}, walk(1, 1000)), walk(2, 20_000)
	later.rows[19_999][0] += 2
	if records := p.replay(t, later); flagged(t, records) > 0.01 || flagged(t, records[19_999:]) != 1 {
		t.Errorf("%.3f of the rows are flagged, and a jump gives %+v", flagged(t, records), records[19_999])
	}
}

func TestAnomaliesFromShortSeries(t *testing.T) {
	var short []table
	for seed := range uint64(30) {
		short = append(short, pump(seed, 15))
	}
	if share := flagged(t, build(t, anomalySeries, train.Options{}, short...).replay(t, pump(99, 200))); share > 0.05 {
		t.Errorf("%.3f of a longer series is flagged", share)
	}
}

func TestONNXRuntimeGivesTheSameVerdicts(t *testing.T) {
	dir, test := t.TempDir(), pump(2, 200).with(func(i int, row []float64) { row[1] += float64(i) / 500 })
	python := testenv.Python(t, "testdata/peer.py", "../../docs/export.md", filepath.Join(dir, export.Int8File), test.save(t))
	p := build(t, anomalySeries, train.Options{}, pump(1, 600))
	check(t, p.Write(dir))
	out, err := python.Output()
	check(t, err)
	var verdicts [2][]float32
	check(t, json.Unmarshal(out, &verdicts))
	session, alone := p.model.NewSession(), make([]float32, 2)
	for i, r := range p.replay(t, test) {
		r.Values[0] = float32(math.NaN()) // as the peer has it
		check(t, session.Run(alone, r.Values))
		if max(math.Abs(float64(r.Classes[0].Probabilities[1]-verdicts[0][2*i+1])), math.Abs(float64(alone[1]-verdicts[1][2*i+1]))) > 1e-3 {
			t.Fatalf("row %d: we answer %v and %v, and ONNX Runtime %v and %v", i, r.Classes, alone, verdicts[0][2*i:][:2], verdicts[1][2*i:][:2])
		}
	}
}

func BenchmarkAnomaly(b *testing.B) {
	p, rows := build(b, anomalySeries, train.Options{}, pump(1, 1500)), pump(2, 4096).rows
	for _, batch := range []int{1, 256} {
		b.Run(fmt.Sprint("batch=", batch), func(b *testing.B) {
			s, drop := p.stream(b), func(*stream.Record) error { return nil }
			for i := 1; b.Loop(); i++ {
				err := s.Push(&stream.Reading{Values: rows[i%len(rows)][:5]}, drop)
				if err == nil && i%batch == 0 {
					err = s.Flush(drop)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
