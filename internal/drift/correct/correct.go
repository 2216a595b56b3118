// Package correct learns a model's error from occasional labels.
//
// The error is modelled as a sum of terms: a passing disturbance, a bias, a gain
// on the prediction, a slope for each channel, and a bump around each of a few
// labelled readings. Several Kalman filters fit those terms, each under its own
// belief about how they change. Their recent errors decide how they are blended,
// with one another and with making no correction, so there is nothing to tune.
//
// Errors are measured in half-widths of the model's calibrated interval.
package correct

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/drift"
)

// The index of each term. The bumps follow the slopes.
const (
	passing = iota
	bias
	gain
	firstSlope
)

const (
	// landmarks is the number of bumps.
	landmarks = 32
	// A bump falls to zero at the mean squared difference bumpReach. A labelled
	// reading gets its own if none is within bumpSpacing.
	bumpReach   = 2
	bumpSpacing = 0.3
	// The passing disturbance falls by a factor of e in passingGaps usual gaps
	// between labels, or over the mean squared difference passingReach.
	passingGaps  = 4
	passingReach = 4

	// A label off by more than doubtful half-widths counts for less. Past
	// surprising it is cut down, and past incredible it is ignored, unless the
	// label before was surprising on the same side.
	doubtful   = 1.5
	surprising = 3
	incredible = 8

	// uncovered is the share of labels that the interval may miss, and
	// widening how fast its width follows the misses.
	uncovered = 0.1
	widening  = 0.15

	// memory is about how many labels decide the blend.
	memory = 100
	// typical is the mean squared error of a model that does as it did when
	// calibrated, and vouching what doing so adds to the prior that it is right.
	// Without that, the first few dozen labels would make a sound model worse.
	typical  = 0.4
	vouching = 2
	// maxElapsed bounds the time between labels, in usual gaps.
	maxElapsed = 50
)

// Correction follows the error of one target. Its exported fields are its whole
// state.
type Correction struct {
	// Width scales the calibrated interval.
	Width float64 `json:"width"`
	// Blend holds the coefficients in use.
	Blend   drift.Vector `json:"blend"`
	Filters []filter     `json:"filters"`
	// Landmarks are the bumps' centres, and Visits the row of each one's latest
	// nearby label.
	Landmarks drift.Vector `json:"landmarks"`
	Visits    []int64      `json:"visits"`
	// Latest holds the channels of the latest labelled reading.
	Latest drift.Vector `json:"latest"`
	// Labels counts those learnt from, up to memory.
	Labels int `json:"labels"`
	// Row is that of the latest label, and Gap the usual rows between labels.
	// Gap is the unit of time, so any labelling rate suits the same filters.
	Row int64   `json:"row"`
	Gap float64 `json:"gap"`
	// Surprises counts consecutive surprising labels, negative if they were low.
	Surprises int `json:"surprises"`
	// Unbounded says that a label has passed the bounds of the training labels.
	Unbounded bool `json:"unbounded,omitempty"`

	terms [firstSlope + drift.MaxJoint + landmarks]float32
}

// New starts a correction that depends on that many channels, at most
// drift.MaxJoint, at the row of its first label.
func New(channels int, row int64) *Correction {
	c := &Correction{
		Width: 1, Row: row, Gap: 1,
		Blend:     make(drift.Vector, termCount(channels)),
		Landmarks: make(drift.Vector, 0, landmarks*channels),
		Latest:    make(drift.Vector, channels),
		Visits:    make([]int64, 0, landmarks),
	}
	for _, b := range beliefs {
		c.Filters = append(c.Filters, newFilter(b, channels))
	}
	return c
}

func termCount(channels int) int {
	if channels == 0 {
		return firstSlope
	}
	return firstSlope + channels + landmarks
}

// Valid reports whether a restored correction is whole and suits that many channels.
func (c *Correction) Valid(channels int) bool {
	n := termCount(channels)
	if len(c.Filters) != len(beliefs) {
		return false
	}
	for i, b := range beliefs {
		if !c.Filters[i].valid(b.terms(channels)) {
			return false
		}
	}
	return c.Width > 0 && c.Gap >= 1 && c.Labels >= 0 && len(c.Blend) == n && len(c.Latest) == channels &&
		firstSlope+channels+len(c.Visits) <= n && len(c.Landmarks) == len(c.Visits)*channels
}

// Predict gives the error expected at a row, from its standardised channels and
// prediction.
func (c *Correction) Predict(channels []float32, prediction float32, row int64) float32 {
	return drift.Dot(c.describe(channels, prediction, row), c.Blend)
}

// describe gives the value of each term at a row.
func (c *Correction) describe(channels []float32, prediction float32, row int64) []float32 {
	terms := c.terms[:len(c.Blend)]
	terms[passing] = float32(c.lingering(channels, row))
	terms[bias], terms[gain] = 1, prediction
	bumps := terms[firstSlope+copy(terms[firstSlope:], channels):]
	scale := 1 / (bumpReach * float32(len(channels)))
	for i := range c.Visits {
		height := max(0, 1-scale*drift.Apart(channels, c.Landmarks[i*len(channels):]))
		bumps[i] = height * height
	}
	return terms
}

// lingering is the share of the passing disturbance that a reading inherits from
// the latest labelled one. It fades with time, and with distance between them.
func (c *Correction) lingering(channels []float32, row int64) float64 {
	return math.Exp(-math.Abs(float64(row-c.Row))/(passingGaps*c.Gap) - float64(drift.Apart(channels, c.Latest))/float64(passingReach*max(len(channels), 1)))
}

// Learn takes the model's error at a row, whose interval was rowWidth times the usual one.
func (c *Correction) Learn(channels []float32, prediction float32, row int64, miss, rowWidth float32) {
	expected := float64(c.Predict(channels, prediction, row))
	surprise := float64(miss) - expected
	width := c.Width * float64(rowWidth)

	size, run := math.Abs(surprise)/width, 0
	if size > surprising {
		run = c.countSurprise(surprise)
	} else {
		c.Surprises = 0
	}
	if size > incredible && run == 1 {
		return
	}
	// The step allowed grows with each label that agrees, so that a real jump is
	// soon followed and a few wrong labels do bounded harm.
	size = min(size, math.Pow(surprising, float64(max(run-1, 1))))
	surprise = math.Copysign(size*width, surprise)
	trust, jump := min(1, doubtful/size), 0.0
	if run > 1 {
		trust, jump = 1, size
	}

	elapsed, kept := 0.0, 1.0
	if row >= c.Row {
		kept = c.lingering(channels, row)
		elapsed = c.advance(row)
		copy(c.Latest, channels)
	}
	renewed := c.mark(channels, prediction, row)
	terms := c.describe(channels, prediction, row)
	for i, b := range beliefs {
		f := &c.Filters[i]
		f.drift(b, len(channels), elapsed, kept, jump)
		if renewed >= 0 && b.bump > 0 {
			f.forget(firstSlope+len(channels)+renewed, b.bump)
		}
		f.update(terms[:len(f.Coefficients)], expected+surprise, trust)
	}
	c.Labels = min(c.Labels+1, memory)
	c.blend()
}

// AdaptWidth takes the error of a corrected prediction, as it was given out. It
// steers the share outside the interval to a tenth, whatever their distribution.
func (c *Correction) AdaptWidth(miss float32) {
	step := -uncovered
	if math.Abs(float64(miss)) > c.Width {
		step++
	}
	c.Width = min(max(c.Width*math.Exp(widening*step), 1e-2), 1e6)
}

// countSurprise returns how many surprising labels in a row were on this side.
func (c *Correction) countSurprise(surprise float64) int {
	if surprise > 0 {
		c.Surprises = max(c.Surprises, 0) + 1
		return c.Surprises
	}
	c.Surprises = min(c.Surprises, 0) - 1
	return -c.Surprises
}

// advance moves the clock to a label's row, and returns the usual gaps that passed.
func (c *Correction) advance(row int64) float64 {
	if row <= c.Row {
		return 0
	}
	gap := float64(row - c.Row)
	c.Row = row
	c.Gap += (gap - c.Gap) / float64(min(max(c.Labels, 1), memory/4))
	return min(gap/c.Gap, maxElapsed)
}

// mark notes a label near a landmark. If there is none, the reading becomes
// one, in place of the longest unvisited, and mark returns its index; else -1.
func (c *Correction) mark(channels []float32, prediction float32, row int64) int {
	if len(channels) == 0 {
		return -1
	}
	const near = (1 - bumpSpacing/bumpReach) * (1 - bumpSpacing/bumpReach)
	bumps := c.describe(channels, prediction, row)[firstSlope+len(channels):]
	if highest := slices.Max(bumps); highest > near {
		c.Visits[slices.Index(bumps, highest)] = row
		return -1
	}
	if len(c.Visits) < landmarks {
		c.Visits, c.Landmarks = append(c.Visits, row), append(c.Landmarks, channels...)
		return len(c.Visits) - 1
	}
	oldest := slices.Index(c.Visits, slices.Min(c.Visits))
	c.Visits[oldest] = row
	copy(c.Landmarks[oldest*len(channels):], channels)
	return oldest
}

// blend weighs each filter by its prior and the likelihood of its recent errors.
// It takes the root of that likelihood, since errors are not independent.
func (c *Correction) blend() {
	least := math.Inf(1)
	for _, f := range c.Filters {
		least = min(least, f.Loss)
	}
	var weights [len(beliefs)]float64
	total := 0.0
	for i, f := range c.Filters {
		prior := beliefs[i].prior
		if i == 0 {
			prior += vouching * asCalibrated(f.Loss, c.Labels)
		}
		// One typical error is added to each loss, so that a lucky first label
		// decides nothing.
		weights[i] = prior * math.Pow((least+typical)/(f.Loss+typical), float64(c.Labels)/4)
		total += weights[i]
	}
	clear(c.Blend)
	for i, f := range c.Filters {
		weight := weights[i] / total
		for j, coefficient := range f.Coefficients {
			c.Blend[j] += float32(weight * coefficient)
		}
	}
}

// asCalibrated is the likelihood that a loss came from errors no larger than the
// calibrated ones, as a share of its likelihood at best.
func asCalibrated(loss float64, labels int) float64 {
	ratio := max(loss/(typical*float64(labels)), 1)
	return math.Exp(-float64(labels) / 2 * (ratio - 1 - math.Log(ratio)))
}
