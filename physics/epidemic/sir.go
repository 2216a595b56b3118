package epidemic

import "math"

// The size of the paper's experiment.
const (
	// Population scales births and contacts. It stays fixed while S+I+R drifts.
	Population = 1000
	// Steps is the number of states in one epidemic.
	Steps = 100
)

// State counts the susceptible, infected and recovered people.
type State struct{ S, I, R float64 }

// Rates drive the SIR model. They are constant within a step.
type Rates struct{ Birth, Death, Recovery, Contact float64 }

// The six feedback loops of the SIR model, which index Flows.
const (
	Births = iota
	SusceptibleDeaths
	Infections
	Recoveries
	InfectedDeaths
	RecoveredDeaths
	loopCount
)

// LoopNames names the loops, in the order of Flows.
var LoopNames = [loopCount]string{
	"births", "susceptible_deaths", "infections", "recoveries", "infected_deaths", "recovered_deaths",
}

// Flows holds the people who pass through each loop.
type Flows [loopCount]float64

// flows returns the flows in unit time at this state.
func (s State) flows(r Rates) Flows {
	return Flows{
		Births:            r.Birth * Population,
		SusceptibleDeaths: r.Death * s.S,
		Infections:        r.Contact * s.I * s.S / Population,
		Recoveries:        r.Recovery * s.I,
		InfectedDeaths:    r.Death * s.I,
		RecoveredDeaths:   r.Death * s.R,
	}
}

// after returns the state once the flows have run for a time.
func (s State) after(f Flows, time float64) State {
	return State{
		S: s.S + time*(f[Births]-f[SusceptibleDeaths]-f[Infections]),
		I: s.I + time*(f[Infections]-f[Recoveries]-f[InfectedDeaths]),
		R: s.R + time*(f[Recoveries]-f[RecoveredDeaths]),
	}
}

// Step integrates the model over dt by the classical Runge-Kutta method, and
// returns the next state with the flows that led to it.
func (s State) Step(r Rates, dt float64) (State, Flows) {
	// Fast contact in a grown population is stiff, and needs more substeps.
	substeps := max(math.Ceil(32*dt), math.Ceil(2*r.Contact*dt*(s.S+s.I+s.R)/Population))
	h := dt / substeps
	var total Flows
	for range int(substeps) {
		k1 := s.flows(r)
		k2 := s.after(k1, h/2).flows(r)
		k3 := s.after(k2, h/2).flows(r)
		k4 := s.after(k3, h).flows(r)
		var mean Flows
		for i := range mean {
			mean[i] = (k1[i] + 2*k2[i] + 2*k3[i] + k4[i]) / 6
			total[i] += h * mean[i]
		}
		s = s.after(mean, h)
	}
	return s, total
}

// Epidemic is one run of the SIR model. Rates[t] and Flows[t] lead from
// States[t] to States[t+1].
type Epidemic struct {
	States [Steps]State
	Rates  [Steps - 1]Rates
	Flows  [Steps - 1]Flows
}

// integrate runs the model from one infected person, under the epidemic's rates.
func (e *Epidemic) integrate(dt float64) {
	e.States[0] = State{S: Population - 1, I: 1}
	for t, rates := range e.Rates {
		e.States[t+1], e.Flows[t] = e.States[t].Step(rates, dt)
	}
}

// Phase is the phase of the infected level over states t to t+2.
func (e *Epidemic) Phase(t int) Phase {
	return PhaseOf(e.States[t].I, e.States[t+1].I, e.States[t+2].I)
}

// LoopSigns returns the polarity of each loop over states t to t+2, as 1 or -1.
// A loop's level is its accumulated flow.
func (e *Epidemic) LoopSigns(t int) (signs [loopCount]float32) {
	for loop := range signs {
		first, second := e.Flows[t][loop], e.Flows[t+1][loop]
		signs[loop] = -1
		if PhaseOf(0, first, first+second).Positive() {
			signs[loop] = 1
		}
	}
	return signs
}

// SimulateSIR draws epidemics as the paper does, with steps of length dt. A
// shifted epidemic first draws the means of its rates, far from the usual ones.
// Each seed has a sequence of epidemics, taken from index first on.
func SimulateSIR(first, count int, dt float64, shifted bool, seed uint64) []Epidemic {
	epidemics := make([]Epidemic, count)
	for i := range epidemics {
		epidemics[i] = simulateSIR(dt, shifted, seed, first+i)
	}
	return epidemics
}

func simulateSIR(dt float64, shifted bool, seed uint64, index int) (e Epidemic) {
	r := newRandom(seed, 2*uint64(index)+uint64(indicator(shifted)))
	mean := Rates{Birth: 1e-4, Death: 1e-4, Recovery: 0.1, Contact: 5}
	if shifted {
		mean = Rates{r.fraction(0.01), r.fraction(0.01), r.fraction(0.01), r.poisson(15)}
	}
	for t := range e.Rates {
		e.Rates[t] = Rates{r.fraction(mean.Birth), r.fraction(mean.Death), r.fraction(mean.Recovery), r.poisson(mean.Contact)}
	}
	e.integrate(dt)
	return e
}
