package train

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/array"
)

// candidate is one way to fit a network.
type candidate struct {
	net     Net
	method  Method
	penalty float64
	recipe  Recipe
	// logs has a floor above 0 for each column that is taken in logarithms.
	logs []float64
	// without, if set, names columns that are left out.
	without *proposal
	// reference candidates are fitted only to be shown beside the others.
	reference bool
}

func (c candidate) name() string {
	name := c.net.Name + ", " + string(c.method)
	if c.method != ERM {
		name += fmt.Sprintf(" %g", c.penalty)
	}
	if c.recipe.Noise > 0 {
		name += fmt.Sprintf(", noise %g", c.recipe.Noise)
	}
	if c.logs != nil {
		name += ", logarithms"
	}
	if c.without != nil {
		name += ", stable inputs"
	}
	return name
}

// plain reports whether c is ERM with nothing added.
func (c candidate) plain() bool {
	return c.method == ERM && c.logs == nil && c.without == nil
}

// penalties are the weights that a search tries, weakest first.
var penalties = map[Method][]float64{
	ERM: {0}, IRM: {1, 10, 100}, REx: {1, 10, 100}, IGA: {0.1, 1, 10}, GroupDRO: {0.001, 0.01, 0.1},
}

// newCandidate fills in the recipe: the caller's figures, then the network's,
// then those that suit the size of the data.
func (t *trainer) newCandidate(net Net, method Method, penalty float64) candidate {
	given, usual := t.Recipe, net.Recipe
	if t.Paper {
		usual = Recipe{Steps: 50_001, Batch: math.MaxInt32, Rate: 0.001, Decay: -1}
	}
	rowsInStep := 192
	if net.kind == kindLinear {
		rowsInStep = 512
	}
	recipe := Recipe{
		Batch:  cmp.Or(given.Batch, usual.Batch, max(16, rowsInStep/len(t.groups))),
		Rate:   cmp.Or(given.Rate, usual.Rate, 0.003),
		Decay:  cmp.Or(given.Decay, usual.Decay),
		Noise:  cmp.Or(given.Noise, usual.Noise),
		Warmup: cmp.Or(given.Warmup, usual.Warmup, 0.3),
	}
	const passes = 10
	recipe.Steps = cmp.Or(given.Steps, usual.Steps, min(max(t.set.Rows()/rowsInStep*passes, trialSteps), 20_000))
	if method == ERM {
		penalty = 0
	}
	return candidate{net: net, method: method, penalty: penalty, recipe: recipe}
}

// nets lists the networks to try with every method, the most flexible last.
func (t *trainer) nets() []Net {
	switch {
	case t.Net.Build != nil:
		return []Net{t.Net}
	case t.isImage() && len(t.shape) <= 3:
		return []Net{Linear(), LeNet()}
	}
	return []Net{Linear(), MLP()}
}

// cheap reports whether there is time to fit each candidate once for each fold.
func (t *trainer) cheap() bool {
	nets := t.nets()
	kind := nets[len(nets)-1].kind
	return (kind == kindLinear || kind == kindSmallMLP) && array.Size(t.shape) <= 256 && !t.Paper
}

// objectives lists a network with each method and penalty left open.
func (t *trainer) objectives(net Net) []candidate {
	tried := []Method{t.Method}
	if t.Method == "" {
		if tried = methods; len(t.groups) == 1 || t.Batch == 1 {
			tried = []Method{ERM}
		}
	}
	var list []candidate
	for _, method := range tried {
		weights := penalties[method]
		switch {
		case t.Penalty > 0:
			weights = []float64{t.Penalty}
		case t.Method != "" || method == ERM:
		case t.cheap() && method == IRM && net.kind == kindLinear:
			weights = weights[1:]
		case t.cheap() && method == IRM:
			weights = weights[:2]
		case t.cheap():
			weights = weights[1:2]
		default:
			weights = weights[:1]
		}
		for _, penalty := range weights {
			list = append(list, t.newCandidate(net, method, penalty))
		}
	}
	return list
}

// candidates lists all that the search compares, simplest first.
func (t *trainer) candidates() ([]candidate, error) {
	var list []candidate
	for _, net := range t.nets() {
		list = append(list, t.objectives(net)...)
	}
	if t.Net.Build == nil && t.cheap() {
		varied, err := t.variations()
		if err != nil {
			return nil, err
		}
		for i := range list {
			if c := &list[i]; t.Method == "" && c.method != ERM && c.net.kind != kindLinear {
				c.recipe.Noise = cmp.Or(t.Noise, 0.1)
			}
		}
		list = append(list, varied...)
		if t.set.Window > 1 && len(t.shape) == 2 {
			list = append(list, t.objectives(LSTM(32))[0])
		}
	}
	if len(list) == 1 {
		return list, nil
	}
	for _, net := range append(t.nets(), Linear()) {
		if !slices.ContainsFunc(list, func(c candidate) bool { return c.plain() && c.net.Name == net.Name }) {
			reference := t.newCandidate(net, ERM, 0)
			reference.reference = true
			list = append(list, reference)
		}
	}
	return list, nil
}

// variations are the ways to prepare the inputs. Noise in training keeps a
// network from leaning on small differences between related sensors, which are
// the first thing to drift.
func (t *trainer) variations() ([]candidate, error) {
	logs, err := t.skewedColumns()
	if err != nil {
		return nil, err
	}
	preparations := []candidate{{}}
	if logs != nil {
		preparations = append(preparations, candidate{logs: logs})
	}
	for _, p := range slices.Clone(preparations) {
		if p.without, err = t.screen(p.logs); err != nil {
			return nil, err
		} else if p.without != nil {
			preparations = append(preparations, p)
		}
	}
	var list []candidate
	for _, net := range t.nets() {
		base := t.objectives(net)[0]
		noises := []float64{0, 0.1, 0.3}
		if t.Noise > 0 {
			noises = []float64{t.Noise}
		} else if net.kind == kindLinear {
			noises = []float64{0, 0.3}
		}
		for i, p := range preparations {
			for _, noise := range noises {
				if c := base; i > 0 || noise != base.recipe.Noise {
					c.logs, c.without, c.recipe.Noise = p.logs, p.without, noise
					list = append(list, c)
				}
			}
		}
	}
	return list, nil
}

// skewedColumns finds positive columns with a long tail that logarithms would
// even out. It returns a floor for each of those, or nil if there are none.
func (t *trainer) skewedColumns() ([]float64, error) {
	features, err := t.featuresOf(sample(fitRows(t.groups), t.sampleSize()))
	if err != nil {
		return nil, err
	}
	floors := make([]float64, t.columns(Linear()))
	for j := range floors {
		values := column(features, j, len(floors))
		if raw := summarize(values); raw.low > 1e-30 && raw.skew > 1 && math.Abs(summarize(takeLogs(values, 0)).skew) < raw.skew/2 {
			floors[j] = raw.low / 2
		}
	}
	if slices.Max(floors) == 0 {
		return nil, nil
	}
	return floors, nil
}
