package runtime_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/holdfast/holdfast/export/quantize"
	"github.com/holdfast/holdfast/internal/kernel"
	"github.com/holdfast/holdfast/internal/onnx"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/train/network"
)

var notANumber = float32(math.NaN())

// edges serve as both thresholds and readings, so that ties are common.
var edges = []float32{
	0, float32(math.Copysign(0, -1)), 1, math.Nextafter32(1, 2), -1, 0.25, -3, 1e-42, -1e-42,
	math.MaxFloat32, float32(math.Inf(1)), float32(math.Inf(-1)),
}

// treeNode is a tree as the ONNX standard words it.
type treeNode struct {
	mode             string
	feature, missing int
	threshold        float32
	yes, no          *treeNode
	weights          []float32
}

func randomTree(random *rand.Rand, leaves, features, targets, target int) *treeNode {
	if leaves == 1 {
		leaf := &treeNode{mode: "LEAF", weights: make([]float32, targets)}
		for i := range leaf.weights {
			if i == target || target == targets {
				leaf.weights[i] = float32(random.IntN(64) - 32) // whole, so that sums are exact in any order
			}
		}
		return leaf
	}
	left := 1 + random.IntN(leaves-1)
	return &treeNode{
		mode:    "BRANCH_" + []string{"LEQ", "LEQ", "LT", "GTE", "GT", "EQ", "NEQ"}[random.IntN(7)],
		feature: random.IntN(features), missing: random.IntN(2), threshold: edges[random.IntN(len(edges))],
		yes: randomTree(random, left, features, targets, target), no: randomTree(random, leaves-left, features, targets, target),
	}
}

func (n *treeNode) leaf(row []float32) []float32 {
	if n.mode == "LEAF" {
		return n.weights
	}
	x, t := row[n.feature], n.threshold
	holds := map[string]bool{"LEQ": x <= t, "LT": x < t, "GTE": x >= t, "GT": x > t, "EQ": x == t, "NEQ": x != t}
	if holds[n.mode[len("BRANCH_"):]] || n.missing == 1 && math.IsNaN(float64(x)) {
		return n.yes.leaf(row)
	}
	return n.no.leaf(row)
}

// ensemble lists the trees, with gaps between the ids of their nodes.
func ensemble(trees []*treeNode, targets, gap int) onnx.Node {
	ints := map[string][]int{}
	var modes []string
	var thresholds, weights []float32
	put := func(name string, value int) { ints[name] = append(ints[name], value) }
	for tree, root := range trees {
		for queue, i := []*treeNode{root}, 0; i < len(queue); i++ {
			n := queue[i]
			modes, thresholds = append(modes, n.mode), append(thresholds, n.threshold)
			put("nodes_treeids", tree)
			put("nodes_nodeids", gap*i)
			put("nodes_featureids", n.feature)
			put("nodes_missing_value_tracks_true", n.missing)
			put("nodes_truenodeids", gap*len(queue))
			put("nodes_falsenodeids", gap*(len(queue)+1))
			if n.mode != "LEAF" {
				queue = append(queue, n.yes, n.no)
			}
			for target, weight := range n.weights {
				if weight != 0 {
					weights = append(weights, weight)
					put("target_treeids", tree)
					put("target_nodeids", gap*i)
					put("target_ids", target)
				}
			}
		}
	}
	node := onnx.Node{Op: "TreeEnsembleRegressor", Domain: onnx.DomainML, Attributes: []onnx.Attribute{
		onnx.IntAttribute("n_targets", targets), onnx.StringsAttribute("nodes_modes", modes...),
		onnx.FloatsAttribute("nodes_values", thresholds...), onnx.FloatsAttribute("target_weights", weights...),
	}}
	for name, values := range ints {
		node.Attributes = append(node.Attributes, onnx.IntsAttribute(name, values...))
	}
	return node
}

func encoded(t *testing.T, b *network.Builder) []byte {
	t.Helper()
	net, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return net.Encode()
}

// checkExactly runs a model on every kernel set, in batches that take each of its plans.
func checkExactly(t *testing.T, file []byte, rows, want []float32) {
	t.Helper()
	for _, set := range kernel.Sets() {
		t.Setenv("HOLDFAST_KERNELS", set.Name)
		model, err := runtime.Load(file)
		if err != nil {
			t.Fatal(err)
		}
		session, got := model.NewSession(), make([]float32, len(want))
		for _, count := range []int{len(rows) / model.InputSize(), 14, 3} {
			run := func() { err = session.Run(got, rows[:count*model.InputSize()]) }
			clear(got)
			if allocations := testing.AllocsPerRun(1, run); err != nil || allocations != 0 {
				t.Fatalf("%s: %v allocations, and error %v", set.Name, allocations, err)
			}
			if size := count * model.OutputSize(); !slices.Equal(got[:size], want[:size]) {
				t.Fatalf("%s, %d rows:\ngot  %v\nwant %v", set.Name, count, got[:size], want[:size])
			}
		}
	}
}

func TestTreesFollowTheStandard(t *testing.T) {
	readings := append(slices.Clone(edges), notANumber, math.Float32frombits(0xffc00001))
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		features, targets := []int{1, 3, 16, 37}[seed%4], 1+random.IntN(4)
		trees := make([]*treeNode, 1+random.IntN(30))
		for i := range trees {
			trees[i] = randomTree(random, 1+random.IntN(40), features, targets, random.IntN(targets+1))
		}
		const count = 83
		rows, want := make([]float32, count*features), make([]float32, count*targets)
		for i := range rows {
			rows[i] = readings[random.IntN(len(readings))]
		}
		for row := range count {
			for _, tree := range trees {
				for target, weight := range tree.leaf(rows[row*features:]) {
					want[row*targets+target] += weight
				}
			}
		}
		b := network.New(1)
		b.Output("y", apply(b, ensemble(trees, targets, 1+random.IntN(2)), b.Input("x", features)))
		checkExactly(t, encoded(t, b), rows, want)
	}
}

func TestTreesTooLargeToShareAGroup(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	trees := []*treeNode{randomTree(random, 30_000, 2, 1, 0), randomTree(random, 30_000, 2, 1, 0)}
	var rows, want []float32
	for i := range len(edges) * len(edges) {
		row := []float32{edges[i/len(edges)], edges[i%len(edges)]}
		rows, want = append(rows, row...), append(want, trees[0].leaf(row)[0]+trees[1].leaf(row)[0])
	}
	b := network.New(1)
	b.Output("y", apply(b, ensemble(trees, 1, 1), b.Input("x", 2)))
	checkExactly(t, encoded(t, b), rows, want)
}

func TestMissingValuesAreFilledBeforeAProductAndKeptForTrees(t *testing.T) {
	b := network.New(1)
	x := b.Input("x", 2)
	missing := b.Apply("IsNaN", x)
	where := func(condition, yes, no network.Value) network.Value {
		return apply(b, onnx.Node{Op: "Where"}, condition, yes, no)
	}
	filled := b.MatMul(where(missing, b.Scalar(10), x), b.Constant([]float32{1, 2}, 2, 1))
	large := apply(b, onnx.Node{Op: "And"}, b.Apply("Not", missing), apply(b, onnx.Node{Op: "GreaterOrEqual"}, x, b.Scalar(3)))
	either := apply(b, onnx.Node{Op: "Or"}, missing, large)
	flags := apply(b, onnx.Node{Op: "Cast", Attributes: []onnx.Attribute{onnx.IntAttribute("to", int(onnx.Float))}}, either)
	stump := &treeNode{mode: "BRANCH_LEQ", missing: 1, yes: &treeNode{mode: "LEAF", weights: []float32{7}}, no: &treeNode{mode: "LEAF", weights: []float32{8}}}
	trees := apply(b, ensemble([]*treeNode{stump}, 1, 1), where(large, b.Scalar(notANumber), x))
	b.Output("y", b.Concat(0, filled, flags, trees, b.Dense("zero", b.Scale(flags, 0), 1)))
	file := encoded(t, b)
	quantized, err := quantize.Model(file, nil)
	if err != nil {
		t.Fatal(err)
	}
	rows := slices.Repeat([]float32{1, notANumber, notANumber, 3, 4, 2}, 30)
	want := slices.Repeat([]float32{21, 0, 1, 8, 0, 16, 1, 1, 7, 0, 8, 1, 0, 7, 0}, 30)
	checkExactly(t, file, rows, want)
	checkExactly(t, quantized.Model, rows, want)
}

func apply(b *network.Builder, node onnx.Node, inputs ...network.Value) network.Value {
	return b.Operator(onnx.EncodeNode(&node), inputs...)
}
