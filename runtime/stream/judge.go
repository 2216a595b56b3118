package stream

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/drift"
)

var nan = float32(math.NaN())

// begin clears the record for the next row.
func (s *Stream) begin(row *waiting, reading []float32) {
	r := &s.record
	r.Row, r.Date, r.Group, r.Values = s.rows, row.date, row.series.group, reading
	r.Status, r.Reason, r.Gap, r.OutOfLine, r.PValue = row.status, row.reason, row.gap, row.outOfLine, nan
	r.Prediction, r.Lower, r.Upper, r.Truth = nil, nil, nil, nil
	r.Classes, r.Channels, r.Uncorrected = r.Classes[:0], r.Channels[:0], r.Uncorrected[:0]
}

// refuse names the columns of a reading that the feed could not use.
func (s *Stream) refuse(row *waiting) {
	r := &s.record
	if row.column != "" {
		r.Channels = append(r.Channels, row.column)
		return
	}
	for i, value := range r.Values {
		if !drift.Finite(value) {
			r.Channels = s.blame(r.Channels, i)
		}
	}
}

// screen shows the monitor a row that has no prediction, so that it keeps time.
func (s *series) screen(reading []float32) {
	if s.monitor != nil {
		s.judged++
		s.monitor.Screen(reading)
	}
}

// result returns one output for one of the batch's ready rows.
func (s *Stream) result(output, row int) []float32 {
	size := s.outputs[output].Size
	return s.results[output][row*size : (row+1)*size]
}

// answer fills in the record of the batch's ready row.
func (s *Stream) answer(series *series, row int) {
	r := &s.record
	finite := series.monitor == nil || s.judge(series, row)
	for output := range s.answers {
		finite = finite && drift.AllFinite(s.result(output, row))
	}
	switch {
	case !finite:
	case s.classifies():
		for output := range s.answers {
			r.Classes = append(r.Classes, s.choose(s.result(output, row)))
		}
	case s.hasIntervals():
		raw := s.result(0, row)
		r.Uncorrected = append(r.Uncorrected, raw...)
		series.monitor.Predict(raw, s.lower, s.upper, raw)
		if finite = drift.AllFinite(s.lower) && drift.AllFinite(s.upper); finite {
			r.Prediction, r.Lower, r.Upper = raw, s.lower, s.upper
			s.recent.keep(r.Row, series)
		}
	default:
		r.Prediction = s.result(0, row)
	}
	if !finite {
		r.Status, r.Reason, r.PValue = Fault, NonFiniteOutput, nan
	}
}

// judge asks the monitor, and reports whether the row may have a prediction.
func (s *Stream) judge(series *series, row int) bool {
	r := &s.record
	var watched []float32
	if s.watched >= 0 {
		watched = s.result(s.watched, row)
	}
	series.judged++
	verdict := series.monitor.Judge(r.Values, watched)
	r.Status, r.Reason, r.PValue = verdict.Status, verdict.Reason, verdict.PValue
	for _, value := range verdict.Channels {
		r.Channels = s.blame(r.Channels, value)
	}
	if r.Status != OK && len(r.Channels) == 0 && len(s.names) == 1 {
		r.Channels = s.blame(r.Channels, 0)
	}
	if r.Status != Fault {
		s.findUnknownCategories()
	}
	return verdict.Usable()
}

// findUnknownCategories marks as novel a reading with a category that training never saw.
func (s *Stream) findUnknownCategories() {
	r := &s.record
	for _, category := range s.categories {
		if !slices.Contains(r.Values[category.start:category.end], 1) {
			r.PValue, r.Channels = 0, s.blame(r.Channels, category.start)
			if r.Status == OK {
				r.Status = Novel
			}
		}
	}
}

func (s *Stream) choose(probabilities []float32) Class {
	best := 0
	for i, p := range probabilities {
		if p > probabilities[best] {
			best = i
		}
	}
	return Class{Index: best, Name: s.schema.Classes[best], Probabilities: probabilities}
}
