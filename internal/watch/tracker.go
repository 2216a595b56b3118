package watch

// A family is a set of features that respond to one kind of shift.
const (
	position     = iota // each coordinate: a move in any direction
	channelLevel        // each channel's surprise: one sensor drifts
	channelNoise        // the size of that surprise: one sensor gets noisier or quieter
	pairing             // products of coordinates: correlations change
	radius              // the distance: everything spreads or shrinks
	families
)

const (
	// Spans is the number of time scales over which features are averaged.
	Spans = 3
	// Statistics counts what a tracker computes: one for each span and family.
	Statistics = Spans * families
	// maxPaired bounds the coordinates whose products are features.
	maxPaired = 10
	// calm is the score under which a shift is over. An alarm starts at 1.
	calm = 0.5
	// ceiling bounds the score that averages remember, so that the time an
	// alarm takes to clear does not depend on the size of the shift.
	ceiling = 2
)

// Rates are the weights of the newest row in the moving averages.
var Rates = [Spans]float32{1. / 4, 1. / 16, 1. / 64}

// Chart says how the moving averages of the features behave without a shift.
type Chart struct {
	// Reach is the squared distance to which farther points are pulled in, so
	// that one spike is not a shift.
	Reach float32 `json:"reach"`
	// Centre is each feature's mean.
	Centre Vector `json:"centre"`
	// Weight is, for each span and feature, the reciprocal of the average's variance.
	Weight Vector `json:"weight"`
	// Usual and Alarm are the values of each statistic that score 0 and 1.
	Usual Vector `json:"usual"`
	Alarm Vector `json:"alarm"`
}

// bounds gives the index of each family's first feature, then their number.
func bounds(channels int) [families + 1]int {
	paired := min(channels, maxPaired)
	pairs := paired * (paired + 1) / 2
	return [...]int{0, channels, 2 * channels, 3 * channels, 3*channels + pairs, 3*channels + pairs + 1}
}

// FeatureCount is the number of features of a space with that many channels.
func FeatureCount(channels int) int { return bounds(channels)[families] }

// Valid reports whether the chart is whole and suits that many channels.
func (c *Chart) Valid(channels int) bool {
	n := FeatureCount(channels)
	if c.Reach <= 0 || len(c.Centre) != n || len(c.Weight) != Spans*n || len(c.Usual) != Statistics || len(c.Alarm) != Statistics {
		return false
	}
	for i, usual := range c.Usual {
		if usual < 0 || c.Alarm[i] <= usual {
			return false
		}
	}
	return true
}

// Tracker follows a stream with moving averages of its features.
type Tracker struct {
	// Averages are, for each span and feature, the distance from its centre.
	Averages Vector
	// Statistics say how unusual each span and family is after the last Update.
	Statistics [Statistics]float32

	space    *Space
	chart    *Chart
	bounds   [families + 1]int
	features []float32
}

// NewTracker starts with every average at its centre.
func NewTracker(space *Space, chart *Chart) *Tracker {
	n := FeatureCount(space.Size())
	return &Tracker{
		Averages: make(Vector, Spans*n),
		space:    space, chart: chart, bounds: bounds(space.Size()), features: make([]float32, n),
	}
}

// Features describes a point at the given squared distance. The result is
// valid until the next call.
func (t *Tracker) Features(point []float32, distance float32) []float32 {
	pull := float32(1)
	if distance > t.chart.Reach {
		pull, distance = sqrt(t.chart.Reach/distance), t.chart.Reach
	}
	near, levels, noises := t.family(t.features, position), t.family(t.features, channelLevel), t.family(t.features, channelNoise)
	for i, v := range point {
		near[i] = v * pull
	}
	t.space.Surprises(levels, near)
	for i, v := range levels {
		noises[i] = abs(v)
	}
	paired, pairs := near[:min(len(near), maxPaired)], t.family(t.features, pairing)
	for i, a := range paired {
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

// Update adds one row's features to the averages.
func (t *Tracker) Update(features []float32) {
	n := len(features)
	for family := range families {
		values := t.family(features, family)
		start := t.bounds[family]
		centre := t.chart.Centre[start:][:len(values)]
		fast, middle, slow := t.Averages[start:][:len(values)], t.Averages[n+start:][:len(values)], t.Averages[2*n+start:][:len(values)]
		weight := t.chart.Weight[start:]
		fastWeight, middleWeight, slowWeight := weight[:len(values)], weight[n:][:len(values)], weight[2*n:][:len(values)]
		// One channel can fail alone, so those families take their largest term.
		largest := family == channelLevel || family == channelNoise
		var x, y, z float32
		for i, v := range values {
			v -= centre[i]
			a, b, c := fast[i]+Rates[0]*(v-fast[i]), middle[i]+Rates[1]*(v-middle[i]), slow[i]+Rates[2]*(v-slow[i])
			fast[i], middle[i], slow[i] = a, b, c
			a, b, c = a*a*fastWeight[i], b*b*middleWeight[i], c*c*slowWeight[i]
			if largest {
				x, y, z = max(x, a), max(y, b), max(z, c)
			} else {
				x, y, z = x+a, y+b, z+c
			}
		}
		t.Statistics[family], t.Statistics[families+family], t.Statistics[2*families+family] = x, y, z
	}
}

// Score is the most unusual statistic, on a scale where 1 raises an alarm.
func (c *Chart) Score(statistics []float32) float32 {
	var score float32
	for i, v := range statistics {
		if s := (v - c.Usual[i]) / (c.Alarm[i] - c.Usual[i]); s > score {
			score = s
		}
	}
	return score
}

// Alarmed reports whether an alarm is up at this score, given whether it was.
func Alarmed(score float32, was bool) bool { return score > 1 || was && score > calm }

func (c *Chart) level(statistic int, score float32) float32 {
	return c.Usual[statistic] + score*(c.Alarm[statistic]-c.Usual[statistic])
}

// Restrain shrinks the averages whose score is past the ceiling.
func (t *Tracker) Restrain() {
	for i, v := range t.Statistics {
		if limit := t.chart.level(i, ceiling); v > limit {
			shrink := sqrt(limit / v)
			averages := t.family(t.Averages[i/families*len(t.features):], i%families)
			for j := range averages {
				averages[j] *= shrink
			}
		}
	}
}

// Suspect is the channel whose own level or noise has moved most, or -1 if none
// has moved enough to keep an alarm up.
func (t *Tracker) Suspect() int {
	worst, worstScore := -1, float32(calm)
	for i, v := range t.Statistics {
		if family := i % families; family == channelLevel || family == channelNoise {
			if score := (v - t.chart.Usual[i]) / (t.chart.Alarm[i] - t.chart.Usual[i]); score > worstScore {
				worst, worstScore = i, score
			}
		}
	}
	if worst < 0 {
		return -1
	}
	start := worst/families*len(t.features) + t.bounds[worst%families]
	suspect, largest := 0, float32(0)
	for channel, a := range t.Averages[start:][:t.space.Size()] {
		if term := a * a * t.chart.Weight[start+channel]; term > largest {
			suspect, largest = channel, term
		}
	}
	return suspect
}
