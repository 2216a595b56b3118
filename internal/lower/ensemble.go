package lower

import (
	"math"

	"github.com/holdfast/holdfast/internal/forest"
)

// splitTable is the lists of TreeEnsemble, which keeps its branches apart from
// its leaves and finds both by position.
type splitTable struct {
	*grower
	features, missing, targets []int64
	// children and isLeaf are for the true side, then the false one.
	children, isLeaf        [2][]int64
	mode, threshold, weight func(i int) float64
	members                 map[int][]float64
}

func treeEnsemble(c *call) *value {
	const average, sum = 0, 1
	c.ignore("nodes_hitrates")
	aggregate := c.integer("aggregate_function", sum)
	if aggregate != average {
		c.only("aggregate_function", sum)
	}
	t := splitTable{features: c.list("nodes_featureids"), targets: c.list("leaf_targetids")}
	count := len(t.features)
	t.grower, t.missing = c.newGrower(count, c.integer("n_targets", 1)), c.missingTracks(count)
	for i, side := range []string{"true", "false"} {
		t.children[i], t.isLeaf[i] = c.column("nodes_"+side+"nodeids", count), c.column("nodes_"+side+"leafs", count)
	}
	t.mode, t.threshold = c.tensorList("nodes_modes", count).Number, c.tensorList("nodes_splits", count).Number
	t.weight = c.tensorList("leaf_weights", len(t.targets)).Number
	t.readMembers()
	// Any leaf may add to any target, if there are several.
	target := max(1-t.outputs, mixedTargets)
	for _, root := range c.list("tree_roots") {
		t.grow(target, func() forest.Node { return t.node(root, target) })
	}
	transform := c.integer("post_transform", 0)
	if transform < 0 || transform >= len(postTransforms) {
		c.only("post_transform", 0)
	}
	return t.x.with(transformed(t.sums(aggregate == average), postTransforms[transform]))
}

// readMembers hands the sets, each of which ends with NaN, to the branches that test membership.
func (t *splitTable) readMembers() {
	if t.source.Attribute("membership_values") == nil {
		return
	}
	values, next := t.tensorList("membership_values", -1), 0
	t.countTrees(2 * values.Len())
	t.members = map[int][]float64{}
	for i := range t.features {
		if t.mode(i) != float64(branchMember) {
			continue
		}
		for ; next < values.Len() && !math.IsNaN(values.Number(next)); next++ {
			t.members[i] = append(t.members[i], values.Number(next))
		}
		next++
	}
}

func (t *splitTable) node(id int64, target int) forest.Node {
	i := within(id, len(t.features))
	return t.once(i, func() forest.Node {
		b := branch{branchMode(t.mode(i)), t.features[i], t.threshold(i), t.missing != nil && t.missing[i] != 0}
		if b.mode < branchLEQ || b.mode > branchMember || b.mode == branchMember && t.members[i] == nil {
			refuse("branch %d has an unknown mode, or an empty set: the model is damaged", i)
		}
		yes, no := t.child(0, i, target), t.child(1, i, target)
		if b.mode != branchMember {
			return t.branch(b, yes, no)
		}
		for _, member := range t.members[i] {
			no = t.branch(branch{branchEQ, b.feature, member, b.missing}, yes, no)
		}
		return no
	})
}

func (t *splitTable) child(side, parent, target int) forest.Node {
	id := t.children[side][parent]
	if t.isLeaf[side][parent] == 0 {
		return t.node(id, target)
	}
	leaf := within(id, len(t.targets))
	t.vector[t.target(t.targets[leaf])] = float32(t.weight(leaf))
	return t.leaf(target)
}

func within(id int64, count int) int {
	if id < 0 || id >= int64(count) {
		refuse("a tree leads to node %d of %d: the model is damaged", id, count)
	}
	return int(id)
}
