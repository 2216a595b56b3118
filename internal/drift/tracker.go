package drift

import (
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/holdfast/holdfast/internal/kernel"
)

// Tracker follows a stream with moving averages of its features.
type Tracker struct {
	// Statistics say how unusual each span and family is after the last Update.
	Statistics [Statistics]float32
	// Outliers is a fading count of the points beyond the chart's reach.
	Outliers float32

	whitening *Whitening
	chart     *ControlChart
	bounds    [families + 1]int
	features  []float32
	// constants holds the features' centres, then their weights for each span.
	constants []float32
	// averages are distances from the centres, and terms their weighted squares.
	averages, terms [Spans][]float32
	calls           [Spans]kernel.Call
}

var average = sync.OnceValue(func() kernel.Routine { return kernel.Best().Average })

// NewTracker starts with every average at its centre.
func NewTracker(whitening *Whitening, chart *ControlChart) *Tracker {
	n := FeatureCount(whitening.Size())
	padded := (n + 7) &^ 7 // to whole vectors
	t := &Tracker{whitening: whitening, chart: chart, bounds: bounds(whitening.Size()), features: make([]float32, n, padded), constants: make([]float32, (1+Spans)*padded)}
	copy(t.constants, chart.Centre)
	for span, rate := range Rates {
		for i := range n {
			t.constants[(1+span)*padded+i] = chart.Weight[i*Spans+span]
		}
		t.averages[span], t.terms[span] = make([]float32, n, padded), make([]float32, n, padded)
		t.calls[span] = kernel.Call{Values: [8]float32{rate, dither}, Runs: oneRun, Length: padded, AStride: 4 * (1 + span) * padded}
	}
	return t
}

var oneRun = []kernel.Offsets{{}}

// Averages appends the tracker's state to dst, laid out like the chart's weights.
func (t *Tracker) Averages(dst Vector) Vector {
	for i := range t.features {
		dst = append(dst, t.averages[0][i], t.averages[1][i], t.averages[2][i])
	}
	return dst
}

// SetAverages continues from a result of Averages.
func (t *Tracker) SetAverages(averages Vector) {
	for i, value := range averages {
		t.averages[i%Spans][i/Spans] = value
	}
}

// Features describes the stream's next point, which is at the given squared
// distance. The result is valid until the next call. It is nil for a point or
// two beyond reach among usual ones: a spike is not a shift.
func (t *Tracker) Features(point []float32, distance float32) []float32 {
	pull := float32(1)
	t.Outliers = t.Outliers*outlierFading + dither
	if distance > t.chart.Reach {
		if t.Outliers++; t.Outliers < fewOutliers {
			return nil
		}
		pull, distance = sqrt(t.chart.Reach/distance), t.chart.Reach
	}
	near, levels, noises := t.family(t.features, position), t.family(t.features, channelLevel), t.family(t.features, channelNoise)
	for i, v := range point {
		near[i] = v * pull
	}
	t.whitening.Residuals(levels, near)
	for i, v := range levels {
		noises[i] = abs(v)
	}
	paired, pairs := near[:min(len(near), maxPaired)], t.family(t.features, pairing)
	// Products grow fast, so they are taken at no more than the usual distance.
	damping := min(1, float32(len(near))/(distance+dither))
	for i, a := range paired {
		a *= damping
		row := pairs[:i+1]
		for j, b := range paired[:len(row)] {
			row[j] = a * b
		}
		pairs = pairs[i+1:]
	}
	t.features[t.bounds[radius]] = sqrt(distance)
	return t.features
}

func (t *Tracker) family(values []float32, family int) []float32 {
	return values[t.bounds[family]:t.bounds[family+1]]
}

// byChannel reports whether a family has a feature for each channel. One channel
// can fail alone, so such a family's statistic is its largest term, not their sum.
func byChannel(family int) bool { return family == channelLevel || family == channelNoise }

// Update adds one row's features, if any, to the averages.
func (t *Tracker) Update(features []float32) {
	if features == nil {
		return
	}
	if &features[0] != &t.features[0] {
		copy(t.features, features)
	}
	for span := range Spans {
		average()(&t.calls[span], unsafe.Pointer(&t.averages[span][0]), unsafe.Pointer(&t.features[0]), unsafe.Pointer(&t.constants[0]), unsafe.Pointer(&t.terms[span][0]))
	}
	for family := range families {
		s := &t.Statistics
		s[family], s[families+family], s[2*families+family] = combine(t.family(t.terms[0], family), t.family(t.terms[1], family), t.family(t.terms[2], family), byChannel(family))
	}
}

// combine returns one family's statistic for each span.
func combine(a, b, c []float32, largest bool) (fast, middle, slow float32) {
	b, c = b[:len(a)], c[:len(a)]
	if !largest {
		for i := range a {
			fast, middle, slow = fast+a[i], middle+b[i], slow+c[i]
		}
		return fast, middle, slow
	}
	// Squares are ordered like their bits, and integers compare faster.
	var x, y, z uint32
	for i := range a {
		x, y, z = max(x, math.Float32bits(a[i])), max(y, math.Float32bits(b[i])), max(z, math.Float32bits(c[i]))
	}
	return math.Float32frombits(x), math.Float32frombits(y), math.Float32frombits(z)
}

// Cap shrinks the averages whose score is past the ceiling.
func (t *Tracker) Cap() {
	for i, v := range t.Statistics {
		if limit := t.chart.level(i, ceiling); v > limit {
			shrink, averages := sqrt(limit/v), t.family(t.averages[i/families], i%families)
			for j := range averages {
				averages[j] *= shrink
			}
		}
	}
}

// Suspect is the channel whose own level or noise has moved most, or -1 if none
// has moved enough to keep an alarm up.
func (t *Tracker) Suspect() int {
	worst, worstScore := -1, float32(clearBelow)
	for i, v := range t.Statistics {
		if score := t.chart.score(i, v); byChannel(i%families) && score > worstScore {
			worst, worstScore = i, score
		}
	}
	if worst < 0 {
		return -1
	}
	terms := t.family(t.terms[worst/families], worst%families)
	return slices.Index(terms, slices.Max(terms))
}
