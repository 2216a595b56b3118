// Package monitor says when a model should not be trusted. It judges each
// reading against the model's training data, raises an alarm when the stream
// has shifted, gives 90% intervals, and corrects a model from occasional
// reference labels. It takes constant memory, and a reading allocates nothing.
package monitor

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/internal/drift/correct"
)

const (
	// NovelBelow is the p-value under which a reading is novel.
	NovelBelow = 0.01
	// maxBlamed bounds the channels named for a novel reading.
	maxBlamed = 3
)

// Status says how far a prediction can be trusted.
type Status string

// The statuses. Warming comes from a stream, never from a Monitor.
const (
	Warming Status = "warming" // the window is not full yet
	OK      Status = "ok"      // like the training data
	Novel   Status = "novel"   // this reading is unlike the training data, or its answer is uncertain
	Shift   Status = "shift"   // the stream has moved
	Fault   Status = "fault"   // a channel is missing, unreadable, non-finite or frozen
)

// Statuses lists every status, in rising rank.
var Statuses = [...]Status{Warming, OK, Novel, Shift, Fault}

func (s Status) String() string { return string(s) }

// The reasons for a fault.
const (
	Missing   = "missing"
	NonFinite = "non-finite"
	Frozen    = "frozen"
)

// Verdict is the judgement of one reading.
type Verdict struct {
	Status Status
	// PValue is the share of training rows that were at least this unusual. It
	// is NaN for a reading that is not usable.
	PValue float32
	// Channels index the values of the reading that are at fault or to blame.
	// They are valid until the next call of Judge.
	Channels []int
	// Reason explains a fault.
	Reason string
}

// Usable reports whether the reading may be given a prediction.
func (v Verdict) Usable() bool { return v.Status != Fault || v.Reason == Frozen }

// Monitor follows one stream. It is not safe for concurrent use.
type Monitor struct {
	calibration *Calibration
	state       state
	tracker     *drift.Tracker

	standard, point, scratch []float32
	context                  []float32
	channels                 []int
	// widening is the factor on the intervals of the reading last judged.
	widening float32
}

// New starts a monitor, given a calibration from Parse or calibrate.Fit.
func New(c *Calibration) *Monitor {
	size := c.baseline.Whitening.Size()
	m := &Monitor{
		calibration: c,
		widening:    1,
		tracker:     drift.NewTracker(&c.baseline.Whitening, &c.baseline.Chart),
		standard:    make([]float32, size),
		point:       make([]float32, size),
		scratch:     make([]float32, size),
		context:     make([]float32, c.ContextSize()),
		channels:    make([]int, 0, max(len(c.FrozenLimits), maxBlamed)),
	}
	m.state = state{
		Format:      Format,
		Calibration: c.fingerprint,
		Last:        make(drift.Vector, len(c.FrozenLimits)),
		Repeats:     make([]int32, len(c.FrozenLimits)),
		Corrections: make([]*correct.Correction, len(c.Targets)),
		Classes:     make([]*correct.Classes, len(c.ErrorRates)),
	}
	if c.Unordered {
		m.state.Order = drift.NewOrder(size)
	}
	return m
}

// Screen takes the stream's next reading in place of Judge, and looks only for
// faults. It is for readings that fill a window and have no prediction yet.
func (m *Monitor) Screen(reading []float32) Verdict {
	m.state.Rows++
	m.channels = m.channels[:0]
	if !drift.AllFinite(reading) {
		return m.unusable(reading)
	}
	if m.findFrozen(reading); len(m.channels) > 0 {
		return Verdict{Status: Fault, PValue: 1, Channels: m.channels, Reason: Frozen}
	}
	return Verdict{Status: OK, PValue: 1}
}

// Judge takes the stream's next reading, in which NaN marks a missing value.
// For a window model it takes the window, oldest reading first. Watched
// is the model's output of that name, or nil.
func (m *Monitor) Judge(window, watched []float32) Verdict {
	c := m.calibration
	reading := window[len(window)-c.Reading:]
	if c.Windowed && len(window) == c.Reading {
		return Verdict{Status: Fault, Reason: "the monitor needs the whole window", PValue: float32(math.NaN())}
	}
	if c.Paired {
		before := m.state.Last
		if m.state.Repeats[0] == 0 {
			before = reading // the stream's first
		}
		copy(m.scratch[c.Reading:], before)
	}
	v := m.Screen(reading)
	m.widening = max(m.state.Remoteness, 1)
	judged := reading
	switch {
	case !v.Usable() && (c.Watched > 0 || c.summary != nil):
		return v
	case c.Watched > 0:
		if judged = watched; !drift.AllFinite(watched) {
			m.channels = m.channels[:0]
			return m.unusable(nil)
		}
	case c.summary != nil:
		judged = m.scratch
		c.summary.Apply(judged, reading)
	case c.Windowed:
		judged = m.scratch
		drift.DescribeWindow(judged, window)
	case c.Paired:
		judged = m.scratch
		copy(judged, reading)
	}
	// A model may still answer a reading with missing values, and its correction needs the rest.
	if c.baseline.Whitening.Standardise(m.standard, judged); !v.Usable() {
		return v
	}
	distance := c.baseline.Whitening.Apply(m.point, m.standard)
	m.widen(distance)
	if v.PValue = c.pValue(distance); v.Status == Fault {
		return v
	}
	m.track(distance)
	switch {
	case m.state.Shifted:
		v.Status = Shift
	case v.PValue < NovelBelow:
		v.Status = Novel
	default:
		return v
	}
	if c.ByChannel || c.Watched == 0 && c.summary == nil {
		m.blame(v.PValue)
		v.Channels = m.channels
	}
	return v
}

// unusable reports the channels that are not finite.
func (m *Monitor) unusable(reading []float32) Verdict {
	v := Verdict{Status: Fault, Reason: NonFinite, PValue: float32(math.NaN())}
	for i, value := range reading {
		if math.IsNaN(float64(value)) {
			v.Reason = Missing
		}
		if !drift.Finite(value) && i < len(m.calibration.FrozenLimits) {
			m.channels = append(m.channels, i)
		}
	}
	v.Channels = m.channels
	return v
}

func (m *Monitor) findFrozen(reading []float32) {
	last, repeats := m.state.Last, m.state.Repeats
	for i, frozen := range m.calibration.FrozenLimits {
		if reading[i] != last[i] {
			last[i], repeats[i] = reading[i], 1
			continue
		}
		repeats[i] = min(repeats[i], math.MaxInt32-1) + 1
		limit := frozen.Limit
		if reading[i] == frozen.Rest {
			limit = frozen.RestLimit
		}
		if limit > 0 && repeats[i] > limit {
			m.channels = append(m.channels, i)
		}
	}
}

// track raises or clears the shift alarm.
func (m *Monitor) track(distance float32) {
	features := m.tracker.Features(m.point, distance)
	m.tracker.Update(features)
	if order := m.state.Order; order != nil && order.Add(m.standard) && features != nil {
		m.tracker.AllowForSeries()
	}
	score := m.calibration.baseline.Chart.Score(m.tracker.Statistics[:])
	m.state.Shifted = drift.Alarmed(score, m.state.Shifted)
	if m.state.Shifted {
		m.tracker.Cap()
	}
}

// blame names the fewest channels without which the reading is not novel. A
// channel that only disagrees with a faulty neighbour is thereby cleared.
func (m *Monitor) blame(pValue float32) {
	c := m.calibration
	if pValue >= NovelBelow {
		if suspect := m.tracker.Suspect(); suspect >= 0 {
			m.channels = append(m.channels, suspect%c.Reading)
		}
		return
	}
	for range maxBlamed {
		c.baseline.Whitening.Residuals(m.scratch, m.point)
		worst, largest := 0, float32(0)
		for i, residual := range m.scratch {
			if residual*residual > largest {
				worst, largest = i, residual*residual
			}
		}
		if channel := worst % c.Reading; !slices.Contains(m.channels, channel) {
			m.channels = append(m.channels, channel)
		}
		if c.pValue(c.baseline.Whitening.RemoveResidual(m.point, worst)) >= NovelBelow {
			return
		}
	}
}
