package stream

import (
	"time"

	"github.com/holdfast/holdfast/runtime/monitor"
)

// Reading is one row of input. The stream copies what it needs.
type Reading struct {
	// Values has the schema's ReadingSize, with NaN for a missing value. For a
	// window model it may instead hold a whole window, which then stands alone.
	Values []float64
	// Reason says why values are NaN. Empty means "missing".
	Reason string
	// Date may be zero. Otherwise dates must ascend within a group.
	Date time.Time
	// Restart forgets the series' window, totals and date before this reading.
	Restart bool
	// Group names the series. Each has its own window, monitor and recalibration.
	Group string
	// Labels is empty, or holds a reference value for each target and NaN where
	// there is none. They correct later predictions, never this one.
	Labels []float64
}

// Status says how far a record can be trusted.
type Status = monitor.Status

// The statuses. A model without calibration gives none, but for Warming and Fault.
const (
	Warming = monitor.Warming
	OK      = monitor.OK
	Novel   = monitor.Novel
	Shift   = monitor.Shift
	Fault   = monitor.Fault
)

// Statuses lists every status, in rising rank.
var Statuses = monitor.Statuses

// NonFiniteOutput is the reason of a fault that lies in the model's answer.
const NonFiniteOutput = "non-finite output"

// Record is the answer to one reading. Its slices belong to the stream, and are
// valid only until the Emit function returns.
type Record struct {
	// Row counts the stream's readings from 0.
	Row   int64
	Date  time.Time
	Group string
	// Prediction is a regressor's answer, and Lower and Upper its 90% interval.
	// Each is empty when there is none.
	Prediction, Lower, Upper []float32
	// Uncorrected is Prediction before reference labels corrected it. It is
	// empty for a model that does not recalibrate.
	Uncorrected []float32
	// Classes is a classifier's answer for each target, or empty.
	Classes []Class
	// PValue is the share of training rows at least this unusual, or NaN.
	PValue float32
	Status Status
	// Channels are the columns at fault or to blame, and Reason explains a fault.
	Channels []string
	Reason   string
	// Values is the reading as the model saw it, after differencing. A group's
	// first running total has no difference, and is NaN.
	Values []float32
	// Truth holds the known answers, when Replay is asked for them.
	Truth []float64
}

// Predicted reports whether the record holds an answer.
func (r *Record) Predicted() bool { return len(r.Prediction) > 0 || len(r.Classes) > 0 }

// Class is a classifier's answer for one target.
type Class struct {
	// Index and Name give the most probable of the schema's classes.
	Index int
	Name  string
	// Probabilities has one value for each class.
	Probabilities []float32
}

// Probability is that of the chosen class.
func (c Class) Probability() float32 { return c.Probabilities[c.Index] }

// Emit receives each record, in the order of the readings.
type Emit func(*Record) error
