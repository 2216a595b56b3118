package feed

import "time"

// Lag pairs each row of a series with the one a horizon before it, whose forecast
// it answers. No pair spans a gap or a row that is out of line.
type Lag[T any] struct {
	ring []T
	// rows counts those since the series was last broken.
	rows int
	date time.Time
}

// Next takes a series' next row, and returns the place for what is to be remembered
// of it. If due is true, that place still holds what was remembered a horizon before.
func (l *Lag[T]) Next(horizon int, date time.Time, gap float64, outOfLine bool) (place *T, due bool) {
	if gap > 0 || outOfLine || date.Before(l.date) {
		l.rows = 0
	}
	at := l.rows % horizon
	if at == len(l.ring) {
		l.ring = append(l.ring, *new(T))
	}
	if due = l.rows >= horizon; !outOfLine {
		// The count only needs its remainder, and must not overflow.
		l.rows, l.date = min(l.rows+1, horizon+(at+1)%horizon), date
	}
	return &l.ring[at], due
}
