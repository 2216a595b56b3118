package epidemic

import (
	"cmp"
	"context"
	"io"

	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
)

// Training says how to train a polarity model. The zero value gives the built-in one.
type Training struct {
	// Method is ERM unless named. The others need a Penalty.
	Method  train.Method
	Penalty float64
	// Feeds is how many are simulated in each regime.
	Feeds, Steps int
	Seed         uint64
	Progress     io.Writer
}

// recipe is the default training of a period's model.
type recipe struct {
	// regimes are the environments. One that is named twice counts twice.
	regimes      []string
	feeds, days  int
	widths       []int
	steps, batch int
}

var recipes = map[*Period]recipe{
	Daily: {
		regimes: []string{"cases", "irregular", "active", "hospital", "seasonal", "emerging"},
		feeds:   1000, days: 400, widths: []int{96, 48}, steps: 20_000, batch: 128,
	},
	Weekly: {
		regimes: []string{"seasonal", "seasonal", "seasonal", "cases", "hospital", "emerging"},
		feeds:   2000, days: 2 * daysInYear, widths: []int{64, 32}, steps: 15_000, batch: 128,
	},
}

// Train fits a polarity model on simulated feeds alone, with each regime as an
// environment. The labels come from the noisy counts, as they do for real feeds.
func (p *Period) Train(ctx context.Context, t Training) (*train.Run, error) {
	recipe := recipes[p]
	set := &dataset.Set{Schema: p.schema()}
	feeds, index := cmp.Or(t.Feeds, recipe.feeds), trainingFeeds
	for _, name := range recipe.regimes {
		regime, err := RegimeNamed(name)
		if err != nil {
			return nil, err
		}
		env := dataset.Environment{Name: name}
		ties := newRandom(t.Seed, 0)
		count, days := feeds, recipe.days
		if regime.disease.novel {
			// Only its first wave is unlike the other regimes.
			count, days = feeds*days/firstWaveDays, firstWaveDays
		}
		for range count {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			p.addExamples(&env, feed.New(&set.Schema, false), p.Sum(regime.Simulate(days, t.Seed, index)), ties)
			index++
		}
		set.Environments = append(set.Environments, env)
	}
	return train.Fit(ctx, set, train.Options{
		Net: train.MLP(recipe.widths...), Method: cmp.Or(t.Method, train.ERM), Penalty: t.Penalty,
		Recipe:   train.Recipe{Steps: cmp.Or(t.Steps, recipe.steps), Batch: recipe.batch, Rate: 0.004, Decay: 0.02},
		Features: p.features, Outputs: p.watch, Adjust: favourPolarity,
		Validation: train.Blocks, Seed: t.Seed, Task: p.Name, Progress: t.Progress,
	})
}

// trainingFeeds is the first index of the feeds that are trained on, far from
// those that a user simulates to test with.
const trainingFeeds = 1 << 30

const firstWaveDays = 140

// addExamples appends the windows of a series of counts.
func (p *Period) addExamples(env *dataset.Environment, f *feed.Feed, counts []float64, ties random) {
	var series feed.Series
	for t := range counts {
		out := f.Add(&series, &schema.Reading{Values: counts[t : t+1]})
		if out.Input == nil {
			continue
		} else if p.phaseAt(counts, t+p.week()) == Unknown {
			return
		}
		var phases [horizonCount]float32
		for horizon, weeks := range horizonWeeks {
			phase := p.phaseAt(counts, t+weeks*p.week())
			if phase == Flat {
				// Counts that stand still teach the model to be unsure.
				phase = Phase(ties.IntN(int(Flat)))
			}
			phases[horizon] = float32(phase)
		}
		env.AddWindow(out.Input, out.Fresh, phases[:]...)
	}
}
