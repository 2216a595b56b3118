package train

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// pair returns prediction k of a row and its true value, on the scale that
// models are compared on: standardised targets, or class probabilities.
func (t *trainer) pair(answer, target []float32, k int) (predicted, truth float64) {
	if classes := len(t.set.Classes); classes > 0 {
		if int(target[k/classes]) == k%classes {
			truth = 1
		}
		return float64(answer[k]), truth
	}
	mean, deviation := float64(t.targets.Mean[k]), float64(t.targets.Deviation[k])
	return (float64(answer[k]) - mean) / deviation, (float64(target[k]) - mean) / deviation
}

// agreement holds the moments of one prediction and its truth over some rows.
type agreement struct {
	rows                     float64
	bias, variance, together float64 // mean residual; of the prediction; of the prediction and the residual
	risk, truthVariance      float64
}

// agreements has one agreement for each value of the answer.
func (t *trainer) agreements(answers []float32, rows []row) []agreement {
	size, n := t.answerSize(), float64(len(rows))
	sums := make([]struct{ p, r, pp, pr, rr float64 }, size)
	for i, row := range rows {
		answer, target := answers[i*size:], t.target(row)
		for k := range sums {
			p, truth := t.pair(answer, target, k)
			r, s := truth-p, &sums[k]
			s.p, s.r, s.pp, s.pr, s.rr = s.p+p, s.r+r, s.pp+p*p, s.pr+p*r, s.rr+r*r
		}
	}
	all := make([]agreement, size)
	for k, s := range sums {
		a := agreement{rows: n, bias: s.r / n, variance: s.pp/n - s.p*s.p/n/n, together: s.pr/n - s.p*s.r/n/n, risk: s.rr / n}
		a.truthVariance = a.variance + 2*a.together + a.risk - a.bias*a.bias
		all[k] = a
	}
	return all
}

// risks returns the mean squared error on each list of rows.
func (t *trainer) risks(answers [][]float32, parts [][]row) []float64 {
	risks := make([]float64, len(parts))
	for p, rows := range parts {
		for _, a := range t.agreements(answers[p], rows) {
			risks[p] += a.risk / float64(len(t.set.Targets))
		}
	}
	return risks
}

func square(x float64) float64 { return x * x }

// cautious is halfway between the mean and the worst of the risks.
func cautious(risks []float64) float64 { return (stat.Mean(risks, nil) + slices.Max(risks)) / 2 }

// reach is how many times farther the next environment is supposed to lie from
// the known ones than they lie from each other. Excess risk grows as its square.
const reach = 3

// rescalingGains is the risk that each environment would shed if it could
// rescale one prediction in its own way, rather than all in the same way.
func rescalingGains(environments []agreement) []float64 {
	var together, variance float64
	for _, a := range environments {
		together, variance = together+a.together, variance+a.variance
	}
	gains := make([]float64, len(environments))
	for e, a := range environments {
		if a.variance > 1e-9 {
			gains[e] = square(a.together/a.variance-together/variance) * a.variance
		}
	}
	return gains
}

// slack is a gain that proves nothing: what sampling noise gives, and a
// twentieth of the risk for rows that are not independent.
func (a agreement) slack() float64 { return a.risk * (0.05 + 3/a.rows) }

// instability is the mean gain from rescaling. A prediction that rests on
// relations which hold everywhere has none.
func instability(environments []agreement) float64 {
	excess := 0.0
	for e, gain := range rescalingGains(environments) {
		excess += gain - environments[e].slack()
	}
	return max(0, excess/float64(len(environments)))
}

// explained is the mean variance that a prediction accounts for.
func explained(environments []agreement) float64 {
	sum := 0.0
	for _, a := range environments {
		sum += a.truthVariance - a.risk + a.bias*a.bias
	}
	return max(sum, 0) / float64(len(environments))
}

// charge is what an instability is expected to cost in the next environment. It
// stops at half of what the prediction explains: otherwise, where every relation
// varies, a model that predicts nothing would win.
func charge(unstable float64, environments []agreement) float64 {
	return min(reach*reach*unstable, explained(environments)/2)
}

// total adds up a measure of each predicted value over the environments' rows.
func (t *trainer) total(answers [][]float32, parts [][]row, measure func([]agreement) float64) float64 {
	byValue := make([][]agreement, t.answerSize())
	for p, rows := range parts {
		for k, a := range t.agreements(answers[p], rows) {
			byValue[k] = append(byValue[k], a)
		}
	}
	total := 0.0
	for _, environments := range byValue {
		total += measure(environments)
	}
	return total / float64(len(t.set.Targets))
}

// errors returns, for each list of rows and each target, the error that users
// know: the root mean square in the target's units, or the share of wrong classes.
func (t *trainer) errors(answers [][]float32, parts [][]row) []Errors {
	all := make([]Errors, len(parts))
	classes := len(t.set.Classes)
	for p, rows := range parts {
		all[p] = make(Errors, len(t.set.Targets))
		if classes == 0 {
			for j, a := range t.agreements(answers[p], rows) {
				all[p][j] = math.Sqrt(a.risk) * float64(t.targets.Deviation[j])
			}
			continue
		}
		for i, r := range rows {
			for j, label := range t.target(r) {
				probabilities := answers[p][i*t.answerSize()+j*classes:][:classes]
				if slices.Index(probabilities, slices.Max(probabilities)) != int(label) {
					all[p][j] += 1 / float64(len(rows))
				}
			}
		}
	}
	return all
}
