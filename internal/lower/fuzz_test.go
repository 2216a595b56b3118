package lower_test

import (
	"maps"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/graph"
	"github.com/holdfast/holdfast/internal/lower"
	"github.com/holdfast/holdfast/internal/onnx"
	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/runtime"
)

// documentedOperators reads the names in the manual's table.
func documentedOperators() []string {
	var names []string
	table, _, _ := strings.Cut(string(must(os.ReadFile("../../docs/operators.md"))), "\n## Restrictions")
	for line := range strings.Lines(table) {
		if cells := strings.Split(line, "|"); len(cells) == 4 && strings.Contains(cells[2], "`") {
			names = append(names, strings.Fields(strings.NewReplacer("`", "", ",", "").Replace(cells[2]))...)
		}
	}
	return names
}

func TestDocumentedOperatorsAreKnown(t *testing.T) {
	names := documentedOperators()
	if len(names) < 90 {
		t.Fatalf("the manual lists only %d operators", len(names))
	}
	for _, name := range names {
		if _, err := lower.Model(modelOf(op(name, "y"))); err == nil || strings.Contains(err.Error(), "docs/operators.md") {
			t.Errorf("%s with no inputs: got %v", name, err)
		}
	}
}

// loadAndRun must end in an answer or an error, whatever the bytes.
func loadAndRun(t *testing.T, file []byte) {
	// Models near the limits are legal, and too slow to be worth running here.
	if m, err := onnx.Decode(file); err == nil {
		if g, err := lower.Model(m); err == nil && (g.Work > 1<<20 || slices.ContainsFunc(g.Outputs, func(n *graph.Node) bool { return n.Size() > 1<<20 })) {
			return
		}
	}
	model, err := runtime.Load(file)
	if err != nil {
		return
	}
	const rows = 2
	if err := model.NewSession().RunAll(outputsFor(model, rows), slices.Repeat([]float32{0.5}, rows*model.InputSize())); err != nil && model.InputSize() > 0 {
		t.Errorf("a model that loads does not run: %v", err)
	}
}

// seeds are small valid models.
func seeds(tb testing.TB) []*onnx.Model {
	files := nodeTests(tb)
	var models []*onnx.Model
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if dir, found := strings.CutSuffix(name, "/model.onnx"); found {
			m, _ := frozen(files, dir)
			models = append(models, m)
		}
	}
	return models
}

// withOperator returns m with its last node doing something else. Random bytes
// seldom spell an operator's name.
func withOperator(m *onnx.Model, name string) []byte {
	m = m.Clone()
	m.Graph.Nodes[len(m.Graph.Nodes)-1].Op = name
	return onnx.Encode(m)
}

func TestEveryOperatorSurvivesTheWrongArguments(t *testing.T) {
	for _, m := range seeds(t) {
		for _, name := range documentedOperators() {
			loadAndRun(t, withOperator(m, name))
		}
	}
}

func FuzzLoad(f *testing.F) {
	names := documentedOperators()
	for _, m := range seeds(f) {
		f.Add(onnx.Encode(m), uint8(255))
	}
	f.Add(must(os.ReadFile(testenv.Data(f, "onnx", "tiny_int8.onnx"))), uint8(255))
	if *exportsDir != "" {
		for _, path := range must(filepath.Glob(filepath.Join(*exportsDir, "*_1[137]*.onnx"))) {
			f.Add(must(os.ReadFile(path)), uint8(255))
		}
	}
	f.Fuzz(func(t *testing.T, file []byte, operator uint8) {
		var before, after goruntime.MemStats
		goruntime.ReadMemStats(&before)
		if m, err := onnx.Decode(file); err == nil && len(m.Graph.Nodes) > 0 && int(operator) < len(names) {
			file = withOperator(m, names[operator])
		}
		loadAndRun(t, file)
		if goruntime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 4*onnx.MaxFileSize {
			t.Errorf("%d bytes of model took %d MiB", len(file), (after.TotalAlloc-before.TotalAlloc)>>20)
		}
	})
}
