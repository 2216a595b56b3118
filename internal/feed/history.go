package feed

import (
	"math"

	"github.com/holdfast/holdfast/internal/drift"
)

// HalfLives are those of the history that training offers a model, in rows.
var HalfLives = []float32{1, 4, 16, 64}

const (
	// stepHalfLife is that of the mean size of a channel's steps.
	stepHalfLife = 8
	// A channel has a history from its settling-th value, and loses it when more
	// than longestAbsence in a row are missing.
	settling, longestAbsence = 3, 16
)

// History sums up each channel's past in constant memory. For each half-life it
// gives the moving average of the one before, or the reading itself, less its own.
// Then it gives the moving average of the size of the steps. Each of these has a
// value for every channel, which is NaN where the channel is missing or new.
type History struct {
	rates    []float32
	stepRate float32
}

// The state of a channel. Its averages follow.
const (
	seen = iota
	absent
	latest
	meanStep
	firstAverage
)

// NewHistory returns the history of the given half-lives.
func NewHistory(halfLives []float32) *History {
	rate := func(halfLife float32) float32 { return float32(1 - math.Exp2(-1/float64(halfLife))) }
	h := &History{stepRate: rate(stepHalfLife)}
	for _, halfLife := range halfLives {
		h.rates = append(h.rates, rate(halfLife))
	}
	return h
}

// StateSize is the number of values that a series of such readings keeps. They start at zero.
func (h *History) StateSize(reading int) int { return reading * (firstAverage + len(h.rates)) }

// Add takes the next reading into state, and writes its history to dst.
func (h *History) Add(dst, state, reading []float32) {
	size, width := len(reading), firstAverage+len(h.rates)
	for channel, x := range reading {
		s := state[channel*width:][:width]
		if !drift.Finite(x) {
			if s[absent]++; s[absent] > longestAbsence {
				clear(s)
			}
		} else {
			// Until an average has enough rows behind it, it is their plain mean.
			s[seen], s[absent] = min(s[seen]+1, 1<<20), 0
			plain, shorter := 1/s[seen], x
			if s[seen] > 1 {
				s[meanStep] += max(h.stepRate, 1/(s[seen]-1)) * (max(x-s[latest], s[latest]-x) - s[meanStep])
			}
			for i, rate := range h.rates {
				average := &s[firstAverage+i]
				*average += max(rate, plain) * (x - *average)
				dst[i*size+channel], shorter = shorter-*average, *average
			}
			s[latest], dst[len(h.rates)*size+channel] = x, s[meanStep]
			if !drift.AllFinite(s) {
				clear(s)
			}
		}
		for i := 0; i <= len(h.rates) && (s[seen] < settling || s[absent] > 0); i++ {
			dst[i*size+channel] = nan
		}
	}
}
