package calibrate

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/runtime/monitor"
)

const (
	// A channel is frozen after frozenFactor times its longest run in training,
	// and no sooner than leastFrozen rows.
	frozenFactor = 4
	leastFrozen  = 12
	// restFactor applies at a value that the channel keeps returning to: a
	// night of training data says little about a weekend.
	restFactor = 20
	// fewValues is the number of distinct values under which a channel is a
	// setting or a category, which may stay as it is for ever.
	fewValues = 8
)

// runs follows the runs of equal values in one channel.
type runs struct {
	value  float32
	length int64
	// longest is the longest run, which was at rest; other is the longest at any
	// other value.
	rest           float32
	longest, other int64
	distinct       []float32
}

func (r *runs) add(v float32) {
	if !drift.Finite(v) {
		return
	}
	if len(r.distinct) < fewValues && !slices.Contains(r.distinct, v) {
		r.distinct = append(r.distinct, v)
	}
	if v != r.value {
		r.value, r.length = v, 0
	}
	r.length++
	switch {
	case v == r.rest:
		r.longest = max(r.longest, r.length)
	case r.length > r.longest:
		r.rest, r.longest, r.other = v, r.length, r.longest
	default:
		r.other = max(r.other, r.length)
	}
}

// likeValues is how often a channel has its commonest value, which is the longest
// run that rows in an unknown order may have had.
func likeValues(d *Data, channel int) (most int64) {
	counts := map[float32]int64{}
	for _, e := range d.Environments {
		for at := channel; at < len(e.Readings); at += d.Reading {
			if v := e.Readings[at]; drift.Finite(v) {
				counts[v]++
				most = max(most, counts[v])
			}
		}
	}
	return most
}

func fitFrozenLimits(d *Data, unordered bool) []monitor.FrozenLimit {
	channels := make([]runs, d.Reading)
	// A channel that holds one value throughout an environment describes the site.
	fixed := make([]bool, d.Reading)
	for _, e := range d.Environments {
		for row := range slices.Chunk(e.Readings, d.Reading) {
			for i, v := range row {
				channels[i].add(v)
			}
		}
		for i := range channels {
			fixed[i] = fixed[i] || channels[i].length >= int64(max(len(e.Readings)/d.Reading, leastFrozen))
			channels[i].length = 0
		}
	}
	limit := func(rows int64) int32 { return int32(min(max(rows, leastFrozen), math.MaxInt32)) }
	limits := make([]monitor.FrozenLimit, d.Reading)
	for i, r := range channels {
		switch {
		case fixed[i] || len(r.distinct) < fewValues:
		case unordered:
			rows := limit(max(likeValues(d, i), frozenFactor*r.longest))
			limits[i] = monitor.FrozenLimit{Limit: rows, RestLimit: rows}
		case r.longest >= leastFrozen:
			limits[i] = monitor.FrozenLimit{Limit: limit(frozenFactor * r.other), Rest: r.rest, RestLimit: limit(restFactor * r.longest)}
		default:
			limits[i] = monitor.FrozenLimit{Limit: limit(frozenFactor * r.longest), RestLimit: limit(frozenFactor * r.longest)}
		}
	}
	return limits
}
