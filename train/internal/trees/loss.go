package trees

import "math"

// loss is what boosting minimises. Scores have the dataset's outputs in each row.
type loss interface {
	// differentiate sets the rows' residuals and hessians.
	differentiate(rows []int32, scores []float32)
	// step writes the Newton step for a leaf's rows, one value for each output.
	step(dst []float64, rows []int32, l2 float64)
}

// maxLogitStep bounds a Newton step, which overshoots where a probability is near zero.
const maxLogitStep = 8

func clampLogit(step float64) float64 { return min(max(step, -maxLogitStep), maxLogitStep) }

// squared is half the squared error.
type squared struct {
	*dataset
	*gradients
}

func (l squared) differentiate(rows []int32, scores []float32) {
	residuals, hessians, targets, weights, width := l.residuals, l.hessians, l.targets, l.weights, l.width
	for _, row := range rows {
		w := weights[row]
		hessians[row] = w
		for i, end := int(row)*width, int(row+1)*width; i < end; i++ {
			residuals[i] = w * (targets[i] - scores[i])
		}
	}
}

func (l squared) step(dst []float64, rows []int32, l2 float64) {
	for k := range dst {
		dst[k] = l.newton(k, rows, l2)
	}
}

// newton divides the rows' kth residuals by their hessians.
func (g *gradients) newton(k int, rows []int32, l2 float64) float64 {
	residuals, hessians, width := g.residuals[k:], g.hessians, g.width
	residual, hessian := 0.0, l2+math.SmallestNonzeroFloat32
	for _, row := range rows {
		residual += float64(residuals[int(row)*width])
		hessian += float64(hessians[row])
	}
	return residual / hessian
}

// logistic is the cross-entropy of two classes. Only the second's score moves.
type logistic struct {
	*dataset
	*gradients
}

func (l logistic) differentiate(rows []int32, scores []float32) {
	residuals, hessians, labels, weights := l.residuals, l.hessians, l.labels, l.weights
	for _, row := range rows {
		p, w := 1/(1+exp(scores[2*int(row)]-scores[2*int(row)+1])), weights[row]
		residuals[row], hessians[row] = w*(float32(labels[row])-p), w*p*(1-p)
	}
}

func (l logistic) step(dst []float64, rows []int32, l2 float64) {
	dst[0], dst[1] = 0, clampLogit(l.newton(0, rows, l2))
}

// multinomial is the cross-entropy of a softmax.
type multinomial struct {
	*dataset
	*gradients
	curvature []float64
}

func (l multinomial) differentiate(rows []int32, scores []float32) {
	for _, row := range rows {
		residuals, w, hessian := l.row(row), l.weights[row], float32(0)
		softmax(residuals, scores[int(row)*l.width:][:l.width])
		for k, p := range residuals {
			residuals[k] = -w * p
			hessian += p * (1 - p)
		}
		residuals[l.labels[row]] += w
		l.hessians[row] = w * max(hessian, 0) / 2
	}
}

func (l multinomial) step(dst []float64, rows []int32, l2 float64) {
	clear(dst)
	clear(l.curvature)
	for _, row := range rows {
		inverse := 1 / float64(l.weights[row])
		for k, r := range l.row(row) {
			size := math.Abs(float64(r)) // the weight times either p or 1-p
			dst[k] += float64(r)
			l.curvature[k] += size * (1 - size*inverse)
		}
	}
	// The classes move at once, so each takes less than its own step (Friedman, 2001).
	shrink := float64(l.width-1) / float64(l.width)
	l2 *= 2 / float64(l.width) // one class's part of a row's hessian
	for k := range dst {
		dst[k] = clampLogit(shrink * dst[k] / (max(l.curvature[k], 0) + l2 + math.SmallestNonzeroFloat32))
	}
}

func softmax(dst, scores []float32) {
	top, sum := scores[0], float32(0)
	for _, s := range scores {
		if s > top+8 { // near the highest will do, and this branch is seldom taken
			top = s
		}
	}
	for k, s := range scores {
		dst[k] = exp(s - top)
		sum += dst[k]
	}
	inverse := 1 / sum
	for k := range dst {
		dst[k] *= inverse
	}
}

// powersOfTwo are the bits of 2^(i/256).
var powersOfTwo = func() (table [256]uint32) {
	for i := range table {
		table[i] = math.Float32bits(float32(math.Exp2(float64(i) / 256)))
	}
	return table
}()

// exp has five right digits between -64 and 64, and is level beyond. math.Exp
// would take a third of a classifier's time.
func exp(x float32) float32 {
	const step, limit, rounder = math.Ln2 / 256, 64, 3 << 22
	if x < -limit {
		x = -limit
	} else if x > limit {
		x = limit
	}
	shifted := x*(1/step) + rounder
	steps := math.Float32bits(shifted)
	return math.Float32frombits(powersOfTwo[uint8(steps)]+steps>>8<<23) * (1 + (x - (shifted-rounder)*step))
}
