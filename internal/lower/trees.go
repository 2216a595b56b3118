package lower

import (
	"cmp"
	"slices"

	"github.com/holdfast/holdfast/internal/forest"
	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/onnx"
)

func treeRegressor(c *call) *value {
	average := c.choice("aggregate_function", "SUM", "AVERAGE") == "AVERAGE"
	g := c.readTrees("target", c.integer("n_targets", 1))
	return g.x.with(c.postTransform(c.plusBase(g.sums(average))))
}

func treeClassifier(c *call) []*value {
	l, bases := c.classLabels("classlabels_int64s"), len(c.numbers("base_values"))
	oneScore := len(l.names) == 2 && !slices.Contains(c.list("class_ids"), 1)
	if oneScore && bases <= 1 {
		return c.binaryTrees(l)
	}
	if bases > 0 && (len(l.names) == 2 && !oneScore || bases != len(l.names)) {
		refuse("runtimes disagree on what its %d \"base_values\" mean for %d classes", bases, len(l.names))
	}
	g := c.readTrees("class", len(l.names))
	scores := c.plusBase(g.sums(false))
	return c.classified(g.x, l, scores, c.postTransform(scores))
}

// binaryTrees is a classifier whose leaves score only the second of two classes.
// With no transform and no negative leaf, that score is its probability.
func (c *call) binaryTrees(l labels) []*value {
	g := c.readTrees("class", 1)
	second := c.plusBase(g.sums(false))
	first, transform := negate(second), c.choice("post_transform", "NONE", "LOGISTIC")
	if transform == "NONE" && !slices.ContainsFunc(c.numbers("class_weights"), func(w float32) bool { return w < 0 }) {
		first = graph.Sub(graph.Scalar(1), second)
	}
	scores := graph.Concat(1, first, second)
	return c.classified(g.x, l, scores, transformed(scores, transform))
}

// plusBase adds an ensemble's starting values, if it has any.
func (c *call) plusBase(sums *graph.Node) *graph.Node {
	if len(c.numbers("base_values")) > 0 {
		return graph.Add(sums, c.perColumn("base_values", sums.Shape[1]))
	}
	return sums
}

// nodeTable is the lists in which TreeEnsembleRegressor and
// TreeEnsembleClassifier describe their nodes, and the weights of their leaves.
type nodeTable struct {
	*grower
	treeIDs, ids, features, yes, no, missing []int64
	modes                                    []string
	threshold                                func(node int) float64
	targets                                  []int64
	weight                                   func(i int) float64
	// firstWeight and nextWeight link each node's weights, counting from 1.
	firstWeight, nextWeight []int32
}

// listedTree is the nodes of one tree, by rising id.
type listedTree struct {
	nodes    []int32
	target   int
	weighted bool
}

// readTrees packs the trees. The lists of weights have names that start with prefix.
func (c *call) readTrees(prefix string, outputs int) *grower {
	c.ignore("nodes_hitrates", "nodes_hitrates_as_tensor")
	t := nodeTable{modes: c.texts("nodes_modes")}
	count := len(t.modes)
	t.grower, t.threshold = c.newGrower(count, outputs), c.precise("nodes_values", count)
	t.treeIDs, t.ids, t.features = c.column("nodes_treeids", count), c.column("nodes_nodeids", count), c.column("nodes_featureids", count)
	t.yes, t.no = c.column("nodes_truenodeids", count), c.column("nodes_falsenodeids", count)
	t.missing = c.missingTracks(count)
	trees := t.trees()
	t.linkWeights(prefix, trees)
	for _, tree := range trees {
		// The root is the node listed first.
		t.grow(tree.target, func() forest.Node { return t.node(&tree, int(slices.Min(tree.nodes))) })
	}
	return t.grower
}

// trees sorts the nodes into their trees, by rising id.
func (t *nodeTable) trees() (trees []listedTree) {
	order := make([]int32, len(t.ids))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int {
		return cmp.Or(cmp.Compare(t.treeIDs[a], t.treeIDs[b]), cmp.Compare(t.ids[a], t.ids[b]))
	})
	start := 0
	for i, node := range order {
		switch {
		case i+1 == len(order) || t.treeIDs[order[i+1]] != t.treeIDs[node]:
			trees, start = append(trees, listedTree{nodes: order[start : i+1]}), i+1
		case t.ids[order[i+1]] == t.ids[node]:
			refuse("tree %d lists node %d twice: the model is damaged", t.treeIDs[node], t.ids[node])
		}
	}
	return trees
}

// find returns the place in the lists of a tree's node.
func (t *nodeTable) find(tree *listedTree, id int64) int {
	if id >= 0 && id < int64(len(tree.nodes)) && t.ids[tree.nodes[id]] == id {
		return int(tree.nodes[id])
	}
	i, found := slices.BinarySearchFunc(tree.nodes, id, func(node int32, id int64) int { return cmp.Compare(t.ids[node], id) })
	if !found {
		refuse("tree %d has no node %d: the model is damaged", t.treeIDs[tree.nodes[0]], id)
	}
	return int(tree.nodes[i])
}

// linkWeights gives each leaf its weights, and each tree its target.
func (t *nodeTable) linkWeights(prefix string, trees []listedTree) {
	t.targets = t.list(prefix + "_ids")
	count := len(t.targets)
	treeIDs, ids := t.column(prefix+"_treeids", count), t.column(prefix+"_nodeids", count)
	t.weight, t.firstWeight, t.nextWeight = t.precise(prefix+"_weights", count), make([]int32, len(t.ids)), make([]int32, count)
	var tree *listedTree
	for i, id := range treeIDs {
		if i == 0 || id != treeIDs[i-1] {
			at, found := slices.BinarySearchFunc(trees, id, func(tree listedTree, id int64) int { return cmp.Compare(t.treeIDs[tree.nodes[0]], id) })
			if !found {
				refuse("a leaf belongs to tree %d, which has no nodes: the model is damaged", id)
			}
			tree = &trees[at]
		}
		node, target := t.find(tree, ids[i]), t.target(t.targets[i])
		t.nextWeight[i], t.firstWeight[node] = t.firstWeight[node], int32(i+1)
		if tree.weighted && tree.target != target {
			target = mixedTargets
		}
		tree.target, tree.weighted = target, true
	}
}

func (t *nodeTable) node(tree *listedTree, i int) forest.Node {
	return t.once(i, func() forest.Node {
		if t.modes[i] == "LEAF" {
			for w := t.firstWeight[i]; w != 0; w = t.nextWeight[w-1] {
				t.vector[t.targets[w-1]] += float32(t.weight(int(w - 1)))
			}
			return t.leaf(tree.target)
		}
		mode := slices.Index([]string{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"}, t.modes[i])
		if mode < 0 {
			refuse("attribute \"nodes_modes\" holds %q, which is not supported", t.modes[i])
		}
		b := branch{branchMode(mode), t.features[i], t.threshold(i), t.missing != nil && t.missing[i] != 0}
		return t.branch(b, t.node(tree, t.find(tree, t.yes[i])), t.node(tree, t.find(tree, t.no[i])))
	})
}

// missingTracks says which branches send NaN to their true side. It is nil if none does.
func (c *call) missingTracks(count int) []int64 {
	const name = "nodes_missing_value_tracks_true"
	if len(c.list(name)) == 0 {
		return nil
	}
	return c.column(name, count)
}

// precise returns a list of count numbers, which may be a tensor of float64
// under the same name with "_as_tensor".
func (c *call) precise(name string, count int) func(i int) float64 {
	if c.source.Attribute(name+"_as_tensor") != nil {
		return c.tensorList(name+"_as_tensor", count).Number
	}
	values := c.numbers(name)
	needLength(name, len(values), count)
	return func(i int) float64 { return float64(values[i]) }
}

// tensorList returns a tensor attribute of count numbers, or of any count if that is negative.
func (c *call) tensorList(name string, count int) *onnx.Tensor {
	a := c.attribute(name, onnx.KindTensor)
	if a == nil {
		refuse("attribute %q is missing", name)
	}
	if c.storedAttribute(name, a.Tensor); count >= 0 {
		needLength(name, a.Tensor.Len(), count)
	}
	return a.Tensor
}
