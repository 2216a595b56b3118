package trees

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// Task is what to learn, and from which part of a matrix. Targets, Labels,
// Weights and Initial cover every row of X, so folds can share them.
type Task struct {
	X *Matrix
	// Rows are trained on, and Columns may be split on. Nil means all.
	Rows    []int32
	Columns []int
	// Outputs is the number of targets, or of classes.
	Outputs int
	// Either Targets has Outputs values in each row, on comparable scales, or
	// Labels has each row's class.
	Targets []float32
	Labels  []int32
	// Weights may be nil. Only their ratios matter, and rows of weight zero are left out.
	Weights []float32

	// Initial holds Outputs scores in each row, such as a linear model's answers
	// or logits, that boosting adds to. They are no part of the ensemble.
	Initial []float32
	// HeldOut are the rows that boosting scores after each round.
	HeldOut []int32
}

// Bounds on rows times outputs, which keep many classes affordable. Beyond
// them, rows are sampled.
const (
	maxFitCells  = 1 << 25
	maxTreeCells = 1 << 21
)

func (t *Task) check() error {
	if t.X == nil || t.Outputs < 1 {
		return errors.New("trees need a matrix and at least one output")
	}
	rows := t.X.rows
	switch {
	case (t.Targets == nil) == (t.Labels == nil):
		return errors.New("trees need either targets or labels")
	case t.Targets != nil && len(t.Targets) != rows*t.Outputs, t.Labels != nil && len(t.Labels) != rows:
		return fmt.Errorf("the targets or labels do not cover %d rows", rows)
	case t.Weights != nil && len(t.Weights) != rows:
		return fmt.Errorf("%d weights for %d rows", len(t.Weights), rows)
	case t.Initial != nil && len(t.Initial) != rows*t.Outputs:
		return fmt.Errorf("%d initial scores for %d rows of %d outputs", len(t.Initial), rows, t.Outputs)
	case slices.ContainsFunc(t.Columns, func(c int) bool { return c < 0 || c >= t.X.Columns() }):
		return fmt.Errorf("a column is not among the matrix's %d", t.X.Columns())
	}
	return nil
}

func (t *Task) checkRow(row int) error {
	finite := func(values []float32, width int) bool {
		return values == nil || !slices.ContainsFunc(values[row*width:][:width], func(v float32) bool { return v-v != 0 })
	}
	switch {
	case row < 0 || row >= t.X.rows:
		return fmt.Errorf("row %d is not among the matrix's %d", row, t.X.rows)
	case !finite(t.Targets, t.Outputs) || !finite(t.Initial, t.Outputs):
		return fmt.Errorf("row %d has a target or an initial score that is not finite", row)
	case !finite(t.Weights, 1) || t.Weights != nil && t.Weights[row] < 0:
		return fmt.Errorf("row %d has the weight %v", row, t.Weights[row])
	case t.Labels != nil && (t.Labels[row] < 0 || int(t.Labels[row]) >= t.Outputs):
		return fmt.Errorf("row %d has class %d of %d", row, t.Labels[row], t.Outputs)
	}
	return nil
}

// dataset is one fit's compact copy of a task. Its training rows come first,
// and then those held out.
type dataset struct {
	*Matrix
	train   int
	outputs int
	// source is each column's place in the task's matrix.
	source []int
	// table holds the training rows' bins row after row, stride bytes apart.
	table  []uint8
	stride int

	targets, initial []float32
	labels           []int32
	weights          []float32 // those of the training rows average 1
}

func newDataset(t *Task, random *rand.PCG) (*dataset, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	rows := slices.Clone(t.Rows)
	if rows == nil {
		rows = sequence(nil, 0, t.X.rows)
	}
	for _, list := range [][]int32{rows, t.HeldOut} {
		for _, row := range list {
			if err := t.checkRow(int(row)); err != nil {
				return nil, err
			}
		}
	}
	rows = slices.DeleteFunc(rows, func(row int32) bool { return t.Weights != nil && t.Weights[row] == 0 })
	if len(rows) == 0 {
		return nil, errors.New("trees need a training row with some weight")
	}
	if most := max(1, maxFitCells/t.Outputs); len(rows) > most {
		rows = gather(rows, sampleRows(nil, len(rows), most, random), 1)
	}
	d := &dataset{train: len(rows), outputs: t.Outputs}
	rows = append(rows, t.HeldOut...)
	d.targets, d.initial = gather(t.Targets, rows, t.Outputs), gather(t.Initial, rows, t.Outputs)
	d.labels = gather(t.Labels, rows, 1)
	d.copyWeights(t.Weights, rows)
	d.copyBins(t, rows)
	return d, nil
}

// gather copies rows of the given width. Nil stays nil.
func gather[T int32 | float32](values []T, rows []int32, width int) []T {
	if values == nil {
		return nil
	}
	out := make([]T, 0, len(rows)*width)
	for _, row := range rows {
		out = append(out, values[int(row)*width:][:width]...)
	}
	return out
}

func (d *dataset) copyWeights(weights []float32, rows []int32) {
	if d.weights = gather(weights, rows, 1); weights == nil {
		d.weights = slices.Repeat([]float32{1}, len(rows))
	}
	sum := 0.0
	for _, w := range d.weights[:d.train] {
		sum += float64(w)
	}
	for i, w := range d.weights {
		d.weights[i] = max(float32(float64(w)*float64(d.train)/sum), math.SmallestNonzeroFloat32)
	}
}

// copyBins orders the columns by their number of bins, so that those which
// share a histogram block need about equally many.
func (d *dataset) copyBins(t *Task, rows []int32) {
	if d.source = slices.Clone(t.Columns); t.Columns == nil {
		for c := range t.X.Columns() {
			d.source = append(d.source, c)
		}
	}
	slices.SortStableFunc(d.source, func(a, b int) int { return cmp.Compare(len(t.X.edges[b]), len(t.X.edges[a])) })
	d.Matrix = &Matrix{rows: len(rows), bins: make([]uint8, len(rows)*len(d.source))}
	for c, source := range d.source {
		d.edges = append(d.edges, t.X.edges[source])
		from, to := t.X.column(source), d.column(c)
		for i, row := range rows {
			to[i] = from[row]
		}
	}
	d.stride = len(d.source)
	d.table = make([]uint8, d.train*d.stride+extentLanes) // kernels read whole vectors
	const tile = 256
	for first := 0; first < d.train; first += tile {
		for c := range d.source {
			to := d.table[first*d.stride+c:]
			for i, bin := range d.column(c)[first:min(first+tile, d.train)] {
				to[i*d.stride] = bin
			}
		}
	}
}

// mean returns the weighted mean of the rows' targets, or the classes' shares.
func (d *dataset) mean(dst []float64, rows []int32) {
	clear(dst)
	total := 0.0
	for _, row := range rows {
		w := float64(d.weights[row])
		total += w
		if d.labels != nil {
			dst[d.labels[row]] += w
			continue
		}
		for k, y := range d.targets[int(row)*d.outputs:][:d.outputs] {
			dst[k] += w * float64(y)
		}
	}
	for k := range dst {
		dst[k] /= total
	}
}

// treeRows returns how many rows one tree is grown on.
func (d *dataset) treeRows(wanted int) int {
	return max(1, min(wanted, d.train, maxTreeCells/d.outputs))
}
