package dataset

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
)

// MaxHorizon is the most rows that a forecast looks ahead.
const MaxHorizon = 10_000

var errForecastInputs = errors.New("a forecast reads its target's past, so it needs a table with named columns")

func (o Options) checkHorizon() error {
	switch {
	case o.Horizon < 0 || o.Horizon > MaxHorizon:
		return fmt.Errorf("a horizon of %d rows is outside the limit of 1 to 10,000", o.Horizon)
	case o.Horizon > 0 && o.Task == Anomaly:
		return errors.New("an anomaly model has no target to forecast: leave out --horizon")
	case o.Horizon > 0 && o.Stride > 1:
		return errors.New("a forecast answers every row: leave out --stride")
	}
	return nil
}

// chooseForecastFeatures makes the targets the first features, and then takes or chooses the others.
func (s *Set) chooseForecastFeatures(sources []*source, opts Options, environments int) error {
	if sources[0].grid != nil && len(opts.Features) == 0 {
		return errForecastInputs
	}
	for _, name := range s.Targets {
		c, err := required(name, "a feature", sources)
		if err != nil {
			return err
		}
		s.addFeature(c)
	}
	if len(opts.Features) == 0 {
		return s.chooseFeatures(sources, opts, environments)
	}
	return s.takeFeatures(sources, slices.DeleteFunc(slices.Clone(opts.Features), table.NewIndex(s.Targets).Has))
}

// lookAhead gives each row the targets of the row a horizon later, and returns those that it had.
func (s *Set) lookAhead(p *rawEnvironment) (present []float32) {
	if s.Horizon == 0 {
		return nil
	}
	present, targets := slices.Clone(p.y), len(s.Targets)
	labelled := make([]bool, len(p.rows))
	var lag feed.Lag[int]
	for i, out := range s.outcomes(p) {
		row := p.rows[i]
		if i > 0 && row.series != p.rows[i-1].series {
			lag = feed.Lag[int]{}
		}
		origin, due := lag.Next(s.Horizon, row.date, out.Gap, out.OutOfLine)
		if due {
			labelled[*origin] = row.labelled && p.rows[*origin].labelled
			copy(p.y[*origin*targets:], present[i*targets:][:targets])
		}
		*origin = i
	}
	for i := range p.rows {
		p.rows[i].labelled = labelled[i]
	}
	return present
}
