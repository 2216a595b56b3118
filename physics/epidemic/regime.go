package epidemic

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// Regime is one kind of feed: a disease, and a way to count it. The polarity
// models train on regimes as environments.
type Regime struct {
	Name    string
	disease *disease
	// careless, from 0 to 1, is how often reports are late, skipped or corrected.
	careless float64
	// exact is the share of feeds with no reporting noise, like the output of a model.
	exact float64
	// stay is the days for which a person is counted. Zero counts new cases.
	stay span
	// cases is the range of the mean of new cases in a day.
	cases span
}

// Regimes lists the simulated feeds. No model trains on the last one.
var Regimes = []Regime{
	{Name: "cases", disease: &pandemic, careless: 0.15, cases: span{20, 20000}},
	{Name: "irregular", disease: &pandemic, careless: 1, cases: span{20, 20000}},
	{Name: "active", disease: &pandemic, careless: 0.8, stay: span{8, 30}, cases: span{10, 5000}},
	{Name: "hospital", disease: &pandemic, careless: 0.1, stay: span{6, 18}, cases: span{2, 300}},
	{Name: "seasonal", disease: &seasonal, careless: 0.05, cases: span{3, 1000}},
	{Name: "emerging", disease: &emerging, careless: 0.15, exact: 0.25, cases: span{200, 200000}},
	{Name: "shifted", disease: &explosive, careless: 0.5, cases: span{20, 20000}},
}

// RegimeNamed finds one of Regimes.
func RegimeNamed(name string) (*Regime, error) {
	if i := slices.IndexFunc(Regimes, func(g Regime) bool { return g.Name == name }); i >= 0 {
		return &Regimes[i], nil
	}
	return nil, fmt.Errorf("there is no regime %q: choose one of %s", name, RegimeNames())
}

// RegimeNames lists the regimes, for a message.
func RegimeNames() string {
	var names []string
	for _, regime := range Regimes {
		names = append(names, regime.Name)
	}
	return strings.Join(names, ", ")
}

// Simulate returns the daily counts of one feed. Each seed and index gives another.
func (g *Regime) Simulate(days int, seed uint64, index int) []float64 {
	// Stocks need time to fill, and a seasonal disease to find its rhythm.
	settling := 30
	if g.stay.high > 0 {
		settling = 90
	} else if g.disease == &seasonal {
		settling = daysInYear
	} else if g.disease.novel {
		settling = 0
	}
	r := newRandom(seed, uint64(index))
	infections := g.disease.infections(r, settling+days)
	floats.Scale(r.logUniform(g.cases.low, g.cases.high)/stat.Mean(infections, nil), infections)
	if g.exact > 0 && r.chance(g.exact) {
		for t, mean := range infections {
			infections[t] = math.Round(mean)
		}
		return infections[settling:]
	}
	cases := expectedCases(r, infections)
	if g.stay.high == 0 {
		return newReporter(r, g.careless).report(r, cases)[settling:]
	}
	arrivals := newReporter(r, g.careless/4).report(r, cases)
	return occupancy(r, arrivals, r.within(g.stay), g.careless)[settling:]
}
