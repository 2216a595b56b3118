package forest

import (
	"cmp"
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/kernel"
)

// The limits that a node's word sets. The caller of a Builder keeps to them.
const (
	MaxFeatures = 16_000
	MaxSplits   = 65_000 // in one tree
)

// Builder packs trees one after another, each from its leaves up.
type Builder struct {
	forest Forest
	trees  []tree
	nodes  []uint64 // of the tree under way
}

type tree struct {
	root          Node
	nodes         []uint64
	target, depth int
}

// Node is a leaf or a split of the tree under way. It may have several parents.
type Node uint64

// Test is the question that a split asks.
type Test struct {
	Feature   int
	Threshold float64 // not NaN
	// OrEqual makes it x <= Threshold, rather than x < Threshold.
	OrEqual bool
	// Missing is the answer for NaN.
	Missing bool
}

// NewBuilder starts a forest.
func NewBuilder(features, outputs int) *Builder {
	return &Builder{forest: Forest{Features: features, Outputs: outputs, leaves: make([]float32, outputs)}}
}

// Leaf is a leaf of a tree that adds to one output.
func (b *Builder) Leaf(value float32) Node { return Node(math.Float32bits(value)) }

// VectorLeaf is a leaf of a tree that adds to every output.
func (b *Builder) VectorLeaf(values []float32) Node {
	b.forest.leaves = append(b.forest.leaves, values...)
	return Node(len(b.forest.leaves) - len(values))
}

// Split leads to yes or no.
func (b *Builder) Split(t Test, yes, no Node) Node {
	slot, low, _ := b.forest.Keys()
	if t.Missing {
		slot = low
	}
	left := len(b.nodes)
	b.nodes = append(b.nodes, yes.at(left), no.at(left+1))
	return Node(slot+t.Feature)<<slotShift | Node(left)<<childShift | Node(^t.greatestKey())
}

// Splits counts the splits of the tree under way.
func (b *Builder) Splits() int { return len(b.nodes) / 2 }

// at returns the word of a node that lies at the given index.
func (n Node) at(index int) uint64 {
	if n>>slotShift == 0 {
		n |= Node(index) << childShift
	}
	return uint64(n)
}

// greatestKey is the last key that passes the test.
func (t Test) greatestKey() uint32 {
	nearest := float32(t.Threshold)
	passes := float64(nearest) < t.Threshold || t.OrEqual && float64(nearest) == t.Threshold
	if passes {
		key, _ := kernel.Key(nearest)
		if nearest == 0 {
			key, _ = kernel.Key(0) // the greater of the two zeros
		}
		return key
	}
	if nearest == 0 {
		nearest = float32(math.Copysign(0, -1))
	}
	key, _ := kernel.Key(nearest)
	return key - 1
}

// Tree ends a tree whose leaves add to the given output.
func (b *Builder) Tree(root Node, output, depth int) {
	b.trees = append(b.trees, tree{root, slices.Clone(b.nodes), output, depth})
	b.nodes = b.nodes[:0]
}

// VectorTree ends a tree of vector leaves.
func (b *Builder) VectorTree(root Node, depth int) { b.Tree(root, everyOutput, depth) }

// Forest groups the trees. A group takes as long as its deepest, so those of
// like depth go together.
func (b *Builder) Forest() *Forest {
	slices.SortStableFunc(b.trees, func(s, t tree) int { return cmp.Or(s.target-t.target, s.depth-t.depth) })
	f := b.forest
	for trees := b.trees; len(trees) > 0; {
		count, size := 0, abreast
		for _, t := range trees[:min(abreast, len(trees))] {
			if t.target != trees[0].target || size+len(t.nodes) > childMask {
				break
			}
			count, size = count+1, size+len(t.nodes)
		}
		f.groups = append(f.groups, group{join(trees[:count], size), trees[0].target})
		if f.Work += float64(size); trees[0].target == everyOutput {
			f.Work += float64(abreast * f.Outputs)
		}
		trees = trees[count:]
	}
	return &f
}

// join lays trees end to end behind their roots. Spare roots are leaves that add zero.
func join(trees []tree, size int) []uint64 {
	nodes := make([]uint64, abreast, size)
	for i := range nodes {
		nodes[i] = Node(0).at(i)
	}
	for i, t := range trees {
		moved := uint64(len(nodes)) << childShift
		if nodes[i] = t.root.at(i); len(t.nodes) > 0 {
			nodes[i] += moved
		}
		for _, n := range t.nodes {
			nodes = append(nodes, n+moved)
		}
	}
	return nodes
}
