// Package schema describes what a Holdfast model reads and answers. The
// description travels inside the ONNX file, as JSON under one metadata key.
package schema

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"
)

// Key is the ONNX metadata key that holds the manifest.
const Key = "holdfast"

// Format is the version of the manifest that this build writes.
const Format = 1

// WatchedOutput names an optional model output: the features that the monitor
// judges in place of the raw input.
const WatchedOutput = "watched"

// Schema says how readings become a model's input, and what its outputs mean.
type Schema struct {
	// Features are the named input columns, in input order. A grid has none.
	Features []Feature `json:"features,omitempty"`
	// Grid is the shape of one reading that is an array rather than columns.
	Grid []int `json:"grid,omitempty"`
	// Window is how many consecutive readings form one input, oldest first.
	// Zero means that each reading stands alone.
	Window int `json:"window,omitempty"`
	// Warmup is how many readings suffice to predict, when the model was
	// trained on windows whose start repeats the oldest reading. Zero means Window.
	Warmup int `json:"warmup,omitempty"`
	// PeriodDays is the spacing of dated readings that the model was built
	// for. Zero means any.
	PeriodDays int `json:"period_days,omitempty"`
	// Date and Group name the columns that ordered the training windows and told
	// their series apart. A feed that has those columns is read the same way.
	Date  string `json:"date,omitempty"`
	Group string `json:"group,omitempty"`
	// LongestStep is the most seconds between two readings of a window. After a
	// longer gap the window starts afresh. Zero means any.
	LongestStep float64 `json:"longest_step,omitempty"`
	// Counts marks readings as counts of events, which cannot be negative.
	Counts bool `json:"counts,omitempty"`
	// Missing lists the user's own marks for a missing value.
	Missing []string `json:"missing,omitempty"`
	// Targets name what is predicted. A regressor's first output has one value
	// for each. A classifier has one output of class probabilities for each,
	// and the first is the prediction.
	Targets []string `json:"targets,omitempty"`
	// Classes are a classifier's class names, in output order.
	Classes []string `json:"classes,omitempty"`
}

// Feature is one input column.
type Feature struct {
	Name string `json:"name"`
	// Categories are the values of a text column. Each takes one input, which
	// is 1 when the cell holds that value and 0 otherwise.
	Categories []string `json:"categories,omitempty"`
}

// Width is the number of inputs that the column fills.
func (f Feature) Width() int { return max(1, len(f.Categories)) }

// ReadingSize is the number of values in one reading.
func (s *Schema) ReadingSize() int {
	size := 0
	if len(s.Grid) > 0 {
		size = 1
		for _, n := range s.Grid {
			size *= n
		}
	}
	for _, f := range s.Features {
		size += f.Width()
	}
	return size
}

// InputShape is the shape of one input row, without the batch dimension.
func (s *Schema) InputShape() []int {
	shape := s.Grid
	if len(shape) == 0 {
		shape = []int{s.ReadingSize()}
	}
	if s.Window > 0 {
		return append([]int{s.Window}, shape...)
	}
	return shape
}

// Manifest is the metadata of an exported model.
type Manifest struct {
	Format int `json:"format"`
	// Task names the job. An update must be for the same task.
	Task string `json:"task"`
	// Version orders the models of one task; larger is newer.
	Version int64 `json:"version"`
	Schema
	// Monitor is the calibration, in the monitor package's own format.
	Monitor  json.RawMessage `json:"monitor,omitempty"`
	SelfTest *SelfTest       `json:"self_test,omitempty"`
}

// VersionAt is the version of a model exported at t: the time in UTC, as the
// number YYYYMMDDhhmmss. A retrained model is thus newer with no bookkeeping.
func VersionAt(t time.Time) int64 {
	version, _ := strconv.ParseInt(t.UTC().Format("20060102150405"), 10, 64) // only digits
	return version
}

// SelfTest holds input rows and the first output that the file gave for them
// when it was exported.
type SelfTest struct {
	Input  []float32 `json:"input"`
	Output []float32 `json:"output"`
	// Tolerance bounds the absolute difference of each value, since processors
	// round differently.
	Tolerance float32 `json:"tolerance"`
}

// Parse reads a manifest, and refuses one from a later release.
func Parse(text string) (*Manifest, error) {
	var m Manifest
	if err := json.Unmarshal([]byte(text), &m); err != nil {
		return nil, fmt.Errorf("the model's metadata is damaged: %w", err)
	}
	if m.Format < 1 || m.Format > Format {
		return nil, fmt.Errorf("the model has format %d and this release reads up to %d: upgrade Holdfast", m.Format, Format)
	}
	return &m, nil
}
