package learn

import (
	"errors"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/train/internal/trees"
	"github.com/holdfast/holdfast/train/network"
)

// MaxTableValues bounds the features that are kept in memory.
const MaxTableValues = 1 << 28

// View is a graph without weights, from a model's inputs to the features that a learner reads.
type View struct {
	// Name is empty for the plainest view of the data.
	Name string
	// Build is nil for the complete input itself.
	Build func(b *network.Builder, in Inputs) network.Value
	// History says that the view reads Inputs.History.
	History bool
	// MaxRows, if set, bounds the rows of a fit, for features that are costly.
	MaxRows int
}

// Features adds the view to a graph.
func (v *View) Features(b *network.Builder, in Inputs) network.Value {
	if v.Build == nil {
		return in.Complete
	}
	return v.Build(b, in)
}

// Keeping returns the same view of only those values of a reading where kept is 1.
func (v *View) Keeping(kept []float32) *View {
	return &View{Name: v.Name, History: v.History, Build: func(b *network.Builder, in Inputs) network.Value { return v.Features(b, in.keeping(b, kept)) }}
}

// Table is some data in one view. Its features are computed once, when first needed.
type Table struct {
	*Data
	*View
	// Shape is that of one row's features, and Width their number.
	Shape []int
	Width int

	graph *runtime.Model
	// plain says that the features are the rows as they are stored.
	plain  bool
	values func() ([]float32, error)
	binned func() (*trees.Matrix, error)
}

// NewTable returns data in a view, or why the view cannot be built on it.
func NewTable(d *Data, v *View) (*Table, error) {
	b := network.New(0)
	features := v.Features(b, d.inputs(b, d.incomplete))
	b.Output("features", features)
	net, err := b.Build()
	if err != nil {
		return nil, err
	} else if len(net.Weights) > 0 {
		return nil, errors.New("a feature graph cannot have weights: put them in a Net")
	}
	t := &Table{Data: d, View: v, Shape: features.Shape(), Width: array.Size(features.Shape()), plain: v.Build == nil && !d.incomplete && d.Ignored == nil}
	t.values, t.binned = sync.OnceValues(t.compute), sync.OnceValues(t.bin)
	t.graph, err = runtime.Load(net.Encode())
	return t, err
}

func (t *Table) compute() ([]float32, error) {
	values, inputs, session := make([]float32, len(t.Examples)*t.Width), []float32(nil), t.graph.NewSession()
	for rows := range slices.Chunk(t.All(), max(1, min(256, 1<<18/t.InputSize()))) {
		inputs = t.AppendInputs(inputs[:0], rows...)
		if err := session.RunWithHistory([][]float32{values[int(rows[0])*t.Width:]}, inputs); err != nil {
			return nil, err
		}
	}
	if !drift.AllFinite(values) {
		return nil, errors.New("the feature graph gives a NaN or an infinity on the training rows")
	}
	return values, nil
}

// AppendFeatures appends those of some rows.
func (t *Table) AppendFeatures(dst []float32, rows ...Row) ([]float32, error) {
	if t.plain {
		for _, row := range rows {
			dst = append(dst, t.Input(row)...)
		}
		return dst, nil
	}
	if len(t.Examples) > MaxTableValues/t.Width {
		start := len(dst)
		dst = slices.Grow(dst, len(rows)*t.Width)[:start+len(rows)*t.Width]
		return dst, t.graph.NewSession().RunWithHistory([][]float32{dst[start:]}, t.AppendInputs(nil, rows...))
	}
	values, err := t.values()
	for i := 0; i < len(rows) && err == nil; i++ {
		dst = append(dst, values[int(rows[i])*t.Width:][:t.Width]...)
	}
	return dst, err
}

// Run returns the first output of a model that reads the features, for some rows.
func (t *Table) Run(model *runtime.Model, rows []Row) (results []float32, err error) {
	results, session := make([]float32, len(rows)*model.OutputSize()), model.NewSession()
	var features []float32
	for done, step := 0, max(1, min(256, 1<<18/t.Width)); done < len(rows); done += step {
		if features, err = t.AppendFeatures(features[:0], rows[done:min(done+step, len(rows))]...); err == nil {
			err = session.Run(results[done*model.OutputSize():], features)
		}
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (t *Table) bin() (*trees.Matrix, error) {
	value := func(row, column int) float32 { return t.Input(Row(row))[column] }
	if !t.plain {
		values, err := t.values()
		if err != nil {
			return nil, err
		}
		value = func(row, column int) float32 { return values[row*t.Width+column] }
	}
	return trees.Bin(len(t.Examples), t.Width, trees.MaxBins, func(column int, dst []float32) {
		for row := range dst {
			dst[row] = value(row, column)
		}
	}), nil
}

// IsImage reports whether the features are cells of one kind, laid out in space.
func (t *Table) IsImage() bool { return len(t.Shape) > 1 && len(t.Grid) > 1 }
