// Package train fits models that must keep working in environments that they
// never saw.
//
// [Fit] takes a [dataset.Set] and returns a [Run], whose model is an ONNX file
// that reads raw values and answers in the user's units. With a network and a
// method named it fits that one model. Whatever is left open, it chooses by
// holding out environments.
package train

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/internal/shard"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/train/dataset"
	"github.com/holdfast/holdfast/train/network"
)

// Method is a training objective. Each adds to the mean of the environments'
// risks, except GroupDRO, which weights them.
type Method string

// The methods. The empty Method compares them all.
const (
	ERM      Method = "erm"      // adds nothing
	IRM      Method = "irm"      // the squared slope of each risk by a multiplier on the output
	REx      Method = "rex"      // the variance of the risks
	IGA      Method = "iga"      // the variance of the risks' gradients
	GroupDRO Method = "groupdro" // moves weight to the worst environment, at a rate set by the penalty
)

var methods = []Method{ERM, IRM, REx, IGA, GroupDRO}

// ParseMethod reads a method's name, or "auto".
func ParseMethod(name string) (Method, error) {
	method := Method(strings.ToLower(name))
	if method == "auto" || method == "" {
		return "", nil
	}
	if !slices.Contains(methods, method) {
		return "", fmt.Errorf("there is no method %q: use auto, erm, irm, rex, iga or groupdro", name)
	}
	return method, nil
}

// Recipe says how to descend. A zero field takes the network's default.
type Recipe struct {
	Steps int
	// Batch is the rows that each environment gives to a step, at most all.
	Batch int
	// Rate is Adam's peak learning rate. It rises briefly, then falls to zero.
	Rate float64
	// Decay is the weight decay, as in AdamW. Negative means none.
	Decay float64
	// Noise is the deviation of Gaussian noise added to the scaled inputs.
	Noise float64
	// Warmup is the share of the steps before the penalty has its full weight.
	Warmup float64
}

// Limits on the settings.
const (
	MinRows  = 10
	MaxSeeds = 100
)

// Options say what to fit. The zero value chooses everything, in memory.
type Options struct {
	// Net is the network. The zero Net compares those that suit the data.
	Net    Net
	Method Method
	// Penalty is the weight of the method's penalty. Zero compares several.
	Penalty float64
	Recipe
	// Seed decides the initial weights and the order of the rows. The same
	// data, options and seed give the same model on any number of cores.
	Seed uint64
	// Seeds above 1 averages that many fits, from Seed upwards, in one model.
	Seeds int

	// Features, if set, puts a graph without weights in front of the network.
	// It becomes part of the model, and its result is what gets scaled.
	Features func(b *network.Builder, input network.Value) network.Value
	// Adjust, if set, changes each prediction in the saved model, and only there.
	Adjust func(b *network.Builder, prediction network.Value) network.Value
	// Outputs, if set, may call b.Output to add outputs after the predictions.
	Outputs func(b *network.Builder, input, features network.Value)
	// Augment, if set, changes a copy of each example as it enters a batch.
	Augment func(x, y []float32, random *rand.Rand)
	// Validation reports whether a row is kept out of fitting, to choose the
	// checkpoint and calibrate. Nil means [Blocks].
	Validation func(environment, row, rows int) bool
	// Paper follows the code of Yuan, Park and Lejeune: no scaling, 50,001 full
	// batches at a constant rate of 0.001, their form of the penalties, and
	// [LastFifth] for validation. Recipe overrides the figures; the anneal step
	// is Warmup times Steps.
	Paper bool

	// Task and Version are handed on to the exported model's manifest.
	Task    string
	Version int64

	// Dir is the run folder. An interrupted fit resumes from it, and a run that
	// it already holds is moved aside. Empty keeps everything in memory.
	Dir string
	// Shard, written I/N, does only that share of the fits, and makes Fit return
	// [ErrShardDone]. A later Fit without Shard merges the shares.
	Shard string
	// Workers is how many cores to use. Zero means all.
	Workers int
	// Progress, if set, shows how far the fitting has come.
	Progress io.Writer
}

var (
	// ErrShardDone is how Fit reports that its shard is finished.
	ErrShardDone = shard.ErrPartial
	// ErrDiverged reports that the weights or the loss stopped being finite.
	ErrDiverged = errors.New("training diverged")
)

// trainer holds what all the fits of one call of Fit share. They only read it.
type trainer struct {
	Options
	set    *dataset.Set
	groups []group
	// features computes Options.Features. It is nil without them.
	features *runtime.Model
	// shape is that of one row of features.
	shape []int
	// targets scales the errors of different targets alike.
	targets moments
	// levels marks the columns that clampLevels holds.
	levels []bool
	// work is the folder for unfinished work. It is empty in memory.
	work string
}

// Fit trains a model on set. If ctx ends first, what was done is kept in the
// run folder, where the same call will find it.
func Fit(ctx context.Context, set *dataset.Set, o Options) (*Run, error) {
	share, err := shard.Parse(o.Shard)
	if err != nil {
		return nil, err
	}
	t, err := newTrainer(set, o)
	if err != nil {
		return nil, err
	}
	s, err := t.newSearch()
	if err != nil {
		return nil, err
	}
	if o.Dir != "" {
		if t.work, err = claimFolder(o.Dir, s.fingerprint()); err != nil {
			return nil, err
		}
	}
	run, err := s.run(ctx, share)
	if o.Dir == "" {
		return run, err
	}
	if err == nil {
		err = run.Save(o.Dir)
	} else if ctx.Err() != nil {
		return nil, interruption{ctx.Err()}
	}
	if err == nil || errors.Is(err, ErrDiverged) {
		discardWork(t.work)
	}
	return run, err
}

// interruption words the end of a context for the user.
type interruption struct{ cause error }

func (i interruption) Unwrap() error { return i.cause }
func (interruption) Error() string {
	return "training was interrupted: run the same command again to resume"
}

func newTrainer(set *dataset.Set, o Options) (*trainer, error) {
	if err := errors.Join(set.Check(), o.Check()); err != nil {
		return nil, err
	}
	switch {
	case len(set.Targets) == 0:
		return nil, errors.New("the data has no target to predict")
	case len(set.Classes) == 1:
		return nil, fmt.Errorf("every row has the class %q: there is nothing to learn", set.Classes[0])
	case set.Rows() < MinRows:
		return nil, fmt.Errorf("training needs at least %d rows, and the data has %d", MinRows, set.Rows())
	case len(set.Environments) == 1 && o.Method != "" && o.Method != ERM:
		return nil, fmt.Errorf("%s compares environments, and the data has one: give a file for each, name their column with --env, or use --method erm", o.Method)
	}
	if o.Net.Check != nil {
		if err := o.Net.Check(set); err != nil {
			return nil, err
		}
	}
	t := &trainer{Options: o, set: set, shape: set.InputShape()}
	if err := t.split(); err != nil {
		return nil, err
	}
	t.targets = t.measureTargets(fitRows(t.groups), false)
	if o.Features == nil {
		return t, nil
	}
	b := network.New(0)
	_, features := t.front(b)
	b.Output("features", features)
	t.shape = features.Shape()
	var err error
	t.features, err = load(b.Build())
	return t, err
}

// Check reports a setting that no data could make right.
func (o *Options) Check() error {
	if method, err := ParseMethod(string(o.Method)); err != nil || method != o.Method {
		return fmt.Errorf("there is no method %q", o.Method)
	}
	usable := func(x float64) bool { return x >= 0 && x <= math.MaxFloat32 }
	switch {
	case !usable(o.Penalty) || !usable(o.Rate) || !usable(o.Noise) || !usable(math.Abs(o.Decay)):
		return errors.New("the penalty, the rate and the noise must be finite, and not negative")
	case o.Steps < 0 || o.Batch < 0 || o.Workers < 0:
		return errors.New("the steps, the batch and the workers cannot be negative")
	case !usable(o.Warmup) || o.Warmup >= 1:
		return errors.New("the warm-up is a share of the steps, from 0 up to 1")
	case o.Seeds < 0 || o.Seeds > MaxSeeds:
		return fmt.Errorf("an ensemble has from 1 to %d seeds", MaxSeeds)
	case o.Penalty > 0 && o.Method == "":
		return errors.New("a penalty belongs to one method: add --method irm, rex, iga or groupdro")
	case o.Batch == 1 && o.Method == IRM:
		return errors.New("irm estimates its penalty from two halves of a batch: use a batch of at least 2")
	}
	_, err := shard.Parse(o.Shard)
	return err
}
