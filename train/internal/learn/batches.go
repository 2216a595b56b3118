package learn

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/holdfast/holdfast/internal/descent"
	"github.com/holdfast/holdfast/runtime"
)

// noiseValues is how many are drawn once. Each step adds a stretch of them.
const noiseValues = 1 << 16

// batches feeds rows to the descent. A batch depends on the seed and the step
// alone, so a resumed fit sees the rows that an unbroken one would.
type batches struct {
	*fitter
	samplers []sampler
	// view computes the features of augmented rows.
	view, scaler *runtime.Session
	// fixed means that every step has the same batch.
	fixed, filled                        bool
	rows                                 []Row
	noise, raw, features, scaled, labels []float32
}

// sampler draws one group's rows, reshuffled for each pass.
type sampler struct {
	rows, shuffled []Row
	batch, pass    int
}

func (f *fitter) newBatches(groups [][]Row) (*batches, error) {
	scaler, err := f.job.scaler(f.state.Best.Scaling)
	if err != nil {
		return nil, err
	}
	b, total := &batches{fitter: f, view: f.job.graph.NewSession(), scaler: scaler.NewSession()}, 0
	for _, g := range groups {
		b.samplers, total = append(b.samplers, sampler{rows: g, batch: min(f.recipe.Batch, len(g)), pass: -1}), total+min(f.recipe.Batch, len(g))
	}
	b.fixed = !b.partial() && f.job.Augment == nil && f.recipe.Noise == 0
	b.features, b.scaled = make([]float32, total*f.job.Width), make([]float32, total*f.job.Width)
	for random := rand.New(rand.NewPCG(f.job.Seed, 1)); f.recipe.Noise > 0 && len(b.noise) < noiseValues+len(b.scaled); {
		b.noise = append(b.noise, float32(f.recipe.Noise*random.NormFloat64()))
	}
	return b, nil
}

func (b *batches) sizes() []int {
	var sizes []int
	for _, s := range b.samplers {
		sizes = append(sizes, s.batch)
	}
	return sizes
}

// partial reports whether a batch leaves out some rows.
func (b *batches) partial() bool {
	return slices.ContainsFunc(b.samplers, func(s sampler) bool { return s.batch < len(s.rows) })
}

func (s *sampler) draw(step int, seed uint64, group int) []Row {
	perPass := len(s.rows) / s.batch
	if pass := step / perPass; pass != s.pass {
		s.pass, s.shuffled = pass, append(s.shuffled[:0], s.rows...)
		random := rand.New(rand.NewPCG(seed, uint64(pass)<<32|uint64(group)))
		random.Shuffle(len(s.rows), func(i, j int) { s.shuffled[i], s.shuffled[j] = s.shuffled[j], s.shuffled[i] })
	}
	return s.shuffled[step%perPass*s.batch:][:s.batch]
}

// fill hands the rows of one step to d.
func (b *batches) fill(d *descent.Descent, step int) error {
	if b.fixed && b.filled {
		return nil
	} else if b.filled = true; b.fixed {
		step = 0
	}
	b.rows, b.labels = b.rows[:0], b.labels[:0]
	for g := range b.samplers {
		b.rows = append(b.rows, b.samplers[g].draw(step, b.job.Seed, g)...)
	}
	for _, row := range b.rows {
		b.labels = append(b.labels, b.job.Target(row)...)
	}
	random := rand.New(rand.NewPCG(^b.job.Seed, uint64(step)))
	if err := b.gather(random); err != nil {
		return err
	}
	if err := b.scaler.Run(b.scaled, b.features); err != nil {
		return err
	}
	if b.noise != nil {
		for i, noise := range b.noise[random.IntN(noiseValues):][:len(b.scaled)] {
			b.scaled[i] += noise
		}
	}
	width, targets, at := b.job.Width, len(b.job.Targets), 0
	for g, s := range b.samplers {
		for i := range s.batch {
			d.SetRow(g, i, b.scaled[at*width:][:width], b.standardize(b.labels[at*targets:][:targets]))
			at++
		}
	}
	return nil
}

// gather fills in the features of the batch's rows.
func (b *batches) gather(random *rand.Rand) (err error) {
	if b.job.Augment == nil {
		b.features, err = b.job.AppendFeatures(b.features[:0], b.rows...)
		return err
	}
	b.raw = b.job.AppendInputs(b.raw[:0], b.rows...)
	size, targets := len(b.raw)/len(b.rows), len(b.job.Targets)
	for i := range b.rows {
		b.job.Augment(b.raw[i*size:][:b.job.InputSize()], b.labels[i*targets:][:targets], random)
	}
	return b.view.RunWithHistory([][]float32{b.features}, b.raw)
}

func (b *batches) standardize(y []float32) []float32 {
	m := &b.state.Best.Targets
	for j := range y {
		if b.LogTargets {
			y[j] = float32(math.Log(float64(y[j])))
		}
		y[j] = (y[j] - m.Mean[j]) / m.Deviation[j]
	}
	return y
}
