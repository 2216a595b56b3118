package correct

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/drift"
)

// Classes follows the miscalibration of one target's probabilities. Each of a few
// experts has a bias for every class and a power, which it learns at its own pace.
// Their recent Brier scores decide how they are blended. The first never learns.
// The exported fields are the whole state.
type Classes struct {
	// Experts holds each one's biases, then the logarithm of its power.
	Experts drift.Vector `json:"experts"`
	Losses  drift.Vector `json:"losses"`

	scratch []float32
}

// experts gives each one's step, the share of what it has learnt that outlasts a label, and its weight before any.
var experts = [...]struct{ step, kept, prior float32 }{{0, 1, 1}, {0.05, 1, 0.5}, {0.25, 0.98, 0.25}, {1, 0.85, 0.1}}

const (
	leastProbability = 1e-4
	// keenness is how fast weight moves to the experts that score better.
	keenness = 1.5
)

// NewClasses starts with no correction.
func NewClasses(classes int) *Classes {
	return &Classes{Experts: make(drift.Vector, len(experts)*(classes+1)), Losses: make(drift.Vector, len(experts))}
}

// Valid reports whether a restored correction is whole and suits that many classes.
func (c *Classes) Valid(classes int) bool {
	return len(c.Experts) == len(experts)*(classes+1) && len(c.Losses) == len(experts) && drift.AllFinite(c.Experts) && drift.AllFinite(c.Losses)
}

// opinions returns the logarithms of the raw probabilities, and each expert's probabilities in turn.
func (c *Classes) opinions(raw []float32) (logs, all []float32) {
	n := len(raw)
	c.scratch = slices.Grow(c.scratch[:0], n*(1+len(experts)))[:n*(1+len(experts))]
	logs, all = c.scratch[:n], c.scratch[n:]
	for k, p := range raw {
		logs[k], all[k] = float32(math.Log(float64(max(p, leastProbability)))), p
	}
	for e := 1; e < len(experts); e++ {
		learnt, opinion, total := c.Experts[e*(n+1):][:n+1], all[e*n:][:n], float32(0)
		power := exp(learnt[n])
		for k := range opinion {
			opinion[k] = exp(power*logs[k] + learnt[k])
			total += opinion[k]
		}
		for k := range opinion {
			opinion[k] /= total
		}
	}
	return logs, all
}

func exp(x float32) float32 { return float32(math.Exp(float64(x))) }

// Predict corrects probabilities in place.
func (c *Classes) Predict(probabilities []float32) {
	_, all := c.opinions(probabilities)
	clear(probabilities)
	least, total := slices.Min(c.Losses), float32(0)
	for e, expert := range experts {
		weight := expert.prior * exp(keenness*(least-c.Losses[e]))
		for k := range probabilities {
			probabilities[k] += weight * all[e*len(probabilities)+k]
		}
		total += weight
	}
	for k := range probabilities {
		probabilities[k] /= total
	}
}

// Learn takes the true class of a row that had these raw probabilities.
func (c *Classes) Learn(raw []float32, class int) {
	const mostBias, mostLogPower, powerPace = 8, 1.2, 0.2
	n := len(raw)
	logs, all := c.opinions(raw)
	for e, expert := range experts {
		learnt, brier, slope := c.Experts[e*(n+1):][:n+1], float32(0), float32(0)
		for k, miss := range all[e*n:][:n] {
			if k == class {
				miss--
			}
			brier, slope = brier+miss*miss, slope+miss*logs[k]
			learnt[k] = drift.Clamp(expert.kept*learnt[k]-expert.step*miss, mostBias)
		}
		learnt[n] = drift.Clamp(expert.kept*learnt[n]-expert.step*powerPace*drift.Clamp(slope, 2), mostLogPower)
		c.Losses[e] += brier - c.Losses[e]/memory
	}
}
