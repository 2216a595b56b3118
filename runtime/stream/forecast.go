package stream

import (
	"math"

	"github.com/holdfast/holdfast/internal/feed"
)

// forecast is what a series remembers of a record until the row that it forecasts has come.
type forecast struct {
	recentRow
	// context is empty if the record had no prediction.
	context []float32
}

// settle gives a row's labels to the forecast that was made of it, now or when they come, and keeps the row's own.
func (s *Stream) settle(row *waiting, labels []float32) {
	series := row.series
	if series.monitor == nil || !s.Recalibrates() {
		return
	}
	f, due := series.forecasts.Next(s.schema.Horizon, row.date, row.gap, row.outOfLine)
	if due && len(f.context) > 0 {
		if s.recent.keep(row.number, f.recentRow, f.context); row.labelled {
			series.monitor.Learn(f.context, labels, int(series.judged-f.judged))
		}
	}
	if f.recentRow, f.context = (recentRow{row.number, row.number, series, series.judged}), f.context[:0]; s.record.Predicted() {
		f.context = append(f.context, series.monitor.Context()...)
	}
}

// Origin returns the row whose record predicts a recent row's targets. That is the
// row itself, unless the model has a horizon. It is -1 if no forecast is remembered.
func (s *Stream) Origin(row int64) int64 {
	if s.schema.Horizon == 0 {
		return row
	} else if kept, _ := s.recent.find(row); kept != nil {
		return kept.origin
	}
	return -1
}

// forecasts holds each group's records until their answers are known.
type forecasts map[string]*feed.Lag[Record]

// addForecast scores the record that forecast r's row, and beside it the guess that nothing changes.
func (s *Stream) addForecast(sums []targetSums, waiting forecasts, r *Record) (err error) {
	if waiting[r.Group] == nil {
		waiting[r.Group] = &feed.Lag[Record]{}
	}
	made, due := waiting[r.Group].Next(s.schema.Horizon, r.Date, r.Gap, r.OutOfLine)
	if due && made.Predicted() {
		for i, truth := range r.Truth {
			if change := truth - made.Truth[i]; !math.IsNaN(change) && !math.IsInf(change, 0) {
				one := errorSums{rows: 1, squared: change * change}
				if change == 0 {
					one.hits = 1
				}
				sums[i].noChange.add(one)
			}
		}
		copy(made.Truth, r.Truth)
		err = s.addErrors(sums, made)
	}
	r.CopyTo(made)
	return err
}
