// Package stream is the path from a reading to its record: the feed stage, the
// model and the monitor. The predict and eval commands and the device agent all
// use it, so a replayed file shows what a device will do.
//
// Push readings, and call Flush whenever no more are waiting. Records do not
// depend on how readings fall into batches, and a warm stream does not allocate.
package stream

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/monitor"
	"github.com/holdfast/holdfast/runtime/schema"
)

const (
	// MaxGroups bounds the series of one stream.
	MaxGroups = 100_000
	// A batch ends at batchRows, or sooner once it holds batchValues.
	batchRows, batchValues = 256, 1 << 18
)

var errManyGroups = fmt.Errorf("%w: there are more than the limit of %d groups; check the group column", ErrRefused, MaxGroups)

// Options describe a feed. The zero value suits plain readings.
type Options struct {
	// Cumulative says that readings are running totals, to be differenced.
	Cumulative bool
	// LabelRows is how many of the latest rows can still take a label by Label.
	LabelRows int
}

// Stream turns readings into records. It is not safe for concurrent use.
type Stream struct {
	*layout
	options Options
	session *runtime.Session
	groups  map[string]*series
	latest  *series
	// rows counts the readings that have been answered.
	rows int64

	batch   batch
	results [][]float32
	record  Record
	recent  recentRows
	// lower, upper and labels are scratch space, of the first output's size.
	lower, upper, labels []float32
}

// series is one group's history.
type series struct {
	group   string
	feed    feed
	monitor *monitor.Monitor
	// judged counts the rows that the monitor has seen.
	judged int64
}

// batch holds the readings that wait for the model.
type batch struct {
	rows []waiting
	// values holds every row's reading, inputs only those of the ready rows.
	values, inputs, labels []float32
}

type waiting struct {
	series *series
	date   time.Time
	// status is Warming or Fault, or empty for a row that is ready for the model.
	status   Status
	reason   string
	labelled bool
}

// New starts a stream of readings for a model.
func New(model *runtime.Model, options Options) (*Stream, error) {
	l, err := newLayout(model)
	if err != nil {
		return nil, err
	}
	s := &Stream{
		layout: l, options: options, session: model.NewSession(),
		groups: map[string]*series{}, results: make([][]float32, len(l.outputs)),
	}
	if l.hasIntervals() {
		size := l.outputs[0].Size
		s.lower, s.upper, s.labels = make([]float32, size), make([]float32, size), make([]float32, size)
		s.recent = recentRows{capacity: options.LabelRows, contextSize: l.calibration.ContextSize()}
	}
	return s, nil
}

// Schema describes the readings that the stream takes. For a model made
// elsewhere, a reading is one flat grid.
func (s *Stream) Schema() *schema.Schema { return s.schema }

// Rows is the number of readings taken so far, and so the next one's row.
func (s *Stream) Rows() int64 { return s.rows + int64(len(s.batch.rows)) }

// Push takes the next reading. When that fills a batch, it calls Flush.
func (s *Stream) Push(r *Reading, emit Emit) error {
	if len(r.Values) != s.readingSize && (len(r.Values) != s.inputSize || s.options.Cumulative) {
		return fmt.Errorf("%w: it has %d values and the model reads %d", ErrRefused, len(r.Values), s.readingSize)
	}
	if len(r.Labels) > 0 {
		if err := s.checkLabels(r.Labels); err != nil {
			return fmt.Errorf("%w: %w", ErrRefused, err)
		}
	}
	series, err := s.seriesOf(r.Group)
	if err != nil {
		return err
	}
	if r.Restart {
		series.feed = feed{}
	}
	if err := series.feed.advance(s.schema, r); err != nil {
		return err
	}
	b := &s.batch
	b.values, b.labels = appendNarrowed(b.values, r.Values[len(r.Values)-s.readingSize:]), appendNarrowed(b.labels, r.Labels)
	var status Status
	if len(r.Values) == s.readingSize {
		status = s.prepare(&series.feed, b.values[len(b.values)-s.readingSize:], r.Values)
	} else {
		status = b.addWindow(r.Values)
	}
	b.rows = append(b.rows, waiting{series: series, date: r.Date, status: status, reason: r.Reason, labelled: len(r.Labels) > 0})
	if len(b.rows) == batchRows || len(b.values)+len(b.inputs) >= batchValues {
		return s.Flush(emit)
	}
	return nil
}

func appendNarrowed(dst []float32, src []float64) []float32 {
	for _, value := range src {
		dst = append(dst, float32(value))
	}
	return dst
}

func (s *Stream) seriesOf(group string) (*series, error) {
	if s.latest != nil && s.latest.group == group {
		return s.latest, nil
	}
	found := s.groups[group]
	if found == nil {
		if len(s.groups) == MaxGroups {
			return nil, errManyGroups
		}
		found = s.newSeries(strings.Clone(group))
		s.groups[found.group] = found
	}
	s.latest = found
	return found, nil
}

func (s *Stream) newSeries(group string) *series {
	if s.calibration == nil {
		return &series{group: group}
	}
	return &series{group: group, monitor: monitor.New(s.calibration)}
}

// prepare runs the feed stage on reading, a narrowed copy of exact. It adds the
// model's input to the batch, or returns the status that says why there is none.
func (s *Stream) prepare(f *feed, reading []float32, exact []float64) Status {
	if s.options.Cumulative && drift.AllFinite(reading) && !f.difference(reading, exact, s.categorical) {
		return Warming
	}
	if !drift.AllFinite(reading) {
		return Fault
	}
	if s.schema.Counts {
		for i, count := range reading {
			reading[i] = max(count, 0)
		}
	}
	if s.schema.Window == 0 {
		f.Elapsed = 0
		s.batch.inputs = append(s.batch.inputs, reading...)
		return ""
	}
	if !f.add(s.schema, reading, s.options.Cumulative) {
		return Warming
	}
	s.batch.inputs = append(s.batch.inputs, f.Window...)
	return ""
}

// addWindow adds an input that the caller has windowed already.
func (b *batch) addWindow(window []float64) Status {
	before := len(b.inputs)
	if b.inputs = appendNarrowed(b.inputs, window); !drift.AllFinite(b.inputs[before:]) {
		b.inputs = b.inputs[:before]
		return Fault
	}
	return ""
}

// Flush answers every reading that waits. If emit fails, the stream still takes
// account of the remaining readings, and drops their records.
func (s *Stream) Flush(emit Emit) error {
	b := &s.batch
	defer func() { *b = batch{b.rows[:0], b.values[:0], b.inputs[:0], b.labels[:0]} }()
	if err := s.run(); err != nil {
		return err
	}
	var err error
	ready, labels := 0, b.labels
	for i := range b.rows {
		row := &b.rows[i]
		s.begin(row, b.values[i*s.readingSize:(i+1)*s.readingSize])
		if row.status == "" {
			s.answer(row.series, ready)
			ready++
		} else {
			row.series.screen(s.record.Values)
		}
		if row.status == Fault {
			s.refuse(cmp.Or(row.reason, monitor.Missing))
		}
		if row.labelled {
			if s.record.Predicted() {
				row.series.monitor.Learn(row.series.monitor.Context(), labels[:len(s.labels)], 0)
			}
			labels = labels[len(s.labels):]
		}
		s.rows++
		if err == nil {
			err = emit(&s.record)
		}
	}
	return err
}

// run puts the ready rows through the model.
func (s *Stream) run() error {
	rows := len(s.batch.inputs) / s.inputSize
	if rows == 0 {
		return nil
	}
	for i, output := range s.outputs {
		if size := rows * output.Size; size > cap(s.results[i]) {
			s.results[i] = make([]float32, size, 2*size)
		} else {
			s.results[i] = s.results[i][:size]
		}
	}
	return s.session.RunAll(s.results, s.batch.inputs)
}
