package train

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/internal/descent"
	"github.com/holdfast/holdfast/runtime"
)

// batches feeds rows to the descent. A batch depends on the seed and the step
// alone, so a resumed fit sees the rows that an unbroken one would.
type batches struct {
	*trainer
	member *member
	seed   uint64
	decks  []deck
	scaler *runtime.Session
	// fixed means that every step has the same batch.
	fixed, filled       bool
	raw, scaled, labels []float32
}

// deck deals one group's rows, reshuffled for each pass.
type deck struct {
	rows, shuffled []row
	batch, pass    int
}

func (t *trainer) newBatches(m *member, groups []group, seed uint64) (*batches, error) {
	scaler, err := t.scaler(m.Scaling, clampNone)
	if err != nil {
		return nil, err
	}
	b := &batches{trainer: t, member: m, seed: seed, scaler: scaler.NewSession()}
	for _, g := range groups {
		b.decks = append(b.decks, deck{rows: g.fit, batch: min(m.recipe.Batch, len(g.fit)), pass: -1})
	}
	b.fixed = !b.partial() && t.Augment == nil && m.recipe.Noise == 0
	most := slices.Max(b.sizes())
	b.raw, b.scaled = make([]float32, most*t.set.InputSize()), make([]float32, most*array.Size(t.shape))
	b.labels = make([]float32, most*len(t.set.Targets))
	return b, nil
}

func (b *batches) sizes() []int {
	var sizes []int
	for _, d := range b.decks {
		sizes = append(sizes, d.batch)
	}
	return sizes
}

// partial reports whether a batch leaves out some rows.
func (b *batches) partial() bool {
	return slices.ContainsFunc(b.decks, func(d deck) bool { return d.batch < len(d.rows) })
}

func (d *deck) deal(step int, seed uint64) []row {
	perPass := len(d.rows) / d.batch
	if pass := step / perPass; pass != d.pass {
		d.pass, d.shuffled = pass, append(d.shuffled[:0], d.rows...)
		random := rand.New(rand.NewPCG(seed, uint64(pass)<<32|uint64(d.rows[0].environment)))
		random.Shuffle(len(d.rows), func(i, j int) { d.shuffled[i], d.shuffled[j] = d.shuffled[j], d.shuffled[i] })
	}
	return d.shuffled[step%perPass*d.batch:][:d.batch]
}

// fill hands the rows of one step to d.
func (b *batches) fill(d *descent.Descent, step int) error {
	if b.fixed && b.filled {
		return nil
	} else if b.filled = true; b.fixed {
		step = 0
	}
	random := rand.New(rand.NewPCG(^b.seed, uint64(step)))
	inputs, features, targets := b.set.InputSize(), array.Size(b.shape), len(b.set.Targets)
	for e := range b.decks {
		rows := b.decks[e].deal(step, b.seed)
		for i, r := range rows {
			x, y := b.raw[i*inputs:][:inputs], b.labels[i*targets:][:targets]
			copy(x, b.input(r))
			copy(y, b.target(r))
			if b.Augment != nil {
				b.Augment(x, y, random)
			}
			b.standardize(y)
		}
		scaled := b.scaled[:len(rows)*features]
		if err := b.scaler.Run(scaled, b.raw[:len(rows)*inputs]); err != nil {
			return err
		}
		b.addNoise(scaled, random)
		for i := range rows {
			d.SetRow(e, i, scaled[i*features:][:features], b.labels[i*targets:][:targets])
		}
	}
	return nil
}

func (b *batches) standardize(y []float32) {
	for j := range y {
		if b.member.net.LogTargets {
			y[j] = float32(math.Log(float64(y[j])))
		}
		y[j] = (y[j] - b.member.Targets.Mean[j]) / b.member.Targets.Deviation[j]
	}
}

func (b *batches) addNoise(scaled []float32, random *rand.Rand) {
	if noise := b.member.recipe.Noise; noise > 0 {
		for i := range scaled {
			scaled[i] += float32(noise * random.NormFloat64())
		}
	}
}
