package calibrate

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/holdfast/holdfast/internal/drift"
)

const (
	// leastVariance is the floor under each direction's variance, as a share of
	// a channel's own. It makes duplicate and one-hot columns harmless.
	leastVariance = 1e-4
	// leastDeviation is the floor under a channel's deviation, as a share of its
	// mean: a few steps of a float32.
	leastDeviation = 1e-6
	// constantDeviation stands in for that of a constant channel, as a share of
	// its value.
	constantDeviation = 1e-3
	// maxMatrix bounds the entries of a whitening matrix.
	maxMatrix = drift.MaxJoint * drift.MaxJoint * 2
)

// fitWhitening whitens the rows outside a fold.
func (s *sample) fitWhitening(without int) drift.Whitening {
	whitening := drift.Whitening{Block: min(s.width, drift.MaxJoint, max(1, maxMatrix/s.width))}
	var rows float64
	whitening.Mean, whitening.Gain, rows = s.moments(without)

	var parts []*covariances
	for start := 0; start < s.width; start += whitening.Block {
		parts = append(parts, newCovariances(min(whitening.Block, s.width-start)))
	}
	standard := make([]float32, s.width)
	s.each(without, func(row []float32) {
		whitening.Standardise(standard, row)
		for i, part := range parts {
			part.add(standard[i*whitening.Block:])
		}
	})
	for _, part := range parts {
		whiten := part.whitening(rows)
		for i := range part.size {
			whitening.Matrix = appendRounded(whitening.Matrix, whiten.RawRowView(i))
			axis := mat.Col(nil, i, whiten)
			floats.Scale(1/floats.Norm(axis, 2), axis)
			whitening.Axes = appendRounded(whitening.Axes, axis)
		}
	}
	return whitening
}

func appendRounded(dst drift.Vector, values []float64) drift.Vector {
	for _, v := range values {
		dst = append(dst, float32(v))
	}
	return dst
}

// moments gives each channel's mean and reciprocal deviation, and counts the rows.
func (s *sample) moments(without int) (mean, gain drift.Vector, rows float64) {
	means, squares := make([]float64, s.width), make([]float64, s.width)
	s.each(without, func(row []float32) {
		rows++
		share := 1 / rows
		for i, v := range row {
			step := float64(v) - means[i]
			means[i] += step * share
			squares[i] += step * (float64(v) - means[i])
		}
	})
	rows = max(rows, 1)
	for i, m := range means {
		deviation := max(math.Sqrt(squares[i]/rows), leastDeviation*math.Abs(m), 1e-30)
		if squares[i] == 0 {
			deviation = max(constantDeviation*math.Abs(m), leastDeviation)
		}
		gain = append(gain, float32(1/deviation))
	}
	return appendRounded(nil, means), gain, rows
}

// covariances sums the products of a block of channels, and of their moving
// averages, in the upper triangles of two matrices.
type covariances struct {
	size              int
	average, fourths  []float64
	instant, smoothed []float64
}

func newCovariances(size int) *covariances {
	return &covariances{size, make([]float64, size), make([]float64, size), make([]float64, size*size), make([]float64, size*size)}
}

func (c *covariances) add(standard []float32) {
	standard = standard[:c.size]
	for i, v := range standard {
		c.average[i] += float64(drift.Rates[1]) * (float64(v) - c.average[i])
		c.fourths[i] += float64(v*v) * float64(v*v)
	}
	for i, v := range standard {
		instant, smoothed, a := c.instant[i*c.size:][:c.size], c.smoothed[i*c.size:][:c.size], c.average[i]
		for j := i; j < len(standard); j++ {
			instant[j] += float64(v) * float64(standard[j])
			smoothed[j] += a * c.average[j]
		}
	}
}

// whitening returns a matrix that makes the covariance the identity. Among all
// such, it is the one that also decorrelates the moving averages. Directions
// that wander slowly or differ between environments then get coordinates of
// their own, and do not blunt the watch on the steady ones, which come first.
func (c *covariances) whitening(rows float64) *mat.Dense {
	for i, fourths := range c.fourths {
		for j := 0; j < c.size && drift.FewRows(c.instant[i*c.size+i], fourths); j++ {
			if at := min(i, j)*c.size + max(i, j); i != j {
				c.instant[at], c.smoothed[at] = 0, 0
			}
		}
	}
	variances, directions := eigen(mat.NewSymDense(c.size, c.instant))
	// Few rows understate the small variances; the ridge fades as rows grow.
	ridge := leastVariance + math.Pow(float64(c.size)/rows, 2)
	var whiten, smoothed, rotated mat.Dense
	whiten.Apply(func(i, _ int, v float64) float64 {
		return v / math.Sqrt(max(variances[i]/rows, 0)+ridge)
	}, directions.T())
	smoothed.Product(&whiten, mat.NewSymDense(c.size, c.smoothed), whiten.T())
	_, rotation := eigen(mat.NewSymDense(c.size, smoothed.RawMatrix().Data))
	rotated.Mul(rotation.T(), &whiten)
	return &rotated
}

// eigen decomposes a matrix of finite values, smallest eigenvalue first.
func eigen(m *mat.SymDense) ([]float64, *mat.Dense) {
	var decomposition mat.EigenSym
	var vectors mat.Dense
	decomposition.Factorize(m, true)
	decomposition.VectorsTo(&vectors)
	return decomposition.Values(nil), &vectors
}
