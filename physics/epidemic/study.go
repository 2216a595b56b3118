package epidemic

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/holdfast/holdfast/internal/progress"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
)

// The lengths of a step at which the study runs.
const (
	// WrittenStep is the paper's, read literally.
	WrittenStep = 1
	// FittedStep was found by search, as the one that gives the paper's accuracy.
	FittedStep = 0.02
)

const (
	// epidemicsInSet is the size of the training set, and of each test set.
	epidemicsInSet = 100
	// spans is the number of three-state spans in an epidemic.
	spans = Steps - 2
)

// polarities are the classes of the study's classifiers.
var polarities = []string{"negative", "positive"}

// Study is the paper's experiment, at one length of step.
type Study struct {
	Step float64
	// Rounds is the number of training and test sets. Zero means the paper's 20.
	Rounds int
	// TrainingSteps is that of each classifier. Zero means 20 epochs.
	TrainingSteps int
	Seed          uint64
	Progress      io.Writer
}

// Findings are a study's results. Each list has an accuracy for every round.
type Findings struct {
	Step float64 `json:"step"`
	// Rates are measured on new epidemics of the usual kind.
	Rates         []RateError `json:"rates"`
	PositiveShare float64     `json:"positive_share"`
	// Raw is the MLP on nine states, and Signs the MLP on six loop signs.
	Raw   []float64 `json:"raw"`
	Signs []float64 `json:"signs"`
	// Pipeline is Signs, trained on epidemics simulated again from the LSTM's rates.
	Pipeline []float64 `json:"pipeline"`
	// Ceiling is the accuracy of the best table from six signs to a polarity,
	// chosen on the test sets themselves. No classifier of signs can beat it.
	Ceiling float64 `json:"ceiling"`
	// T and P are Student's test of Signs against Raw.
	T float64 `json:"t"`
	P float64 `json:"p"`
	// Classifier is the first round's MLP on loop signs, ready to export.
	Classifier *train.Run `json:"-"`
}

func (s Study) steps() int { return cmp.Or(s.TrainingSteps, 20*epidemicsInSet*spans/128) }

// CheckStep refuses a step that the SIR model cannot be run with.
func CheckStep(step float64) error {
	// The population of a shifted epidemic grows with the step, and the work with its square.
	const least, most = 1e-4, 5
	if !(step >= least && step <= most) {
		return fmt.Errorf("the step must be from %v to %v, not %v", least, most, step)
	}
	return nil
}

// Run trains the three classifiers and the LSTM, and tests them on shifted epidemics.
func (s Study) Run(ctx context.Context) (*Findings, error) {
	if err := CheckStep(s.Step); err != nil {
		return nil, err
	}
	first := SimulateSIR(0, epidemicsInSet, s.Step, false, s.Seed)
	lstm, err := s.fitRates(ctx, first)
	if err != nil {
		return nil, err
	}
	f, rounds := &Findings{Step: s.Step}, cmp.Or(s.Rounds, 20)
	meter := progress.New(s.Progress, fmt.Sprint("rounds at step ", s.Step), rounds)
	defer meter.Done()
	var table lookup
	// Every round trains afresh. A few patterns of signs are rare in training and
	// common after the shift, so the luck of one training set is worth 0.015.
	for round := 1; round <= rounds; round++ {
		usual := SimulateSIR(round*epidemicsInSet, epidemicsInSet, s.Step, false, s.Seed)
		shifted := SimulateSIR(round*epidemicsInSet, epidemicsInSet, s.Step, true, s.Seed)
		inferred, err := resimulate(lstm, usual, s.Step)
		if err != nil {
			return nil, err
		}
		_, raw, rawErr := s.classify(ctx, rawStates, usual, shifted)
		_, pipeline, pipelineErr := s.classify(ctx, loopSigns, inferred, shifted)
		classifier, signs, err := s.classify(ctx, loopSigns, usual, shifted)
		if err := cmp.Or(rawErr, pipelineErr, err); err != nil {
			return nil, err
		}
		if round == 1 {
			f.Rates, f.Classifier = rateErrors(first, usual, inferred), classifier
		}
		f.Raw, f.Pipeline, f.Signs = append(f.Raw, raw), append(f.Pipeline, pipeline), append(f.Signs, signs)
		table.add(shifted)
		meter.Add(1)
	}
	f.PositiveShare, f.Ceiling = table.shares()
	f.T, f.P = studentTest(f.Signs, f.Raw)
	return f, nil
}

// view is what a classifier sees of the span that starts at state t.
type view struct {
	columns []string
	append  func(x []float32, e *Epidemic, t int) []float32
}

var (
	loopSigns = view{signColumns(), func(x []float32, e *Epidemic, t int) []float32 {
		signs := e.LoopSigns(t)
		return append(x, signs[:]...)
	}}
	rawStates = view{[]string{"S0", "I0", "R0", "S1", "I1", "R1", "S2", "I2", "R2"}, func(x []float32, e *Epidemic, t int) []float32 {
		for _, s := range e.States[t : t+3] {
			x = append(x, float32(s.S/Population), float32(s.I/Population), float32(s.R/Population))
		}
		return x
	}}
)

func signColumns() (names []string) {
	for _, loop := range LoopNames {
		names = append(names, "sign_"+loop)
	}
	return names
}

func columns(names ...string) (features []dataset.Feature) {
	for _, name := range names {
		features = append(features, dataset.Feature{Name: name})
	}
	return features
}

func (v view) examples(epidemics []Epidemic) dataset.Environment {
	env := dataset.Environment{Name: "usual", Rows: len(epidemics) * spans}
	for i := range epidemics {
		for t := range spans {
			env.X = v.append(env.X, &epidemics[i], t)
			env.Y = append(env.Y, float32(indicator(epidemics[i].Phase(t).Positive())))
		}
	}
	return env
}

// classify trains an MLP, and returns its accuracy on the shifted epidemics.
func (s Study) classify(ctx context.Context, v view, training, shifted []Epidemic) (*train.Run, float64, error) {
	set := &dataset.Set{
		Schema:       dataset.Schema{Features: columns(v.columns...), Targets: []string{"polarity"}, Classes: polarities},
		Environments: []dataset.Environment{v.examples(training)},
	}
	net := train.MLP(32, 32)
	net.Raw = true
	run, err := train.Fit(ctx, set, train.Options{
		Net: net, Method: train.ERM, Recipe: train.Recipe{Steps: s.steps(), Batch: 128, Rate: 0.003, Decay: -1},
		Validation: train.Blocks, Seed: s.Seed, Task: "loop-polarity",
	})
	if err != nil {
		return nil, 0, err
	}
	test := v.examples(shifted)
	probabilities, err := answers(run, test)
	if err != nil {
		return nil, 0, err
	}
	right := 0.0
	for i, positive := range test.Y {
		right += indicator((probabilities[2*i+1] > 0.5) == (positive == 1))
	}
	return run, right / float64(test.Rows), nil
}

// answers returns a model's first output for every example.
func answers(run *train.Run, examples dataset.Environment) ([]float32, error) {
	model, err := run.Load()
	if err != nil {
		return nil, err
	}
	output := make([]float32, examples.Rows*model.OutputSize())
	return output, model.NewSession().Run(output, examples.X)
}

// lookup counts the negative and positive spans that have each pattern of signs.
type lookup [1 << loopCount][2]float64

func (l *lookup) add(epidemics []Epidemic) {
	for i := range epidemics {
		for t := range spans {
			pattern := 0
			for _, sign := range epidemics[i].LoopSigns(t) {
				pattern = 2*pattern + int(sign+1)/2
			}
			l[pattern][int(indicator(epidemics[i].Phase(t).Positive()))]++
		}
	}
}

// shares returns the spans that are positive, and those that agree with their pattern's majority.
func (l *lookup) shares() (positive, majority float64) {
	var all float64
	for _, counts := range l {
		all, positive, majority = all+counts[0]+counts[1], positive+counts[1], majority+max(counts[0], counts[1])
	}
	return positive / all, majority / all
}

// studentTest compares the means of two samples of one size, two-sided.
func studentTest(a, b []float64) (t, p float64) {
	meanA, varianceA := stat.MeanVariance(a, nil)
	meanB, varianceB := stat.MeanVariance(b, nil)
	n := float64(len(a))
	t = (meanA - meanB) / math.Sqrt((varianceA+varianceB)/n)
	return t, 2 * distuv.StudentsT{Sigma: 1, Nu: 2*n - 2}.CDF(-math.Abs(t))
}
