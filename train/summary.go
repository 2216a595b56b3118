package train

import (
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/train/dataset"
)

// Errors has one error for each target: the root mean square in the target's
// units, or the share of rows given the wrong class.
type Errors []float64

// Summary tells what was fitted, why, and how well it did.
type Summary struct {
	// Choice names the model in a few words, and Reasons explain it.
	Choice  string   `json:"choice"`
	Reasons []string `json:"reasons,omitempty"`
	// Notes say what was left out of the data.
	Notes []string `json:"notes,omitempty"`
	// Groups name the environments that have validation rows, and Folds what was
	// held out in turn. They label every Validation and HeldOut list.
	Groups []string `json:"groups"`
	Folds  []string `json:"folds,omitempty"`
	// Model is how the saved model did. Its HeldOut errors are those of its
	// networks' average, and flatter it a little, since it was chosen on them.
	Model Result `json:"model"`
	// Candidates are all that were compared, best first.
	Candidates []Result `json:"candidates,omitempty"`
	Fits       []Fitted `json:"fits"`
}

// Result is how one model did.
type Result struct {
	Name       string   `json:"name"`
	Validation []Errors `json:"validation"`
	HeldOut    []Errors `json:"held_out,omitempty"`
	// Score is what the search minimised, and Charge the part that is due to
	// differences between environments.
	Score  float64 `json:"score,omitempty"`
	Charge float64 `json:"charge,omitempty"`
	// Share is a candidate's part in the saved model.
	Share float64 `json:"share,omitempty"`
	// Baseline marks plain ERM on each kind of network.
	Baseline bool `json:"baseline,omitempty"`
}

// Fitted is one of the final fits.
type Fitted struct {
	Result
	Seed uint64 `json:"seed"`
	// Kept is the step whose weights were kept.
	Kept  int     `json:"kept"`
	Curve []Point `json:"curve"`
}

// Compared lists the saved model, then the baselines.
func (s *Summary) Compared() []Result {
	baselines := slices.DeleteFunc(slices.Clone(s.Candidates), func(r Result) bool { return !r.Baseline })
	return append([]Result{s.Model}, baselines...)
}

// summarize describes a run. The first used of the members are in its model.
func (s *search) summarize(run *Run, c *choice, members []seeded, used int) (Summary, error) {
	summary := Summary{Choice: c.describe(used), Reasons: s.reasons(c), Notes: s.set.Notes}
	for _, g := range s.groups {
		if len(g.validation) > 0 {
			summary.Groups = append(summary.Groups, g.name)
		}
	}
	for _, f := range s.folds {
		summary.Folds = append(summary.Folds, f.name)
	}
	for _, e := range c.entries {
		result := s.result(e)
		result.Name, result.Share = e.name(), float64(count(c.picks, e))/float64(len(c.picks))
		result.Baseline = e.plain() && e.clamping == clampNone && e.recipe.Noise == s.Noise
		summary.Candidates = append(summary.Candidates, result)
	}
	for i, m := range members {
		answers, err := s.predict(m.member, s.validation)
		if err != nil {
			return summary, err
		}
		fit := Fitted{Seed: m.seed, Kept: m.Kept, Curve: m.Curve}
		fit.Name, fit.Validation = (&entry{candidate: m.candidate, clamping: m.clamping}).name(), s.errors(answers, s.validation)
		if i < used {
			fit.Share = 1 / float64(used)
		}
		summary.Fits = append(summary.Fits, fit)
	}
	model, err := runtime.Load(run.Model)
	if err != nil {
		return summary, err
	}
	answers, err := s.predictWith(model, s.validation)
	if err != nil {
		return summary, err
	}
	if c.blend != nil {
		summary.Model = s.result(c.blend)
	}
	summary.Model.Name, summary.Model.Validation = "this model", s.errors(answers, s.validation)
	return summary, nil
}

func (s *search) result(e *entry) Result {
	return Result{Validation: s.errors(e.validation, s.validation), HeldOut: s.errors(e.heldOut, s.heldOut), Score: e.score, Charge: e.charge}
}

func count(picks []*entry, e *entry) int {
	return len(picks) - len(slices.DeleteFunc(slices.Clone(picks), func(pick *entry) bool { return pick == e }))
}

func (c *choice) describe(networks int) string {
	if networks == 1 {
		return c.picks[0].name()
	}
	var parts []string
	for i, pick := range c.picks {
		if slices.Index(c.picks, pick) == i {
			parts = append(parts, fmt.Sprintf("%d × (%s)", count(c.picks, pick)*networks/len(c.picks), pick.name()))
		}
	}
	return "the average of " + strings.Join(parts, ", ")
}

func (s *search) reasons(c *choice) []string {
	if c.entries == nil {
		return []string{"The network and the method were given, so nothing was compared."}
	}
	how := "on validation rows from each environment"
	switch {
	case s.folds == nil:
	case len(s.groups) == 1:
		how = "by holding out each stretch of the one environment in turn"
	case len(s.groups) == 2:
		how = "by fitting each environment and testing on the other, and on validation rows from both"
	default:
		how = "by holding out whole environments in turn"
	}
	best := c.picks[0]
	reasons := []string{fmt.Sprintf("%d candidates were compared %s. The best choice alone was (%s).", len(s.candidates), how, best.name())}
	add := func(format string, args ...any) { reasons = append(reasons, fmt.Sprintf(format, args...)) }
	if c.onlyLinear {
		add("No network did clearly better, so the model is linear, which fails more gently.")
	}
	if len(s.groups) < len(s.environments) {
		add("The %d environments were joined with their neighbours into %d groups.", len(s.environments), len(s.groups))
	}
	if c.blend.score < 0.995*best.score {
		add("Averaging lowered its score by %.0f%%.", max(1, 100*(1-c.blend.score/best.score)))
	}
	if c.onlyStable {
		add("The model ignores %s: the relation to the target changes between environments.", s.columnNames(func(j int) bool { return best.without.unstable[j] }))
	}
	if i := slices.IndexFunc(c.picks, func(e *entry) bool { return e.logs != nil }); i >= 0 {
		add("Logarithms even out the long tail of %s.", s.columnNames(func(j int) bool { return c.picks[i].logs[j] > 0 }))
	}
	if c.fallback != nil {
		add("Where the inputs no longer fit together as in training, the answer leans towards (%s).", c.fallback.name())
	}
	if len(c.diverged) > 0 {
		add("These diverged: (%s).", strings.Join(c.diverged, "), ("))
	}
	return reasons
}

// InputNames names each value of one reading.
func InputNames(schema dataset.Schema) []string {
	var names []string
	for _, f := range schema.Features {
		if len(f.Categories) == 0 {
			names = append(names, f.Name)
		}
		for _, category := range f.Categories {
			names = append(names, f.Name+"="+category)
		}
	}
	for len(names) < schema.ReadingSize() {
		names = append(names, fmt.Sprintf("x[%d]", len(names)))
	}
	return names
}

// columnNames lists the scaled columns that are marked.
func (t *trainer) columnNames(marked func(column int) bool) string {
	var names []string
	inputs := InputNames(t.set.Schema)
	for j := range t.columns(Linear()) {
		switch {
		case !marked(j):
		case t.Features == nil:
			names = append(names, inputs[j])
		default:
			names = append(names, fmt.Sprintf("feature[%d]", j))
		}
	}
	return strings.Join(names, ", ")
}
