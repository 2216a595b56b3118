package train

import (
	"slices"

	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/train/dataset"
)

// Run is a trained model, with all that exporting and reporting need.
type Run struct {
	// Model is a float ONNX file without a manifest. It takes raw readings.
	Model  []byte
	Schema dataset.Schema
	// Task and Version are those of the Options, and may be zero.
	Task    string
	Version int64
	// Data is the training data in its order. Of a large set it has only long,
	// evenly spread stretches.
	Data *dataset.Set
	// HeldOut marks, for each environment of Data, the rows that were not fitted.
	HeldOut [][]bool
	Summary Summary
}

// Load returns the run's model, ready to run.
func (r *Run) Load() (*runtime.Model, error) { return runtime.Load(r.Model) }

// Measure names the [Errors] of a target.
func (r *Run) Measure(target string) string {
	if len(r.Schema.Classes) > 0 {
		return "Error rate of " + target
	}
	return "RMSE of " + target
}

// Bounds on the data that a run keeps.
const (
	keptRows      = 60_000
	keptValues    = 8 << 20
	keptStretches = 10
)

// evidence copies the rows that a run keeps.
func (s *search) evidence() (*dataset.Set, [][]bool) {
	kept := &dataset.Set{Schema: s.set.Schema, Notes: s.set.Notes}
	var heldOut [][]bool
	limit := min(keptRows, keptValues/s.set.ReadingSize())
	if s.set.Rows() > limit {
		limit = max(limit/len(s.environments), 5*keptStretches)
	}
	for e, g := range s.environments {
		whole := &s.set.Environments[e]
		mask := make([]bool, whole.Rows)
		for _, r := range g.validation {
			mask[r.index] = true
		}
		part, partMask := dataset.Environment{Name: whole.Name, Width: s.set.InputSize()}, []bool(nil)
		for _, i := range stretchesToKeep(mask, limit) {
			appendExample(&part, whole, i, s.set.ReadingSize())
			partMask = append(partMask, mask[i])
		}
		kept.Environments, heldOut = append(kept.Environments, part), append(heldOut, partMask)
	}
	return kept, heldOut
}

// stretchesToKeep lists at most limit rows. Each stretch is placed so that its
// last fifth is held out, where it can be.
func stretchesToKeep(heldOut []bool, limit int) []int {
	var rows []int
	for i := range int64(keptStretches) {
		from, to := int(i*int64(len(heldOut))/keptStretches), int((i+1)*int64(len(heldOut))/keptStretches)
		if length := limit / keptStretches; len(heldOut) > limit {
			earliest := 0
			if i > 0 {
				earliest = rows[len(rows)-1] + 1
			}
			from = max(earliest, min(from+slices.Index(heldOut[from:to], true)-length*4/5, to-length))
			to = from + length
		}
		for row := from; row < to; row++ {
			rows = append(rows, row)
		}
	}
	return rows
}

// appendExample copies example i to part. Windows go on sharing their readings.
func appendExample(part, whole *dataset.Environment, i, readingSize int) {
	input := whole.Input(i)
	fresh := input
	if whole.Starts != nil {
		if shared := len(input) - readingSize; part.Rows > 0 && slices.Equal(part.X[len(part.X)-shared:], input[:shared]) {
			fresh = input[shared:]
		}
		part.Starts = append(part.Starts, len(part.X)+len(fresh)-len(input))
	}
	part.X, part.Y = append(part.X, fresh...), append(part.Y, whole.Target(i)...)
	part.Rows++
}
