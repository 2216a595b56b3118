package epidemic

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/holdfast/holdfast/runtime"
)

// ObservedLoops are the loops that change the number of infected people.
var ObservedLoops = [...]int{Infections, Recoveries, InfectedDeaths}

// Shares says how much of the curvature of the infected level each of
// ObservedLoops causes. A positive share pushes towards positive polarity. The
// sizes sum to 1, and the sign of the sum is the level's polarity. That is
// algebra, so shares explain a phase and never predict one.
type Shares [len(ObservedLoops)]float64

// SharesOf compares the flows of two consecutive spans. It reports false when
// a flow is unknown, or the level has no direction or no flow changed.
func SharesOf(before, after Flows) (shares Shares, known bool) {
	var change, size float64
	for i, loop := range ObservedLoops {
		effect := -1.0
		if loop == Infections {
			effect = 1
		}
		shares[i] = effect * (after[loop] - before[loop])
		change += effect * (after[loop] + before[loop])
		size += math.Abs(shares[i])
	}
	if change == 0 || size == 0 || math.IsNaN(size) {
		return Shares{}, false
	}
	for i := range shares {
		if shares[i] /= math.Copysign(size, change); shares[i] == 0 {
			shares[i] = 0 // never -0
		}
	}
	return shares, true
}

// Dominant returns the loop with the largest share, as an index of Flows.
func (s Shares) Dominant() int {
	largest := 0
	for i := range s {
		if math.Abs(s[i]) > math.Abs(s[largest]) {
			largest = i
		}
	}
	return ObservedLoops[largest]
}

// LoopShares returns the shares at each data row of a file that holds new cases,
// recoveries and deaths, in the order of ObservedLoops. They compare the week
// that ends on that row with the week before.
func LoopShares(ctx context.Context, model *runtime.Model, feeds [len(ObservedLoops)]Feed) (map[int64]Shares, error) {
	var traces [len(ObservedLoops)][]*Trace
	for i, feed := range feeds {
		var err error
		if traces[i], err = Follow(ctx, model, feed); err != nil {
			return nil, err
		}
		if !feed.Options.Cumulative && neverFalls(traces[i]) {
			return nil, fmt.Errorf("the %s look like running totals: pass --cumulative, or --cumulative-outcomes if the cases are not",
				LoopNames[ObservedLoops[i]])
		}
	}
	byRow := map[int64]Shares{}
	for group, cases := range traces[0] {
		week := cases.period.week()
		for t := 2*week - 1; t < len(cases.Counts); t++ {
			var before, after Flows
			for i, loop := range ObservedLoops {
				counts := traces[i][group].Counts
				before[loop], after[loop] = meanKnown(counts[t+1-2*week:t+1-week]), meanKnown(counts[t+1-week:t+1])
			}
			if shares, known := SharesOf(before, after); known && cases.Answers[t].Row >= 0 {
				byRow[cases.Answers[t].Row] = shares
			}
		}
	}
	return byRow, nil
}

func meanKnown(counts []float64) float64 {
	var sum, known float64
	for _, count := range counts {
		if !math.IsNaN(count) {
			sum, known = sum+count, known+1
		}
	}
	return sum / known
}

// neverFalls reports counts that rise often and almost never fall, as only
// running totals do for long.
func neverFalls(traces []*Trace) bool {
	const leastRises, risesPerFall = 60, 20
	rises, falls := 0, 0
	for _, trace := range traces {
		counts := slices.DeleteFunc(slices.Clone(trace.Counts), math.IsNaN)
		for t := 1; t < len(counts); t++ {
			if counts[t] > counts[t-1] {
				rises++
			} else if counts[t] < counts[t-1] {
				falls++
			}
		}
	}
	return rises >= leastRises && rises > risesPerFall*falls
}
