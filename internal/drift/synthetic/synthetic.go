// Package synthetic generates seeded sensor streams for the monitor's tests.
package synthetic

import (
	"math"
	"math/rand/v2"
)

// Process is a stationary stream whose channels have unit variance before the
// tails and the cycle are added.
type Process struct {
	Channels int
	// Memory is the lag-1 correlation of each channel.
	Memory float64
	// Coupling is the correlation between neighbouring channels.
	Coupling float64
	// HeavyTails draws the noise from Student's t with three degrees of freedom.
	HeavyTails bool
	// Cycle is the amplitude of a cycle of 24 rows.
	Cycle float64
	// Offset is added to the first channel.
	Offset float64
}

// Rows returns consecutive readings, flat.
func (p Process) Rows(seed uint64, rows int) []float32 {
	random := rand.New(rand.NewPCG(seed, 1))
	state := make([]float64, p.Channels)
	for i := range state {
		state[i] = random.NormFloat64()
	}
	readings := make([]float32, 0, rows*p.Channels)
	for row := range rows {
		var value float64
		for i := range state {
			noise := random.NormFloat64()
			if p.HeavyTails {
				noise /= math.Hypot(random.NormFloat64(), math.Hypot(random.NormFloat64(), random.NormFloat64()))
			}
			state[i] = mix(p.Memory, state[i], noise)
			extra := p.Cycle * math.Sin(2*math.Pi*float64(row)/24+float64(i))
			if i == 0 {
				value, extra = state[i], extra+p.Offset
			} else {
				value = mix(p.Coupling, value, state[i])
			}
			readings = append(readings, float32(value+extra))
		}
	}
	return readings
}

// mix has the given correlation with old, and unit variance.
func mix(correlation, old, fresh float64) float64 {
	return correlation*old + math.Sqrt(1-correlation*correlation)*fresh
}
