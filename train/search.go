package train

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/holdfast/holdfast/internal/progress"
	"github.com/holdfast/holdfast/internal/shard"
	"github.com/holdfast/holdfast/internal/version"
)

// The size of a search.
const (
	maxFolds   = 5
	maxGroups  = 10   // more environments are joined with their neighbours
	trialSteps = 1500 // the most that a candidate gets by default, until it is chosen
)

// search fits every candidate, then those that it chooses. Naming one model is
// a search with one candidate and no folds.
type search struct {
	*trainer
	candidates []candidate
	// folds each hold out some environments, or one stretch of a lone one.
	folds []fold
	// validation and heldOut are the rows that candidates are scored on: for
	// each group, and for each fold.
	validation, heldOut [][]row
	// environments are the groups before any were joined.
	environments []group
	// graph is the last candidate's untrained model.
	graph []byte
}

type fold struct {
	name string
	fit  []group
}

// trial is the result of one fit.
type trial struct {
	// Fitted is empty for a fold, of which only the answers matter.
	Fitted fitted
	// Answers has, for each clamping, the answers on each list of scored rows.
	Answers  [][][]float32
	Diverged string
}

// task is one fit of a search.
type task struct {
	candidate
	fold int // or everything
	seed uint64
}

// everything is the fold that holds out nothing but validation rows.
const everything = -1

func (t *trainer) newSearch() (*search, error) {
	s := &search{trainer: t, environments: t.groups}
	if t.Net.Build == nil || len(t.objectives(t.Net)) > 1 {
		t.groups = merge(t.groups, maxGroups)
	}
	var err error
	if s.candidates, err = t.candidates(); err != nil {
		return nil, err
	}
	s.validation = t.validationRows(t.groups)
	if len(s.candidates) > 1 && t.cheap() {
		s.makeFolds()
		if s.levels, err = t.levelColumns(); err != nil {
			return nil, err
		}
	}
	// A network that does not suit the data fails here, before the folder is made.
	m, err := t.unfitted(t.objectives(t.nets()[len(t.nets())-1])[0], t.groups)
	if err != nil {
		return nil, err
	}
	net, _, err := t.trainingGraph(&m, t.Seed)
	if err != nil {
		return nil, err
	}
	s.graph = net.Encode()
	return s, nil
}

func (s *search) makeFolds() {
	units := s.groups
	if len(units) == 1 {
		units = stretches(units[0], min(maxFolds, len(units[0].fit)))
	}
	count := min(len(units), maxFolds)
	for i := range count {
		from, to := i*len(units)/count, (i+1)*len(units)/count
		out, rest := merge(units[from:to], 1)[0], slices.Concat(units[:from], units[to:])
		if len(s.groups) == 1 {
			rest = merge(rest, 1)
		}
		s.folds = append(s.folds, fold{name: out.name, fit: rest})
		s.heldOut = append(s.heldOut, sample(slices.Concat(out.fit, out.validation), s.sampleSize()/count))
	}
}

// stretches cuts a group into consecutive parts.
func stretches(g group, count int) []group {
	parts := make([]group, count)
	for i := range parts {
		parts[i] = group{name: fmt.Sprintf("part %d of %d", i+1, count), fit: g.fit[i*len(g.fit)/count : (i+1)*len(g.fit)/count]}
	}
	part := 0
	for _, r := range g.validation {
		for part+1 < count && parts[part+1].fit[0].index < r.index {
			part++
		}
		parts[part].validation = append(parts[part].validation, r)
	}
	return parts
}

// fingerprint is a digest of all that the result depends on. The caller's hooks
// enter by what they do: the graph that they build, and a row that they change.
func (s *search) fingerprint() string {
	h := sha256.New()
	fmt.Fprintln(h, version.String(), s.set.Schema, s.Seed, s.Seeds, s.Paper, s.Recipe)
	h.Write(s.graph)
	for _, c := range s.candidates {
		fmt.Fprintln(h, c.name(), c.recipe, c.logs, c.without, c.net.Raw, c.net.LogTargets)
	}
	var buffer []byte
	write := func(values []float32) {
		for chunk := range slices.Chunk(values, 1<<14) {
			buffer, _ = binary.Append(buffer[:0], binary.LittleEndian, chunk) // float32 always encodes
			h.Write(buffer)
		}
	}
	for i, e := range s.set.Environments {
		fmt.Fprintln(h, e.Rows, e.Starts, s.environments[i].validation)
		write(e.X)
		write(e.Y)
	}
	probes, random := sample(s.groups[0].fit, 16), rand.New(rand.NewPCG(0, 0))
	features, _ := s.featuresOf(probes) // an error would recur in the first fit
	write(features)
	for _, r := range probes {
		if x, y := slices.Clone(s.input(r)), slices.Clone(s.target(r)); s.Augment != nil {
			s.Augment(x, y, random)
			write(append(x, y...))
		}
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:12])
}

// run carries out the search, or its share of the first stage.
func (s *search) run(ctx context.Context, share shard.Share) (*Run, error) {
	if len(s.candidates) == 1 {
		return s.finish(ctx, share, &choice{picks: []*entry{{candidate: s.candidates[0]}}})
	}
	var tasks []task
	for _, c := range s.candidates {
		if s.folds != nil && s.Steps == 0 {
			c.recipe.Steps = min(c.recipe.Steps, trialSteps)
		}
		for fold := everything; fold < len(s.folds); fold++ {
			tasks = append(tasks, task{candidate: c, fold: fold, seed: s.Seed})
		}
	}
	trials, err := s.runTasks(ctx, "comparing", tasks, share)
	if err != nil {
		return nil, err
	}
	chosen, err := s.choose(trials)
	if err != nil {
		return nil, err
	}
	return s.finish(ctx, shard.Share{}, chosen)
}

// runTasks does small fits side by side, and large ones in turn on all cores.
func (s *search) runTasks(ctx context.Context, stage string, tasks []task, share shard.Share) ([]trial, error) {
	plan := shard.Plan{Dir: s.work, Key: stage, Jobs: len(tasks), Share: share, Workers: 1}
	for _, t := range tasks {
		plan.Key += fmt.Sprint(t.name(), t.fold, t.seed)
	}
	together := s.cheap() && len(tasks) > 1
	if together {
		plan.Workers, plan.Progress, plan.Label = s.Workers, s.Progress, stage
	}
	return shard.Run(ctx, plan, func(ctx context.Context, i int) (trial, error) {
		job := fitJob{candidate: tasks[i].candidate, groups: s.groups, seed: tasks[i].seed, workers: 1, charted: tasks[i].fold == everything}
		if s.work != "" {
			job.checkpoint = filepath.Join(s.work, fmt.Sprintf("%s-%d.checkpoint", stage, i))
		}
		if !together {
			label := job.name()
			if len(tasks) > 1 {
				label = fmt.Sprintf("%s %d of %d (%s)", stage, i+1, len(tasks), label)
			}
			job.workers, job.meter = s.Workers, progress.New(s.Progress, label, job.recipe.Steps)
			defer job.meter.Done()
		}
		return s.try(ctx, job, tasks[i].fold)
	})
}

func (s *search) try(ctx context.Context, job fitJob, fold int) (result trial, err error) {
	scored := s.validation
	if fold != everything {
		job.groups, scored = s.folds[fold].fit, s.heldOut[fold:fold+1]
		if len(job.groups) == 1 {
			job.method, job.penalty = ERM, 0 // a lone environment has nothing to agree with
		}
	}
	m := member{candidate: job.candidate}
	if m.fitted, err = s.fit(ctx, job); errors.Is(err, ErrDiverged) {
		return trial{Diverged: err.Error()}, nil
	} else if err != nil {
		return result, err
	}
	if fold == everything {
		result.Fitted = m.fitted
	}
	for _, m.clamping = range s.clampings() {
		answers, err := s.predict(m, scored)
		if err != nil {
			return result, err
		}
		result.Answers = append(result.Answers, answers)
	}
	return result, nil
}

// blends reports whether the search may prepare inputs and average networks.
func (s *search) blends() bool { return s.Net.Build == nil && s.folds != nil }

// clampings lists the ways in which each fit is scored. They need no fit of
// their own, since a clamp changes no training row.
func (s *search) clampings() []clamping {
	switch {
	case !s.blends():
		return []clamping{clampNone}
	case s.levels == nil:
		return []clamping{clampNone, clampAll}
	}
	return []clamping{clampNone, clampLevels, clampAll}
}

// divergence restores the error of a stored trial.
type divergence string

func (d divergence) Error() string { return string(d) }
func (divergence) Unwrap() error   { return ErrDiverged }

// finish fits the chosen networks in full, and joins them into one model.
func (s *search) finish(ctx context.Context, share shard.Share, chosen *choice) (*Run, error) {
	members, err := s.fitMembers(ctx, share, chosen)
	if err != nil {
		return nil, err
	}
	used := members[:len(chosen.picks)*cmp.Or(s.Seeds, 1)]
	var lean *fallback
	if linear := chosen.fallback; linear != nil {
		m := member{candidate: linear.candidate, fitted: linear.full.Fitted, clamping: linear.clamping}
		if lean, err = s.newFallback(m, linear.score, chosen.blend.score); err != nil {
			return nil, err
		}
	}
	net, err := s.assemble(bare(used), lean, true)
	if err != nil {
		return nil, err
	}
	run := &Run{Model: net.Encode(), Schema: s.set.Schema, Task: s.Task, Version: s.Version}
	run.Data, run.HeldOut = s.evidence()
	run.Summary, err = s.summarize(run, chosen, members, len(used))
	return run, err
}

// seeded is a member and the seed that it was fitted from.
type seeded struct {
	member
	seed uint64
}

func bare(list []seeded) []member {
	var members []member
	for _, s := range list {
		members = append(members, s.member)
	}
	return members
}

// fitMembers fits each pick from its own seeds. Where fits are cheap, further
// seeds of the first pick follow, only to show how much the seed matters.
func (s *search) fitMembers(ctx context.Context, share shard.Share, chosen *choice) ([]seeded, error) {
	picks := slices.Repeat(chosen.picks, cmp.Or(s.Seeds, 1))
	if s.folds != nil {
		picks = append(picks, picks[0], picks[0])
	}
	members := make([]seeded, len(picks))
	var tasks []task
	var places []int
	for i, pick := range picks {
		members[i] = seeded{member{candidate: pick.candidate, clamping: pick.clamping}, s.Seed + uint64(i)}
		if curve := pick.full.Fitted.Curve; i == 0 && len(curve) > 0 && curve[len(curve)-1].Step == pick.recipe.Steps {
			members[i].fitted = pick.full.Fitted
			continue
		}
		tasks, places = append(tasks, task{candidate: pick.candidate, fold: everything, seed: members[i].seed}), append(places, i)
	}
	trials, err := s.runTasks(ctx, "fitting", tasks, share)
	for i, result := range trials {
		if members[places[i]].fitted = result.Fitted; result.Diverged != "" {
			return nil, divergence(result.Diverged)
		}
	}
	return members, err
}
