package engine

import "github.com/holdfast/holdfast/internal/graph"

// The numbers of lanes that a program can have, besides 1.
const (
	MinLanes = 16
	MaxLanes = 64
)

// Load is what one row asks of the processor.
type Load struct {
	Products float64 // multiplications in contractions
	Values   float64 // computed element by element
	Live     float64 // floats alive at once
	Weights  float64 // floats that all rows share
}

// Measure estimates the load of computing outputs.
func Measure(outputs ...*graph.Node) (load Load) {
	// Views and reshapes keep their source alive, and take no memory themselves.
	source := func(n *graph.Node) *graph.Node {
		for n.Op == graph.OpView || n.Op == graph.OpReshape || n.Op == graph.OpDetach {
			n = n.Args[0]
		}
		return n
	}
	order, lastUser := graph.Sort(outputs...), map[*graph.Node]*graph.Node{}
	for _, n := range order {
		for _, arg := range n.Args {
			if source(n) == n {
				lastUser[source(arg)] = n
			}
		}
	}
	live := 0.0
	for _, n := range order {
		switch {
		case n.Op == graph.OpInt8Dense:
			load.Weights += float64(len(n.Int8.Weights))
			load.Products += float64(len(n.Int8.Weights))
		case n.Op == graph.OpTrees:
			load.Weights += n.Forest.Work
		case len(n.Args) == 0 && n.Scope != graph.PerRow:
			load.Weights += float64(n.Size())
		case n.Scope < graph.PerRow:
		case n.Op == graph.OpContract:
			load.Products += count(loops(n.Space, 1))
		case n.Op == graph.OpMap:
			load.Values += float64(n.Size())
		}
		if n.Scope == graph.PerRow && source(n) == n {
			live += float64(n.Size())
		}
		for _, arg := range n.Args {
			if arg = source(arg); arg.Scope == graph.PerRow && lastUser[arg] == n {
				live -= float64(arg.Size())
				delete(lastUser, arg)
			}
		}
		load.Live = max(load.Live, live)
	}
	return load
}

// cacheFloats is what a second-level cache holds with room to spare.
const cacheFloats = 3 << 16

// Lanes is the most lanes that stay in cache, or that at least move no more
// memory than the weights do. It is 1 where even the fewest would take too much memory.
func (l Load) Lanes() int {
	const hugeFloats = 1 << 19
	if l.Live > hugeFloats {
		return 1
	}
	lanes := MaxLanes
	for lanes > MinLanes && l.Live*float64(lanes) > max(cacheFloats, l.Weights) {
		lanes /= 2
	}
	return lanes
}

// FasterAlone reports whether rows are best run one by one, because side by
// side they would spill from the cache, with too little arithmetic to hide that
// and too few weights to share.
func (l Load) FasterAlone() bool {
	const productsForEachValue = 32
	return l.Live*MinLanes > cacheFloats && l.Weights < l.Live && l.Products < productsForEachValue*l.Values
}
