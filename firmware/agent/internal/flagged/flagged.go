// Package flagged keeps the readings that were novel or in shift, for the user
// to label and train on.
//
// Columns go to NAME.csv, under the names that training knew, with a column for
// each target. Grids go to NAME.npy, and NAME.csv then says what each was. At half
// the bound the files become NAME.1.csv and NAME.1.npy, in place of any before.
package flagged

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
)

const (
	// mostBytes is about how much is kept between two calls of Take, so that a long
	// shift at a high rate does not wear out the SD card.
	mostBytes = 1 << 20
	// fewestBefore keeps the gaps between stretches too rare to pass for the series' pace.
	fewestBefore = 16
	// historyRows is about how far back the moving averages of a history matter.
	historyRows = 250
)

// Note is what a record does not say of its reading.
type Note struct {
	// Others are its cells beside the model's values. One with a feature's name stands in for that.
	Others Cells
	// Device sent it, and no column that the model groups by says so.
	Device string
	// Window holds the readings before it, if the message was a whole window.
	Window []float64
}

// Keeper gathers one pipeline's flagged readings in memory.
type Keeper struct {
	stem  string
	limit int64

	current *batch
	earlier []*batch // of models that no longer answer
	// before is how many readings go with a flagged one, for a model that reads the past.
	before        int
	recent        map[string]*recent
	arrived       time.Time // of the latest row
	kept, skipped int64
}

// batch holds readings of one schema.
type batch struct {
	schema  *schema.Schema
	ordered bool
	rows    []row
	bytes   int // about, as text
}

type row struct {
	Note
	number  int64
	arrived time.Time
	dated   bool // by its own cells
	status  stream.Status
	values  []float32
}

// set makes a copy, reusing the row's memory.
func (r *row) set(from *row) {
	others, values := append(r.Others[:0], from.Others...), append(r.values[:0], from.values...)
	*r = *from
	r.Others, r.values, r.Window = others, values, nil
}

// recent is a ring of one series' latest readings that were not kept.
type recent struct {
	rows []row
	next int
	// held counts those since the last that was kept. follows says that there was such a one.
	held    int
	follows bool
}

// New returns a keeper of files in dir, which together stay within limit bytes.
func New(dir, name string, limit int64) *Keeper {
	return &Keeper{stem: filepath.Join(dir, name), limit: limit}
}

// Bind says what the readings hold from now on.
func (k *Keeper) Bind(s *schema.Schema, cumulative bool) {
	if k.current != nil && len(k.current.rows) > 0 {
		k.earlier = append(k.earlier, k.current)
	}
	if k.before = pastRows(s); k.before > 0 && len(s.Features) > 0 {
		k.before = max(k.before, fewestBefore)
	}
	k.current, k.recent = &batch{schema: s, ordered: k.before > 0 || cumulative}, map[string]*recent{}
}

// pastRows is how many earlier readings a model's answer depends on.
func pastRows(s *schema.Schema) int {
	if len(s.History) > 0 {
		return max(s.Window-1, historyRows)
	}
	return max(s.Window-1, 0)
}

// Counts returns how many flagged readings were kept, and how many came too fast.
func (k *Keeper) Counts() (kept, skipped int64) { return k.kept, k.skipped }

func (k *Keeper) full() bool {
	return k.current != nil && int64(k.current.bytes) >= min(mostBytes, k.limit/4)
}

// Wants reports whether a reading that is added before the next Take could be kept, and so needs its note.
func (k *Keeper) Wants() bool { return k.limit > 0 && (k.before > 0 || !k.full()) }

// Add is shown every record.
func (k *Keeper) Add(r *stream.Record, note *Note, now time.Time) {
	b, flagged := k.current, r.Status == stream.Novel || r.Status == stream.Shift
	if k.limit <= 0 || !flagged && k.before == 0 || r.OutOfLine {
		return
	}
	if flagged && k.full() {
		flagged = false
		k.skipped++
	}
	// The readings of one batch arrive together, and in a series no two may share a time.
	if now.After(k.arrived.Add(time.Microsecond)) {
		k.arrived = now
	} else {
		k.arrived = k.arrived.Add(time.Microsecond)
	}
	this := row{*note, r.Row, k.arrived, !r.Date.IsZero(), r.Status, r.Values}
	if len(note.Window) > 0 && flagged {
		b.addWindow(this)
	} else if len(note.Window) == 0 && k.before > 0 {
		series := k.recent[r.Group]
		if series == nil {
			series = new(recent)
			k.recent[r.Group] = series
		}
		if flagged {
			series.moveTo(b, &this, k.before)
		} else {
			series.add(&this, k.before+1)
		}
	}
	if flagged {
		b.add(&this)
		k.kept++
	}
}

func (b *batch) add(r *row) *row {
	b.rows = append(b.rows, row{})
	b.rows[len(b.rows)-1].set(r)
	bytesPerValue := 12
	if len(b.schema.Features) == 0 {
		bytesPerValue = 4
	}
	b.bytes += 64 + bytesPerValue*len(r.values) + len(r.Others)
	return &b.rows[len(b.rows)-1]
}

// addWindow adds a gap, and then the readings before the last of a window that stands alone.
func (b *batch) addWindow(last row) {
	size := len(last.values)
	for reading := range slices.Chunk(append(slices.Repeat([]float64{math.NaN()}, size), last.Window...), size) {
		earlier := b.add(&last)
		for i, value := range reading {
			earlier.values[i] = float32(value)
		}
	}
}

func (s *recent) add(r *row, capacity int) {
	if s.next == len(s.rows) {
		s.rows = append(s.rows, row{})
	}
	s.rows[s.next].set(r)
	s.next, s.held = (s.next+1)%capacity, min(s.held+1, capacity)
}

// moveTo adds the readings before a flagged one to a batch. Unless they follow
// the last that were kept, a row without values comes first, so that no window spans the gap.
func (s *recent) moveTo(b *batch, flagged *row, before int) {
	held := func(i int) *row { return &s.rows[(s.next-s.held+i+len(s.rows))%len(s.rows)] }
	first, gap := 0, (*row)(nil)
	switch {
	case s.held > before:
		first, gap = 1, held(0)
	case s.follows || flagged.dated: // its date shows any gap
	case s.held > 0:
		gap = held(0)
	default:
		gap = flagged
	}
	if gap != nil && len(b.schema.Features) > 0 {
		blank := b.add(gap)
		blank.values, blank.arrived = slices.Repeat([]float32{float32(math.NaN())}, len(blank.values)), blank.arrived.Add(-time.Microsecond)
	}
	for i := first; i < s.held; i++ {
		b.add(held(i))
	}
	s.held, s.follows = 0, true
}

// Take empties the keeper, and returns a function that writes what it held, or
// nil if that was nothing. It may run beside Add, but not beside another such.
func (k *Keeper) Take() (write func() error) {
	batches := k.earlier
	if k.earlier = nil; k.current != nil && len(k.current.rows) > 0 {
		batches, k.current = append(batches, k.current), &batch{schema: k.current.schema, ordered: k.current.ordered}
	}
	if len(batches) == 0 {
		return nil
	}
	return func() (err error) {
		for _, b := range batches {
			for device, part := range b.byDevice() {
				err = cmp.Or(err, k.write(device, part))
			}
		}
		return cmp.Or(err, k.prune())
	}
}

// byDevice parts the series of devices, which one file would let training mix.
func (b *batch) byDevice() map[string]*batch {
	if !b.ordered {
		return map[string]*batch{"": b}
	}
	parts := map[string]*batch{}
	for _, r := range b.rows {
		if parts[r.Device] == nil {
			parts[r.Device] = &batch{schema: b.schema, ordered: true}
		}
		parts[r.Device].rows = append(parts[r.Device].rows, r)
	}
	return parts
}
