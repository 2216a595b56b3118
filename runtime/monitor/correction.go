package monitor

import "github.com/holdfast/holdfast/internal/watch"

// correction is a linear model of one target's error, in half-widths of the
// calibrated interval.
type correction struct {
	Blend watch.Vector `json:"blend"`
	Width float64      `json:"width"`
}

func newCorrection(terms int) correction {
	return correction{Blend: make(watch.Vector, terms), Width: 1}
}

func (c *correction) valid(terms int) bool { return len(c.Blend) == terms && c.Width > 0 }

// learn moves the bias part of the way to the label.
func (c *correction) learn(_ []float64, residual float64, _ int64) {
	c.Blend[0] += watch.Clamp(float32(residual)-c.Blend[0], 2) / 8
}
