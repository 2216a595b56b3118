package drift

import "math"

// farthest bounds a standardised value, so that no sum of squares overflows.
const farthest = 1e6

// Whitening maps readings to coordinates in which the training rows have zero mean
// and unit covariance. Squared length there is the Mahalanobis distance.
type Whitening struct {
	Mean Vector `json:"mean"`
	// Gain is the reciprocal of each channel's deviation.
	Gain Vector `json:"gain"`
	// Block is how many neighbouring channels are whitened together.
	Block int `json:"block"`
	// Matrix holds a square matrix for each block, a row for each coordinate.
	Matrix Vector `json:"whiten"`
	// Axes holds a square matrix for each block, a row for each channel: the
	// unit vector along which that channel alone moves a point.
	Axes Vector `json:"axes"`
}

// Size is the number of channels.
func (w *Whitening) Size() int { return len(w.Mean) }

// Valid reports whether the parts agree in size.
func (w *Whitening) Valid() bool {
	n := w.Size()
	if n == 0 || len(w.Gain) != n || w.Block < 1 || w.Block > MaxJoint {
		return false
	}
	rest := n % w.Block
	return len(w.Matrix) == (n-rest)*w.Block+rest*rest && len(w.Axes) == len(w.Matrix)
}

// Standardise writes each channel's distance from its mean, in deviations, or 0 for NaN.
func (w *Whitening) Standardise(dst, reading []float32) {
	for i, mean := range w.Mean {
		if dst[i] = Clamp((reading[i]-mean)*w.Gain[i], farthest); math.IsNaN(float64(reading[i])) {
			dst[i] = 0
		}
	}
}

// Apply writes the coordinates of a standardised reading, and returns its
// squared distance.
func (w *Whitening) Apply(point, standard []float32) float32 {
	w.multiply(point, w.Matrix, standard)
	return Dot(point, point)
}

// Residuals writes how far each channel of a point is from what the other
// channels imply, in deviations.
func (w *Whitening) Residuals(dst, point []float32) { w.multiply(dst, w.Axes, point) }

func (w *Whitening) multiply(dst, matrix, src []float32) {
	for start := 0; start < len(src); start += w.Block {
		block := src[start:min(start+w.Block, len(src))]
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

// RemoveResidual moves a point along one channel to where its residual
// is zero, and returns the squared distance that remains.
func (w *Whitening) RemoveResidual(point []float32, channel int) float32 {
	start := channel - channel%w.Block
	block := point[start:min(start+w.Block, len(point))]
	axis := w.Axes[start*w.Block+(channel-start)*len(block):]
	residual := Dot(block, axis)
	for i := range block {
		block[i] -= residual * axis[i]
	}
	return Dot(point, point)
}

func sqrt(v float32) float32 { return float32(math.Sqrt(float64(v))) }

func abs(v float32) float32 { return math.Float32frombits(math.Float32bits(v) &^ (1 << 31)) }

// FewRows reports, from the sums of a centred column's squares and fourth powers,
// whether under five rows make up its variance. Its covariances would then give those rows away.
func FewRows(squares, fourths float64) bool { return 5*fourths > squares*squares }
