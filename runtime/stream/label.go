package stream

import (
	"errors"
	"fmt"
)

// ErrNoRecalibration reports labels for a model that cannot learn from them.
var ErrNoRecalibration = errors.New("reference labels correct only a model that was exported with labelled data")

// ErrNoSuchRow reports a label for a row that had no prediction, is not yet
// flushed, or is older than Options.LabelRows or the latest Restore.
var ErrNoSuchRow = errors.New("the labelled row has no recent prediction")

// recentRows remembers what the monitor needs to learn from a late label.
type recentRows struct {
	capacity, contextSize int
	// rows and contexts are rings indexed by row number, made on first use.
	rows     []recentRow
	contexts []float32
}

type recentRow struct {
	row    int64
	series *series
	judged int64
}

func (r *recentRows) keep(row int64, from *series) {
	if r.capacity <= 0 {
		return
	}
	if r.rows == nil {
		r.rows, r.contexts = make([]recentRow, r.capacity), make([]float32, r.capacity*r.contextSize)
	}
	slot := int(row % int64(r.capacity))
	r.rows[slot] = recentRow{row, from, from.judged}
	copy(r.contexts[slot*r.contextSize:], from.monitor.Context())
}

// Label gives the reference values of an earlier row, one for each target and
// NaN where there is none. A class is given by its index. They correct the rows flushed from now on.
func (s *Stream) Label(row int64, labels []float64) error {
	if err := s.checkLabels(labels); err != nil {
		return err
	}
	r := &s.recent
	if row < 0 || r.rows == nil {
		return ErrNoSuchRow
	}
	slot := int(row % int64(r.capacity))
	kept := r.rows[slot]
	if kept.series == nil || kept.row != row {
		return ErrNoSuchRow
	}
	context := r.contexts[slot*r.contextSize : (slot+1)*r.contextSize]
	kept.series.monitor.Learn(context, appendNarrowed(s.labels[:0], labels), int(kept.series.judged-kept.judged))
	return nil
}

// Recalibrates reports whether the model can learn from reference labels.
func (s *Stream) Recalibrates() bool { return s.hasIntervals() || s.correctsClasses() }

func (s *Stream) checkLabels(labels []float64) error {
	if !s.Recalibrates() {
		return ErrNoRecalibration
	}
	if len(labels) != len(s.labels) {
		return fmt.Errorf("there are %d labels and the model has %d targets", len(labels), len(s.labels))
	}
	return nil
}
