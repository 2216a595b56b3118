package search

import (
	"cmp"
	"context"
	"slices"

	"github.com/holdfast/holdfast/internal/shard"
	"github.com/holdfast/holdfast/train/internal/learn"
)

// Member is one fitted model in the average.
type Member struct {
	*Entry
	*learn.Model
	Seed uint64
	// Share is its part of the entry's weight.
	Share float64
	// trial is its fit to fewer rows, with a curve of validation errors, or nil.
	trial *learn.Model
}

// Trees share what the networks leave of modelBytes, but at least leastTreeBytes. One member has at most memberBytes.
const modelBytes, leastTreeBytes, memberBytes = 1_600_000, 500_000, 500_000

// claim is a member's part in the answers, and so in the space.
func (m Member) claim() float64 { return m.Share * (m.Weight + m.WeightAlone/4) }

// fitMembers fits each chosen entry to every row that may be fitted, from each of its seeds.
func (s *Search) fitMembers(ctx context.Context, out *Outcome) error {
	treeBytes, claims := modelBytes-s.signalBytes(out), 0.0
	for _, e := range out.Entries {
		for seed := range s.seedsOf(e) {
			m := Member{Entry: e, Seed: s.Seed + uint64(seed), Share: 1 / float64(s.seedsOf(e))}
			if len(e.models) > 0 {
				m.trial = e.models[min(seed, len(e.models)-1)]
			}
			if s.Validates && seed < len(e.models) {
				m.Model = m.trial
			}
			if out.Members = append(out.Members, m); e.Kind == learn.Trees {
				claims += m.claim()
			} else if e.Kind == learn.SmallMLP {
				treeBytes -= 4 * 70 * (s.tables[e.View].Width + 70)
			}
		}
	}
	var tasks []task
	tables := map[*learn.View]*learn.Table{}
	for _, m := range out.Members {
		if m.Model == nil {
			job, err := s.finalJob(m, tables)
			if err != nil {
				return err
			}
			job.MaxBytes = int(min(memberBytes, float64(max(treeBytes, leastTreeBytes))*m.claim()/max(claims, m.claim())))
			tasks = append(tasks, task{m.Candidate, job})
		}
	}
	trials, err := s.runTasks(ctx, "fitting", tasks, shard.Share{})
	for _, t := range trials {
		if t.Diverged != "" {
			return divergence(t.Diverged)
		}
		m := &out.Members[slices.IndexFunc(out.Members, func(m Member) bool { return m.Model == nil })]
		if m.Model = t.Model; m.trial != nil && !s.Validates {
			m.Curve = m.trial.Curve
		}
	}
	return err
}

// finalJob is a member's last fit. It keeps any table of all the rows that it makes in tables.
func (s *Search) finalJob(m Member, tables map[*learn.View]*learn.Table) (job learn.Job, err error) {
	job = learn.Job{Table: s.tables[m.View], Setting: m.Entry.Setting, Seed: m.Seed}
	if s.Validates {
		job.Groups, job.HeldOut, job.Validates = s.folds[0].fit, s.folds[0].heldOut, true
		return job, nil
	}
	if m.trial != nil {
		job.Until = m.trial.Kept
	}
	if len(s.sample.Examples) < len(s.data.Examples) {
		if tables[m.View] == nil {
			if tables[m.View], err = learn.NewTable(s.data.Subset(learn.Sample(s.data.All(), cmp.Or(m.MaxRows, learn.MaxTableValues/job.Width))), m.View); err != nil {
				return job, err
			}
		}
		job.Table = tables[m.View]
	}
	job.Groups = job.ByEnvironment(job.All())
	return job, nil
}

// seedsOf is how many fits stand for an entry. A network's seeds differ enough for
// an automatic average to take several.
func (s *Search) seedsOf(e *Entry) int {
	_, exact := e.Learner.(learn.Linear)
	switch {
	case e.Weight+e.WeightAlone == 0:
		return 0
	case exact:
		return 1
	case s.averages() && e.Kind == learn.SmallMLP && !s.readsSignal(e.View):
		return max(s.Seeds, 1) * (1 + int(min(10*e.Weight, 2)))
	}
	return max(s.Seeds, 1)
}
