package drift

import "math"

// farthest bounds a standardised value, so that no sum of squares overflows.
const farthest = 1e6

// Space maps readings to coordinates in which the training rows have zero mean
// and unit covariance. Squared length there is the Mahalanobis distance.
type Space struct {
	Mean Vector `json:"mean"`
	// Gain is the reciprocal of each channel's deviation.
	Gain Vector `json:"gain"`
	// Block is how many neighbouring channels are whitened together.
	Block int `json:"block"`
	// Whiten holds a square matrix for each block, a row for each coordinate.
	Whiten Vector `json:"whiten"`
	// Axes holds a square matrix for each block, a row for each channel: the
	// unit vector along which that channel alone moves a point.
	Axes Vector `json:"axes"`
}

// Size is the number of channels.
func (s *Space) Size() int { return len(s.Mean) }

// Valid reports whether the parts agree in size.
func (s *Space) Valid() bool {
	n := s.Size()
	if n == 0 || len(s.Gain) != n || s.Block < 1 || s.Block > MaxJoint {
		return false
	}
	rest := n % s.Block
	return len(s.Whiten) == (n-rest)*s.Block+rest*rest && len(s.Axes) == len(s.Whiten)
}

// Standardise writes each channel's distance from its mean, in deviations.
func (s *Space) Standardise(dst, reading []float32) {
	for i, mean := range s.Mean {
		dst[i] = Clamp((reading[i]-mean)*s.Gain[i], farthest)
	}
}

// Locate writes the coordinates of a standardised reading, and returns its
// squared distance.
func (s *Space) Locate(point, standard []float32) float32 {
	s.multiply(point, s.Whiten, standard)
	return Dot(point, point)
}

// Surprises writes how far each channel of a point is from what the other
// channels imply, in deviations.
func (s *Space) Surprises(dst, point []float32) { s.multiply(dst, s.Axes, point) }

func (s *Space) multiply(dst, matrix, src []float32) {
	for start := 0; start < len(src); start += s.Block {
		block := src[start:min(start+s.Block, len(src))]
		size := len(block) * len(block)
		transform(dst[start:start+len(block)], matrix[:size], block)
		matrix = matrix[size:]
	}
}

// transform multiplies by a square matrix, three rows at a time so that their
// sums do not wait for one another.
func transform(dst, matrix, src []float32) {
	n, row := len(src), 0
	for ; row+3 <= n; row += 3 {
		a, b, c := matrix[row*n:][:n], matrix[(row+1)*n:][:n], matrix[(row+2)*n:][:n]
		var x, y, z float32
		for i, v := range src {
			x, y, z = x+v*a[i], y+v*b[i], z+v*c[i]
		}
		dst[row], dst[row+1], dst[row+2] = x, y, z
	}
	for ; row < n; row++ {
		dst[row] = Dot(src, matrix[row*n:])
	}
}

// Excuse moves a point along one channel to where that channel surprises no
// more, and returns the squared distance that remains.
func (s *Space) Excuse(point []float32, channel int) float32 {
	start := channel - channel%s.Block
	block := point[start:min(start+s.Block, len(point))]
	axis := s.Axes[start*s.Block+(channel-start)*len(block):]
	surprise := Dot(block, axis)
	for i := range block {
		block[i] -= surprise * axis[i]
	}
	return Dot(point, point)
}

func sqrt(v float32) float32 { return float32(math.Sqrt(float64(v))) }

func abs(v float32) float32 { return math.Float32frombits(math.Float32bits(v) &^ (1 << 31)) }
