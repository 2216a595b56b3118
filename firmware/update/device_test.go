package update_test

import (
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"aead.dev/minisign"

	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/internal/updatetest"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/stream"
)

type model = updatetest.Model

var quick = update.Policy{ShadowReadings: 10, ShadowTime: time.Hour, ProbationReadings: 50}

// device is an updater with one slot, and the records that it has given.
type device struct {
	*testing.T
	*updatetest.Signer
	installed model
	dir       string
	updater   *update.Updater
	slot      *update.Slot
	lineup    *update.Lineup
	records   []record
}

type record struct {
	version    int64
	prediction float32 // NaN for none
}

func newDevice(t *testing.T, installed model) *device {
	d := &device{T: t, Signer: updatetest.NewSigner(t), installed: installed, dir: t.TempDir()}
	d.start()
	return d
}

// start is what follows a crash, unless the updater was closed before.
func (d *device) start() {
	d.Helper()
	installed, err := runtime.Load(d.installed.Encode(d))
	d.must(err)
	d.updater = &update.Updater{
		Keys: []minisign.PublicKey{d.Public}, Policy: quick, Dir: d.dir, Inbox: filepath.Join(d.dir, "inbox"),
		Log: slog.New(slog.DiscardHandler),
	}
	d.slot = d.updater.Open("model", installed, func([]string) error { return nil })
	d.lineup, err = update.NewLineup(d.slot, stream.Options{LabelRows: 1000})
	d.must(err)
}

func (d *device) restart() {
	d.Helper()
	d.updater.Close()
	d.start()
}

func (d *device) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *device) receive(file, signature []byte) error {
	path := filepath.Join(d.TempDir(), "update.onnx")
	updatetest.Write(d, path, file, nil)
	return d.updater.Receive(path, signature)
}

func (d *device) offer(m model) {
	d.Helper()
	d.must(d.receive(d.Sign(m)))
}

// feed gives n readings, each as a batch.
func (d *device) feed(n int, values ...float64) {
	d.Helper()
	for range n {
		d.batch(stream.Reading{Values: values})
	}
}

func (d *device) batch(readings ...stream.Reading) {
	d.Helper()
	d.lineup.Refresh()
	first, before := d.lineup.Rows(), len(d.records)
	emit := func(by *update.Lane, r *stream.Record) error {
		if want := first + int64(len(d.records)-before); r.Row != want {
			d.Errorf("got row %d, want %d", r.Row, want)
		}
		d.records = append(d.records, record{by.Version, append(slices.Clone(r.Prediction), float32(math.NaN()))[0]})
		return nil
	}
	for _, r := range readings {
		// Trials come and go, and with them their columns.
		r.Values = r.Values[:d.lineup.Schema().ReadingSize()]
		d.must(d.lineup.Push(&r, emit))
	}
	d.must(d.lineup.Flush(emit))
	if got := len(d.records) - before; got != len(readings) {
		d.Fatalf("%d records for %d readings", got, len(readings))
	}
}

func (d *device) expect(good, answering int64, trials int) {
	d.Helper()
	s := d.slot.Status()
	if s.Good.Version != good || s.Answering().Version != answering || len(s.Trials) != trials {
		d.Fatalf("status is %+v, want version %d good, %d answering and %d on trial", s, good, answering, trials)
	}
}

func (d *device) expectRollback(version int64, reason string) {
	d.Helper()
	if r := d.slot.Status().Rejected; len(r) != 1 || r[0].Version != version || !strings.Contains(r[0].Reason, reason) {
		d.Fatalf("rolled back %+v, want version %d for %q", r, version, reason)
	}
}

// expectAnswers checks every record from the first on, against what its version should say.
func (d *device) expectAnswers(first int, want map[int64]float32) {
	d.Helper()
	for i, r := range d.records[first:] {
		if answer, ok := want[r.version]; !ok || r.prediction != answer {
			d.Fatalf("record %d is %+v, want one of %v", first+i, r, want)
		}
	}
}
