package train

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/google/renameio/v2/maybe"
	"gonum.org/v1/gonum/stat"

	"github.com/holdfast/holdfast/internal/descent"
	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/internal/lower"
	"github.com/holdfast/holdfast/internal/progress"
)

// fitted is what fitting one network gives.
type fitted struct {
	Scaling scaling
	Targets moments
	Weights map[string][]float32
	// Sharpness multiplies each target's class scores: one over the temperature.
	Sharpness []float32
	Curve     []Point
	// Kept is the step whose weights these are, and Risk their validation risk.
	Kept int
	Risk float64
}

// Point is one check during a fit.
type Point struct {
	Step int `json:"step"`
	// Training is the mean loss of the batches since the last check.
	Training float64 `json:"training"`
	// Validation is the mean over environments of the squared error: of
	// standardised targets, or of class probabilities (the Brier score).
	Validation float64 `json:"validation"`
	Penalty    float64 `json:"penalty"`
}

// fitJob is one network to fit.
type fitJob struct {
	candidate
	groups  []group
	seed    uint64
	workers int
	// charted asks for the whole validation curve, not only what the choice needs.
	charted bool
	// checkpoint is the file that keeps an unfinished fit, if any.
	checkpoint string
	meter      *progress.Meter
}

// fitState is all that a checkpoint holds.
type fitState struct {
	Step    int
	Current [][]float32
	Descent []byte
	Best    fitted
	// Loss and Penalty are sums since the last check.
	Loss, Penalty float64
}

// fitter runs one fitJob.
type fitter struct {
	*trainer
	job        fitJob
	state      fitState
	names      []string // of the weights
	descent    *descent.Descent
	batches    *batches
	validation [][]row
}

var objectives = map[Method]descent.Method{ERM: descent.ERM, IRM: descent.IRM, REx: descent.REx, IGA: descent.IGA, GroupDRO: descent.GroupDRO}

// fit trains one network, and returns its best checkpoint.
func (t *trainer) fit(ctx context.Context, job fitJob) (fitted, error) {
	f, err := t.newFitter(job)
	if err != nil {
		return fitted{}, err
	}
	if err := f.resume(); err != nil {
		return fitted{}, err
	}
	job.meter.Add(f.state.Step)
	const checkpointInterval = 5 * time.Second
	for saved := time.Now(); f.state.Step < job.recipe.Steps; job.meter.Add(1) {
		if stopped := ctx.Err(); stopped != nil || time.Since(saved) > checkpointInterval {
			if err := errors.Join(f.save(), stopped); err != nil {
				return fitted{}, err
			}
			saved = time.Now()
		}
		if err := f.step(); err != nil {
			return fitted{}, err
		}
	}
	if t.classifies() && !t.Paper {
		err = f.calibrate()
	}
	return f.state.Best, err
}

// unfitted returns a member that has its scalings, and no weights yet.
func (t *trainer) unfitted(c candidate, groups []group) (m member, err error) {
	rows := fitRows(groups)
	m = member{candidate: c, fitted: fitted{Targets: t.measureTargets(rows, c.net.LogTargets)}}
	if c.net.LogTargets && (t.classifies() || !drift.AllFinite(m.Targets.Mean)) {
		return m, fmt.Errorf("%s needs targets that are numbers above 0", c.net.Name)
	}
	if t.Paper {
		n := len(t.set.Targets)
		m.Targets = moments{Mean: make([]float32, n), Deviation: slices.Repeat([]float32{1}, n)}
	} else if !c.net.Raw {
		m.Scaling, err = t.measureScaling(c, rows)
	}
	return m, err
}

func (t *trainer) newFitter(job fitJob) (*fitter, error) {
	m, err := t.unfitted(job.candidate, job.groups)
	if err != nil {
		return nil, err
	}
	net, hasLoss, err := t.trainingGraph(&m, job.seed)
	if err != nil {
		return nil, err
	}
	lowered, err := lower.File(net.Encode(), net.Weights...)
	if err != nil {
		return nil, err
	}
	f := &fitter{trainer: t, job: job, names: net.Weights, state: fitState{Best: m.fitted}, validation: t.validationRows(job.groups)}
	if f.batches, err = t.newBatches(&m, job.groups, job.seed); err != nil {
		return nil, err
	}
	trained := descent.Network{Input: lowered.Input, Outputs: lowered.Outputs, Weights: lowered.Weights}
	if last := len(trained.Outputs) - 1; hasLoss {
		trained.Outputs, trained.Extra = trained.Outputs[:last], trained.Outputs[last]
	}
	f.descent, err = descent.New(trained, descent.Options{
		Method: objectives[job.method], Classify: t.classifies(), Rows: f.batches.sizes(),
		Minibatch: f.batches.partial(), Workers: job.workers, Paper: t.Paper,
	})
	if err != nil {
		return nil, err
	}
	f.setWeights(net.Values())
	return f, nil
}

func (f *fitter) setWeights(values [][]float32) {
	for i, weights := range f.descent.Weights() {
		copy(weights, values[i])
	}
}

// settings is the schedule of the rate and the penalty.
func (f *fitter) settings() descent.Settings {
	r := f.job.recipe
	s := descent.Settings{Rate: r.Rate, Decay: max(r.Decay, 0), Penalty: f.job.penalty}
	done := (float64(f.state.Step) + 0.5) / float64(r.Steps)
	if f.Paper {
		if done < r.Warmup {
			s.Penalty *= 1e-4
		}
		return s
	}
	s.Rate *= min(1, done/0.03) * (1 + math.Cos(math.Pi*done)) / 2
	// A sudden penalty would throw Adam, whose step sizes adapt slowly.
	s.Penalty *= math.Pow(1e-4, max(0, 1-done/r.Warmup))
	if f.job.net.kind != kindLinear && f.job.method != GroupDRO {
		// A strong penalty's gradient is noisy on small batches, and would kill units.
		s.Rate /= max(1, math.Sqrt(min(s.Penalty, 400)/4))
	}
	return s
}

func (f *fitter) step() error {
	if err := f.batches.fill(f.descent, f.state.Step); err != nil {
		return err
	}
	report := f.descent.Step(f.settings())
	s, steps := &f.state, f.job.recipe.Steps
	s.Step++
	s.Loss += stat.Mean(report.Risks, nil)
	s.Penalty += report.Penalty
	if total := s.Loss + s.Penalty; math.IsNaN(total) || math.IsInf(total, 0) {
		return f.diverged()
	}
	if interval := min(max(steps/20, 1), 500); s.Step%interval == 0 || s.Step == steps {
		return f.check()
	}
	return nil
}

func (f *fitter) diverged() error {
	return fmt.Errorf("%w at step %d of %s: lower --rate or --penalty, or look for extreme values in the data", ErrDiverged, f.state.Step, f.job.name())
}

// check measures the validation risk, and keeps the weights if they are the best.
func (f *fitter) check() error {
	s := &f.state
	now := member{candidate: f.job.candidate, fitted: s.Best}
	now.Weights = map[string][]float32{}
	for i, weights := range f.descent.Weights() {
		if now.Weights[f.names[i]] = slices.Clone(weights); !drift.AllFinite(weights) {
			return f.diverged()
		}
	}
	risk := 0.0
	if len(f.validation) > 0 && (f.job.charted || f.settled()) {
		answers, err := f.predict(now, f.validation)
		if err != nil {
			return err
		}
		risk = stat.Mean(f.risks(answers, f.validation), nil)
	}
	if math.IsNaN(risk) || math.IsInf(risk, 0) {
		return f.diverged()
	}
	steps := float64(s.Step)
	if n := len(s.Best.Curve); n > 0 {
		steps -= float64(s.Best.Curve[n-1].Step)
	}
	s.Best.Curve = append(s.Best.Curve, Point{Step: s.Step, Training: s.Loss / steps, Validation: risk, Penalty: s.Penalty / steps})
	s.Loss, s.Penalty = 0, 0
	if f.settled() && (s.Best.Weights == nil || risk <= s.Best.Risk) {
		s.Best.Weights, s.Best.Kept, s.Best.Risk = now.Weights, s.Step, risk
	}
	f.job.meter.Note(fmt.Sprintf("validation loss %.4g", risk))
	return nil
}

// settled reports whether the current weights may be kept. Validation error
// alone would prefer those from before a penalty has had its effect; and a
// linear model gains nothing by stopping early.
func (f *fitter) settled() bool {
	from := 0.0
	switch {
	case f.Paper:
		from = f.job.recipe.Warmup
	case f.job.net.kind == kindLinear:
		from = 1
	case f.job.method != ERM:
		from = max(0.75, f.job.recipe.Warmup)
	}
	return float64(f.state.Step) >= from*float64(f.job.recipe.Steps)
}

// calibrate finds the temperature that makes the validation labels likeliest.
func (f *fitter) calibrate() error {
	rows := slices.Concat(f.validation...)
	if len(rows) < 100 {
		return nil
	}
	answers, err := f.predict(member{candidate: f.job.candidate, fitted: f.state.Best}, [][]row{rows})
	if err != nil {
		return err
	}
	classes := len(f.set.Classes)
	for j := range f.set.Targets {
		logs, labels := make([][]float64, len(rows)), make([]int, len(rows))
		for i, r := range rows {
			logs[i] = takeLogs(column(answers[0][i*f.answerSize()+j*classes:][:classes], 0, 1), 1e-30)
			labels[i] = int(f.target(r)[j])
		}
		f.state.Best.Sharpness = append(f.state.Best.Sharpness, bestSharpness(logs, labels))
	}
	return nil
}

// bestSharpness bisects the slope of the log loss, which is convex. The upper
// bound is low because validation rows that are all right ask for certainty.
func bestSharpness(logs [][]float64, labels []int) float32 {
	low, high := 0.1, 1.5
	for range 10 {
		middle, slope := (low+high)/2, 0.0
		for i, scores := range logs {
			var total, weighted float64
			for _, score := range scores {
				p := math.Exp(middle * score)
				total, weighted = total+p, weighted+p*score
			}
			slope += weighted/total - scores[labels[i]]
		}
		if slope > 0 {
			high = middle
		} else {
			low = middle
		}
	}
	return float32(low+high) / 2
}

func (f *fitter) save() (err error) {
	if f.job.checkpoint == "" {
		return nil
	}
	f.state.Current = f.descent.Weights()
	if f.state.Descent, err = f.descent.MarshalBinary(); err != nil {
		return err
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(f.state); err != nil {
		return err
	}
	return maybe.WriteFile(f.job.checkpoint, encoded.Bytes(), 0o644)
}

// resume goes on from the checkpoint. Without a readable one the fit starts
// afresh, which gives the same result.
func (f *fitter) resume() error {
	var state fitState
	encoded, err := os.ReadFile(f.job.checkpoint)
	if readable := cmp.Or(err, gob.NewDecoder(bytes.NewReader(encoded)).Decode(&state)) == nil; !readable {
		return nil
	}
	f.state = state
	f.setWeights(state.Current)
	return f.descent.UnmarshalBinary(state.Descent)
}
