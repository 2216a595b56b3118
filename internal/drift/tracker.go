package drift

import "math"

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
	tracks    []track
}

// track keeps together all that Update needs of one feature.
type track struct {
	centre float32
	weight [Spans]float32
	// average is a distance from the centre.
	average [Spans]float32
}

// NewTracker starts with every average at its centre.
func NewTracker(whitening *Whitening, chart *ControlChart) *Tracker {
	n := FeatureCount(whitening.Size())
	t := &Tracker{whitening: whitening, chart: chart, bounds: bounds(whitening.Size()), features: make([]float32, n), tracks: make([]track, n)}
	for i, centre := range chart.Centre {
		t.tracks[i] = track{centre: centre, weight: [Spans]float32(chart.Weight[i*Spans:])}
	}
	return t
}

// Averages appends the tracker's state to dst, laid out like the chart's weights.
func (t *Tracker) Averages(dst Vector) Vector {
	for i := range t.tracks {
		a := &t.tracks[i].average
		dst = append(dst, a[0], a[1], a[2])
	}
	return dst
}

// SetAverages continues from a result of Averages.
func (t *Tracker) SetAverages(averages Vector) {
	for i := range t.tracks {
		t.tracks[i].average = [Spans]float32(averages[i*Spans:])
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
		for j, b := range paired[:i+1] {
			pairs[j] = a * b
		}
		pairs = pairs[i+1:]
	}
	t.features[t.bounds[radius]] = sqrt(distance)
	return t.features
}

func (t *Tracker) family(values []float32, family int) []float32 {
	return values[t.bounds[family]:t.bounds[family+1]]
}

func (t *Tracker) tracksOf(family int) []track { return t.tracks[t.bounds[family]:t.bounds[family+1]] }

// byChannel reports whether a family has a feature for each channel. One channel
// can fail alone, so such a family's statistic is its largest term, not their sum.
func byChannel(family int) bool { return family == channelLevel || family == channelNoise }

// Update adds one row's features, if any, to the averages.
func (t *Tracker) Update(features []float32) {
	if features == nil {
		return
	}
	for family := range families {
		s := &t.Statistics
		s[family], s[families+family], s[2*families+family] = advance(t.tracksOf(family), t.family(features, family), byChannel(family))
	}
}

// advance updates one family, and returns its statistic for each span.
func advance(tracks []track, features []float32, largest bool) (fast, middle, slow float32) {
	features = features[:len(tracks)]
	// Squares are ordered like their bits, and integers compare faster.
	var fastBits, middleBits, slowBits uint32
	for i := range tracks {
		k := &tracks[i]
		v := features[i] - k.centre + dither
		a, b, c := k.average[0], k.average[1], k.average[2]
		a, b, c = a+fastRate*(v-a), b+middleRate*(v-b), c+slowRate*(v-c)
		k.average[0], k.average[1], k.average[2] = a, b, c
		a, b, c = a*a*k.weight[0], b*b*k.weight[1], c*c*k.weight[2]
		if largest {
			fastBits, middleBits, slowBits = max(fastBits, math.Float32bits(a)), max(middleBits, math.Float32bits(b)), max(slowBits, math.Float32bits(c))
		} else {
			fast, middle, slow = fast+a, middle+b, slow+c
		}
	}
	if largest {
		return math.Float32frombits(fastBits), math.Float32frombits(middleBits), math.Float32frombits(slowBits)
	}
	return fast, middle, slow
}

// Cap shrinks the averages whose score is past the ceiling.
func (t *Tracker) Cap() {
	for i, v := range t.Statistics {
		if limit := t.chart.level(i, ceiling); v > limit {
			shrink, span, tracks := sqrt(limit/v), i/families, t.tracksOf(i%families)
			for j := range tracks {
				tracks[j].average[span] *= shrink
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
	suspect, largest, span := 0, float32(0), worst/families
	for channel, k := range t.tracksOf(worst % families) {
		if term := k.average[span] * k.average[span] * k.weight[span]; term > largest {
			suspect, largest = channel, term
		}
	}
	return suspect
}
