package train

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/holdfast/holdfast/internal/array"
)

// Blocks is the default validation split: a fifth of an environment, in one
// block from each tenth. Neighbours in time are alike, so scattered single rows
// would flatter a model. The block's place varies, or ten days of data would
// lose the same hours of every day.
func Blocks(_, row, rows int) bool {
	block := int64(row) * int64(min(rows, 50)) / int64(rows)
	return block%5 == [...]int64{2, 4, 1, 3, 0, 2, 4, 1, 0, 3}[block/5]
}

// LastFifth is the validation split that holds out the end of each environment.
func LastFifth(_, row, rows int) bool { return row >= rows-rows/5 }

// row locates one example in the set.
type row struct{ environment, index int32 }

// group is the rows that the objective treats as one environment, in order.
type group struct {
	name            string
	fit, validation []row
}

func (t *trainer) input(r row) []float32 {
	return t.set.Environments[r.environment].Input(int(r.index))
}

func (t *trainer) target(r row) []float32 {
	return t.set.Environments[r.environment].Target(int(r.index))
}

// split makes one group of each environment.
func (t *trainer) split() error {
	if t.Validation == nil {
		if t.Validation = Blocks; t.Paper {
			t.Validation = LastFifth
		}
	}
	for e, environment := range t.set.Environments {
		g := group{name: environment.Name}
		for i := range environment.Rows {
			if r := (row{int32(e), int32(i)}); t.Validation(e, i, environment.Rows) {
				g.validation = append(g.validation, r)
			} else {
				g.fit = append(g.fit, r)
			}
		}
		if len(g.fit) == 0 {
			return fmt.Errorf("the validation split leaves no row of %q to fit", g.name)
		}
		t.groups = append(t.groups, g)
	}
	if !slices.ContainsFunc(t.groups, func(g group) bool { return len(g.validation) > 0 }) {
		return errors.New("no environment is large enough to spare a row for validation: is --env a column with a value for each row?")
	}
	return nil
}

// merge joins neighbouring groups until there are at most limit.
func merge(groups []group, limit int) []group {
	if len(groups) <= limit {
		return groups
	}
	merged := make([]group, limit)
	for i := range merged {
		run := groups[i*len(groups)/limit : (i+1)*len(groups)/limit]
		if merged[i].name = run[0].name; len(run) > 1 {
			merged[i].name += " to " + run[len(run)-1].name
		}
		for _, g := range run {
			merged[i].fit = append(merged[i].fit, g.fit...)
			merged[i].validation = append(merged[i].validation, g.validation...)
		}
	}
	return merged
}

func fitRows(groups []group) []row {
	var rows []row
	for _, g := range groups {
		rows = append(rows, g.fit...)
	}
	return rows
}

// sample keeps at most limit rows: one from each of that many equal stretches,
// at a place that varies so as not to fall in step with a cycle in the data.
func sample(rows []row, limit int) []row {
	if len(rows) <= limit {
		return rows
	}
	random := rand.New(rand.NewPCG(0, 0))
	edge := func(i int) int { return int(int64(i) * int64(len(rows)) / int64(limit)) }
	kept := make([]row, limit)
	for i := range kept {
		kept[i] = rows[edge(i)+random.IntN(edge(i+1)-edge(i))]
	}
	return kept
}

// sampleSize is how many rows suffice to measure something, within about 16 MB.
func (t *trainer) sampleSize() int {
	return max(200, min(20_000, 4_000_000/max(t.set.InputSize(), array.Size(t.shape), 20*t.answerSize())))
}

// validationRows returns a sample of each group's validation rows, if it has any.
func (t *trainer) validationRows(groups []group) [][]row {
	var parts [][]row
	for _, g := range groups {
		if len(g.validation) > 0 {
			parts = append(parts, sample(g.validation, max(t.sampleSize()/len(groups), 10)))
		}
	}
	return parts
}

// inputs lays the rows' inputs end to end.
func (t *trainer) inputs(rows []row) []float32 {
	values := make([]float32, 0, len(rows)*t.set.InputSize())
	for _, r := range rows {
		values = append(values, t.input(r)...)
	}
	return values
}
