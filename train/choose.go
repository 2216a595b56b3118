package train

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// blendSize is how many networks an automatic choice averages.
const blendSize = 5

// entry is a candidate with one clamping, and how well it did.
type entry struct {
	candidate
	clamping clamping
	full     trial
	// validation and heldOut are its answers on the search's scored rows.
	validation, heldOut [][]float32
	// score is the risk expected in the next environment, charge included.
	score, charge float64
	// inherited is the least that its charge can be.
	inherited float64
}

func (e *entry) name() string {
	return e.candidate.name() + [...]string{clampLevels: ", levels clamped", clampAll: ", clamped"}[e.clamping]
}

func (e *entry) linear() bool { return e.net.kind == kindLinear }

// choice is the outcome of a search.
type choice struct {
	// entries are all that were fitted, best first.
	entries  []*entry
	diverged []string
	// onlyStable means that entries which read unstable inputs were ruled out,
	// and onlyLinear that networks were.
	onlyStable, onlyLinear bool
	// picks are averaged, and blend is how that average did. An entry that is
	// picked twice is fitted from two seeds.
	picks    []*entry
	blend    *entry
	fallback *entry
}

func (s *search) choose(trials []trial) (*choice, error) {
	c := &choice{}
	for i, candidate := range s.candidates {
		own := trials[i*(len(s.folds)+1):][:len(s.folds)+1]
		before := len(c.entries)
		for variant, clamping := range s.clampings() {
			if slices.ContainsFunc(own, func(t trial) bool { return t.Diverged != "" }) {
				break
			}
			e := &entry{candidate: candidate, clamping: clamping, full: own[0], validation: own[0].Answers[variant]}
			for _, fold := range own[1:] {
				e.heldOut = append(e.heldOut, fold.Answers[variant][0])
			}
			if s.rate(e); !math.IsNaN(e.score) && !math.IsInf(e.score, 0) {
				c.entries = append(c.entries, e)
			}
		}
		if len(c.entries) == before {
			c.diverged = append(c.diverged, candidate.name())
		}
	}
	s.inheritCharges(c.entries)
	slices.SortStableFunc(c.entries, func(a, b *entry) int { return cmp.Compare(a.score, b.score) })
	c.onlyStable = s.prefersStable(c.entries)
	eligible := slices.DeleteFunc(slices.Clone(c.entries), func(e *entry) bool { return e.reference || c.onlyStable != (e.without != nil) })
	if len(eligible) == 0 {
		return nil, divergence("training diverged for every candidate: lower --rate, or look for extreme values in the data")
	}
	if c.picks, c.blend = eligible[:1:1], eligible[0]; !s.blends() {
		return c, nil
	}
	if i := slices.IndexFunc(eligible, (*entry).linear); i > 0 && !s.clearlyBetter(eligible[0], eligible[i]) {
		eligible = slices.DeleteFunc(eligible, func(e *entry) bool { return !e.linear() })
		c.onlyLinear, c.picks, c.blend = true, eligible[:1:1], eligible[0]
	}
	s.extend(c, eligible)
	return c, nil
}

// clearlyBetter reports whether a's lead over b is more than the luck of a few
// folds: it is over a twentieth, and the validation rows agree.
func (s *search) clearlyBetter(a, b *entry) bool {
	known := func(e *entry) float64 { return stat.Mean(s.risks(e.validation, s.validation), nil) }
	return a.score < 0.95*b.score && known(a) < known(b)
}

// prefersStable reports whether to do without the inputs found unstable. ERM is
// the judge, for a penalty can hide such an input and still use it.
func (s *search) prefersStable(entries []*entry) bool {
	i := slices.IndexFunc(entries, func(e *entry) bool { return e.method == ERM && e.without != nil })
	j := slices.IndexFunc(entries, func(e *entry) bool { return e.method == ERM && e.without == nil })
	if i < 0 || j < 0 || entries[i].score < 0.9*entries[j].score {
		return i >= 0
	}
	// Those inputs may help in every known environment. They go all the same if they
	// alone make the risks uneven, and most of what can be explained stays.
	stable, all := entries[i].validation, entries[j].validation
	spread := func(answers [][]float32) float64 { return stat.PopStdDev(s.risks(answers, s.validation), nil) }
	return entries[i].without.invariant && spread(stable) < spread(all)/2 &&
		s.total(stable, s.validation, explained) > s.total(all, s.validation, explained)/2
}

// inheritCharges passes some of ERM's charge on to each penalised fit of the same
// network. A penalty removes the signs of instability from its own environments
// sooner than the cause, so only a strong one earns the whole benefit.
func (s *search) inheritCharges(entries []*entry) {
	for _, e := range entries {
		i := slices.IndexFunc(entries, func(erm *entry) bool { return erm.plain() && erm.net.Name == e.net.Name })
		if e.method != ERM && i >= 0 {
			e.inherited = entries[i].charge / (1 + e.penalty/penalties[e.method][0])
			s.rate(e)
		}
	}
}

// rate scores an entry by its risk where it was not fitted, and its instability.
func (s *search) rate(e *entry) {
	switch e.score = cautious(s.risks(e.validation, s.validation)); {
	case s.folds == nil:
	case len(s.groups) == 2:
		// Holding out one of two leaves no penalty at work, so only the
		// validation rows can tell the methods apart.
		e.score = (e.score + cautious(s.risks(e.heldOut, s.heldOut))) / 2
	default:
		e.score = cautious(s.risks(e.heldOut, s.heldOut))
	}
	if s.Method != ERM && !s.Paper {
		e.charge = max(e.inherited, s.total(e.validation, s.validation, func(environments []agreement) float64 {
			return charge(instability(environments), environments)
		}))
	}
	e.score += e.charge
}

// extend grows the best entry into an average, each time adding whichever helps
// most (Caruana's ensemble selection), and gives it a fallback.
func (s *search) extend(c *choice, eligible []*entry) {
	best := eligible[0]
	// An average can hide an unstable member from the score, but not from a far environment.
	eligible = slices.DeleteFunc(eligible, func(e *entry) bool {
		return e.charge > best.charge+best.score/4 && !c.onlyStable
	})
	near := func(margin float64) []*entry {
		return slices.DeleteFunc(slices.Clone(eligible), func(e *entry) bool { return e.score > best.score*(1+margin) })
	}
	// The next environment may lie farther off than any held-out one, so of the
	// entries that are about as good, those fitted with most noise get two places.
	wary := near(0.15)
	noise := slices.MaxFunc(wary, func(a, b *entry) int { return cmp.Compare(a.recipe.Noise, b.recipe.Noise) }).recipe.Noise
	wary = slices.DeleteFunc(wary, func(e *entry) bool { return e.recipe.Noise < noise })
	for len(c.picks) < blendSize {
		pool := near(0.5)
		if len(c.picks) <= 2 {
			pool = wary
		}
		var pick, blend *entry
		for _, e := range pool {
			share := 1 / float32(len(c.picks)+1)
			mixed := &entry{validation: mix(c.blend.validation, e.validation, share), heldOut: mix(c.blend.heldOut, e.heldOut, share)}
			mixed.inherited = c.blend.inherited + float64(share)*(e.inherited-c.blend.inherited)
			if s.rate(mixed); blend == nil || mixed.score < blend.score {
				pick, blend = e, mixed
			}
		}
		c.picks, c.blend = append(c.picks, pick), blend
	}
	flexible := slices.ContainsFunc(c.picks, func(e *entry) bool { return !e.linear() })
	if !flexible && count(c.picks, best) == len(c.picks) {
		c.picks = c.picks[:1] // seeds make no difference to a linear fit
	}
	if i := slices.IndexFunc(eligible, (*entry).linear); i >= 0 && flexible && len(s.shape) == 1 {
		c.fallback = eligible[i]
	}
}

// mix returns a moved towards b by the given share.
func mix(a, b [][]float32, share float32) [][]float32 {
	mixed := make([][]float32, len(a))
	for p := range a {
		mixed[p] = make([]float32, len(a[p]))
		for i, x := range a[p] {
			mixed[p][i] = x + share*(b[p][i]-x)
		}
	}
	return mixed
}
