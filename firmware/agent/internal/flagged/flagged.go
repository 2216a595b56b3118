// Package flagged keeps the readings that were novel or in shift, for the user
// to label and train on.
//
// Columns go to NAME.csv, with an empty column for each target. Grids go to
// NAME.npy, and NAME.csv then says when each was read. At half the bound the
// files become NAME.1.csv and NAME.1.npy, in place of any before.
package flagged

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
)

// mostBytes is about how much is kept between two calls of Take, so that a long
// shift at a high rate does not wear out the SD card.
const mostBytes = 1 << 20

// Keeper gathers one pipeline's flagged readings in memory.
type Keeper struct {
	stem  string
	limit int64

	current       *batch
	earlier       []*batch // of models that no longer answer
	recent        map[string]*recent
	kept, skipped int64
}

// batch holds readings of one schema.
type batch struct {
	schema  *schema.Schema
	grouped bool
	rows    []row
	values  []float32
}

type row struct {
	time   time.Time
	group  string
	number int64
	status stream.Status
}

// recent is a ring of one series' latest readings that were not kept. A model
// that reads windows is retrained on the readings before a flagged one too.
type recent struct {
	rows   []row
	values []float32
	count  int // since the last that was kept
}

// New returns a keeper of files in dir, which together stay within limit bytes.
func New(dir, name string, limit int64) *Keeper {
	return &Keeper{stem: filepath.Join(dir, name), limit: limit}
}

// Bind says what the readings hold from now on.
func (k *Keeper) Bind(schema *schema.Schema, grouped bool) {
	if k.current != nil && len(k.current.rows) > 0 {
		k.earlier = append(k.earlier, k.current)
	}
	k.current, k.recent = &batch{schema: schema, grouped: grouped}, map[string]*recent{}
}

// Counts returns how many flagged readings were kept, and how many came too fast.
func (k *Keeper) Counts() (kept, skipped int64) { return k.kept, k.skipped }

// Add is shown every record.
func (k *Keeper) Add(r *stream.Record, now time.Time) {
	b, flagged := k.current, r.Status == stream.Novel || r.Status == stream.Shift
	if k.limit <= 0 || !flagged && b.schema.Window <= 1 || r.OutOfLine {
		return
	}
	bytesPerValue, bytesPerRow := 12, 48 // as text
	if len(b.schema.Features) == 0 {
		bytesPerValue = 4
	}
	if flagged && int64(bytesPerValue*len(b.values)+bytesPerRow*len(b.rows)) >= min(mostBytes, k.limit/4) {
		flagged = false
		k.skipped++
	}
	this := row{r.Date, r.Group, r.Row, r.Status}
	if feed.Relative(r.Date) {
		this.time = now
	}
	if before := b.schema.Window - 1; before > 0 {
		series := k.recent[r.Group]
		if series == nil {
			series = &recent{rows: make([]row, before), values: make([]float32, before*len(r.Values))}
			k.recent[r.Group] = series
		}
		if flagged {
			series.moveTo(b)
		} else {
			series.add(this, r.Values)
		}
	}
	if flagged {
		b.rows, b.values = append(b.rows, this), append(b.values, r.Values...)
		k.kept++
	}
}

func (s *recent) add(r row, values []float32) {
	slot := s.count % len(s.rows)
	s.rows[slot] = r
	copy(s.values[slot*len(values):], values)
	// Only the slot, and whether the ring has wrapped, matter.
	if s.count++; s.count == 3*len(s.rows) {
		s.count -= len(s.rows)
	}
}

// moveTo adds the readings to a batch. Where some were lost from the ring, a
// row without values comes first, so that no window spans the gap.
func (s *recent) moveTo(b *batch) {
	size := len(s.values) / len(s.rows)
	for i := max(0, s.count-len(s.rows)); i < s.count; i++ {
		slot := i % len(s.rows)
		if i > 0 && i == s.count-len(s.rows) && len(b.schema.Features) > 0 {
			gap := s.rows[slot]
			gap.time = gap.time.Add(-time.Millisecond)
			b.rows, b.values = append(b.rows, gap), append(b.values, slices.Repeat([]float32{float32(math.NaN())}, size)...)
		}
		b.rows, b.values = append(b.rows, s.rows[slot]), append(b.values, s.values[slot*size:][:size]...)
	}
	s.count = 0
}

// Take empties the keeper, and returns a function that writes what it held, or
// nil if that was nothing. It may run beside Add, but not beside another such.
func (k *Keeper) Take() (write func() error) {
	batches := k.earlier
	if k.earlier = nil; k.current != nil && len(k.current.rows) > 0 {
		batches, k.current = append(batches, k.current), &batch{schema: k.current.schema, grouped: k.current.grouped}
	}
	if len(batches) == 0 {
		return nil
	}
	return func() (err error) {
		for _, b := range batches {
			err = cmp.Or(err, k.write(b))
		}
		return err
	}
}

// table returns the header and the lines of a batch. Grids are numbered from first.
func (b *batch) table(first int) (header, lines []byte) {
	var text bytes.Buffer
	w, isGrid := csv.NewWriter(&text), len(b.schema.Features) == 0
	cells := []string{"time"}
	if slices.ContainsFunc(b.schema.Features, func(f schema.Feature) bool { return f.Name == "time" }) {
		cells[0] = "datetime"
	}
	if b.grouped {
		cells = append(cells, "group")
	}
	for _, feature := range b.schema.Features {
		cells = append(cells, feature.Name)
	}
	if isGrid {
		cells = append(cells, "index", "row", "status")
	} else {
		cells = append(cells, b.schema.Targets...)
	}
	width, size := len(cells), b.schema.ReadingSize()
	for i, name := range cells {
		cells[i] = inert(name)
	}
	_ = w.Write(cells) // a buffer takes everything
	w.Flush()
	headerSize := text.Len()
	for i, r := range b.rows {
		cells = append(cells[:0], r.time.UTC().Format("2006-01-02T15:04:05.000Z"))
		if b.grouped {
			cells = append(cells, inert(r.group))
		}
		if cells = b.appendFeatures(cells, b.values[i*size:]); isGrid {
			cells = append(cells, strconv.Itoa(first+i), strconv.FormatInt(r.number, 10), string(r.status))
		}
		_ = w.Write(append(cells, make([]string, width-len(cells))...))
	}
	w.Flush()
	return text.Bytes()[:headerSize], text.Bytes()[headerSize:]
}

func (b *batch) appendFeatures(cells []string, values []float32) []string {
	for _, feature := range b.schema.Features {
		cell := ""
		if len(feature.Categories) == 0 && !math.IsNaN(float64(values[0])) {
			cell = strconv.FormatFloat(float64(values[0]), 'g', -1, 32)
		} else if i := slices.Index(values[:len(feature.Categories)], 1); i >= 0 {
			cell = inert(feature.Categories[i])
		}
		cells, values = append(cells, cell), values[feature.Width():]
	}
	return cells
}

// inert keeps a spreadsheet from running a cell as a formula.
func inert(text string) string {
	if table.IsFormula([]byte(text)) {
		return "'" + text
	}
	return text
}
