package epidemic

// baseline is a rule of thumb that a polarity model must beat.
type baseline struct {
	name string
	// positive guesses the polarity of a horizon from the counts up to today.
	positive func(p *Period, past []float64, horizon int) bool
}

func (p *Period) baselines() []baseline {
	all := []baseline{
		{"always positive", func(*Period, []float64, int) bool { return true }},
		{"always negative", func(*Period, []float64, int) bool { return false }},
		{"persistence", func(p *Period, past []float64, _ int) bool {
			return p.phaseAt(past, len(past)-1-p.week()-len(p.smoothing)/2).Positive()
		}},
		{"formula on counts", func(p *Period, past []float64, _ int) bool {
			t := len(past) - 1
			return PhaseOf(past[t-2*p.week()], past[t-p.week()], past[t]).Positive()
		}},
		{"rising means positive", func(p *Period, past []float64, _ int) bool {
			t := len(past) - 1
			return p.recent(past, t) > p.recent(past, t-p.week())
		}},
	}
	if p != Daily {
		return all
	}
	return append(all,
		baseline{"formula on means", func(p *Period, past []float64, _ int) bool {
			t := len(past) - 1
			return PhaseOf(p.recent(past, t-14), p.recent(past, t-7), p.recent(past, t)).Positive()
		}},
		baseline{"extrapolation", extrapolate},
	)
}

// extrapolate repeats the last week at its rate of growth, and takes the phase of that.
func extrapolate(p *Period, past []float64, horizon int) bool {
	const known, guessed = 21, 21
	var counts [known + guessed]float64
	copy(counts[:], past[len(past)-known:])
	growth := min(max(p.recent(counts[:], known-1)/p.recent(counts[:], known-8), 0.25), 4)
	for t := known; t < len(counts); t++ {
		counts[t] = growth * counts[t-7]
	}
	return p.phaseAt(counts[:], known-1+7*horizonWeeks[horizon]).Positive()
}
