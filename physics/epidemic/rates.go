package epidemic

import (
	"context"

	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
	"github.com/holdfast/holdfast/train/network"
)

// RateNames names the fields of Rates, in order.
var RateNames = [...]string{"birth_rate", "death_rate", "recovery_rate", "contact_rate"}

// rateWindow is how many states the LSTM reads, ending with the one that the rates lead to.
const rateWindow = 7

func (r Rates) values() [len(RateNames)]float64 {
	return [...]float64{r.Birth, r.Death, r.Recovery, r.Contact}
}

// RateError is the mean squared error of an inferred rate, divided by the rate's mean.
type RateError struct {
	Name string  `json:"name"`
	LSTM float64 `json:"lstm"`
	// Constant is the error of always guessing the training mean.
	Constant float64 `json:"constant"`
}

// rateExamples has a row for each step of each epidemic.
func rateExamples(epidemics []Epidemic) dataset.Environment {
	env := dataset.Environment{Name: "usual"}
	for i := range epidemics {
		e := &epidemics[i]
		for t, rates := range e.Rates {
			for past := t + 2 - rateWindow; past <= t+1; past++ {
				s := e.States[max(past, 0)]
				env.X = append(env.X, float32(s.S), float32(s.I), float32(s.R))
			}
			for _, rate := range rates.values() {
				env.Y = append(env.Y, float32(rate))
			}
			env.Rows++
		}
	}
	return env
}

// stepChanges gives the LSTM log(1+state), its change in each step, and the
// change of the whole population, which is births less deaths.
func stepChanges(b *network.Builder, states network.Value) network.Value {
	later := func(x network.Value) network.Value { return b.Slice(x, 0, 1, rateWindow) }
	change := func(x network.Value) network.Value { return b.Sub(later(x), b.Slice(x, 0, 0, rateWindow-1)) }
	logs := b.Log(b.Shift(b.Relu(states), 1))
	return b.Concat(1, change(logs), later(logs), b.Sum(change(states), 1))
}

func (s Study) fitRates(ctx context.Context, epidemics []Epidemic) (*train.Run, error) {
	set := &dataset.Set{
		Schema:       dataset.Schema{Features: columns("S", "I", "R"), Window: rateWindow, Targets: RateNames[:]},
		Environments: []dataset.Environment{rateExamples(epidemics)},
	}
	return train.Fit(ctx, set, train.Options{
		Net: train.LSTM(32), Method: train.ERM, Features: stepChanges, Validation: train.Blocks,
		Recipe: train.Recipe{Steps: 2 * s.steps(), Batch: 64}, Seed: s.Seed, Progress: s.Progress,
	})
}

// resimulate runs the epidemics again under the rates that the LSTM infers from their states.
func resimulate(lstm *train.Run, epidemics []Epidemic, dt float64) ([]Epidemic, error) {
	inferred, err := answers(lstm, rateExamples(epidemics))
	if err != nil {
		return nil, err
	}
	again := make([]Epidemic, len(epidemics))
	for i := range again {
		for t := range again[i].Rates {
			rate := func(k int) float64 { return max(0, float64(inferred[k])) }
			again[i].Rates[t], inferred = Rates{rate(0), rate(1), rate(2), rate(3)}, inferred[len(RateNames):]
		}
		again[i].integrate(dt)
	}
	return again, nil
}

// rateErrors compares inferred rates with the true ones, and with the mean of those trained on.
func rateErrors(trained, truth, inferred []Epidemic) (errors []RateError) {
	for k, name := range RateNames {
		series := func(epidemics []Epidemic) (rates []float64) {
			for i := range epidemics {
				for _, r := range epidemics[i].Rates {
					rates = append(rates, r.values()[k])
				}
			}
			return rates
		}
		constant, actual, guessed := stat.Mean(series(trained), nil), series(truth), series(inferred)
		e, scale := RateError{Name: name}, stat.Mean(actual, nil)*float64(len(actual))
		for i, rate := range actual {
			e.LSTM += (guessed[i] - rate) * (guessed[i] - rate) / scale
			e.Constant += (constant - rate) * (constant - rate) / scale
		}
		errors = append(errors, e)
	}
	return errors
}
