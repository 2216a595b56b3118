package trees

import (
	"context"
	"errors"
	"math/rand/v2"
)

// Forest configures extremely randomised trees. Start from [DefaultForest].
type Forest struct {
	Shape
	// MaxRows are drawn for each tree, which bounds the cost on a large table.
	MaxRows int
}

// DefaultForest returns settings that suit most tables.
func DefaultForest() Forest {
	return Forest{Shape{Trees: 48, Leaves: 256, MinLeaf: 5, ColumnShare: 0.75, MaxBytes: 600_000}, 20_000}
}

// Fit returns an ensemble that gives targets, or the classes' probabilities.
func (o Forest) Fit(ctx context.Context, task Task) (*Ensemble, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	if o.MaxRows < 1 || task.Initial != nil {
		return nil, errors.New("a forest needs rows for each tree, and takes no initial scores")
	}
	task.HeldOut = nil
	random := rand.NewPCG(o.Seed, 2)
	d, err := newDataset(&task, random)
	if err != nil {
		return nil, err
	}
	e := &Ensemble{columns: task.X.Columns(), base: make([]float32, d.outputs)}
	order, values := sequence(nil, 0, d.train), make([]float64, d.outputs)
	d.mean(values, order)
	g := newGrower(d, deviations(d, values, random), o.Shape, 0, true, random)
	mostLeaves, leafValues, size := g.maxLeaves, d.outputs, e.Size()
	if d.labels != nil {
		leafValues = min(leafValues, maxLeafClasses)
	}
	for i := range o.Trees {
		if o.MaxBytes > 0 {
			// What earlier trees left unspent goes to the later ones.
			g.maxLeaves = min(mostLeaves, max(1, (o.MaxBytes-size)/(o.Trees-i)/e.leafSize(i, mostLeaves, leafValues)))
		}
		rows := splitRows(order, d.treeRows(o.MaxRows), random)
		g.quantize(rows)
		t, err := g.grow(ctx, rows)
		if err != nil {
			return nil, err
		}
		for _, l := range g.leaves {
			d.mean(values, l.rows)
			scale := 1.0
			if d.labels != nil {
				scale /= keepLargest(values)
			}
			t.setLeaf(l.node, values, scale)
		}
		g.publish(&t)
		if size += t.size(i); o.MaxBytes > 0 && size > o.MaxBytes && i > 0 {
			break
		}
		e.trees = append(e.trees, t)
	}
	return e.Scale(1 / float32(e.Trees())), nil
}

// deviations returns the residuals from the mean, with a class as a one among
// zeros. Splitting on them lowers the variance, or the Gini impurity.
func deviations(d *dataset, mean []float64, random *rand.PCG) *gradients {
	first := 0
	if d.labels != nil && d.outputs == 2 {
		first = 1 // the other class mirrors it
	}
	g := newGradients(d.train, d.outputs-first, random)
	for row, w := range d.weights {
		g.hessians[row] = w
		for k := first; k < d.outputs; k++ {
			y := 0.0
			if d.labels == nil {
				y = float64(d.targets[row*d.outputs+k])
			} else if int(d.labels[row]) == k {
				y = 1
			}
			g.residuals[row*g.width+k-first] = w * float32(y-mean[k])
		}
	}
	return g
}
