package fem

import "math"

// Lamé's constants for a unit modulus.
const (
	poisson = 0.3
	mu      = 1 / (2 * (1 + poisson))
	lambda  = poisson / ((1 + poisson) * (1 - 2*poisson))
)

// The three-point Gauss rule: points at -gauss, 0 and gauss on [-1, 1].
const (
	gauss        = 0.7745966692414834
	outer, inner = 5.0 / 18, 8.0 / 18
)

var gaussWeights = [9]float64{
	outer * outer, outer * inner, outer * outer,
	inner * outer, inner * inner, inner * outer,
	outer * outer, outer * inner, outer * outer,
}

// mat is a 2×2 matrix.
type mat struct{ xx, xy, yx, yy float64 }

func (m mat) det() float64 { return m.xx*m.yy - m.xy*m.yx }

// pressure is the derivative by J of the part of ψ that depends on J alone.
func pressure(j float64) float64 { return lambda/2*j - (mu+lambda/2)/j }

// Along each axis a pixel's field is a straight line from a to c, plus b times
// a parabola that is 0 at both ends and 1 between them. values and slopes give
// it at the Gauss points; valuesT and slopesT are their transposes.

func values(a, b, c float64) (_, _, _ float64) {
	mean, rise := (a+c)*0.5, (c-a)*(gauss/2)
	side := mean + (1-gauss*gauss)*b
	return side - rise, mean + b, side + rise
}

func slopes(a, b, c float64) (_, _, _ float64) {
	line, bend := c-a, 4*gauss*b
	return line + bend, line, line - bend
}

func valuesT(p, q, r float64) (a, b, c float64) {
	sides, rise := p+r, (r-p)*(gauss/2)
	mean := (sides + q) * 0.5
	return mean - rise, (1-gauss*gauss)*sides + q, mean + rise
}

func slopesT(p, q, r float64) (a, b, c float64) {
	line := p + q + r
	return -line, 4 * gauss * (p - r), line
}

// patch is one component of a field from a pixel's lower left lattice point to
// its upper right one.
type patch = [2*lattice + 3]float64

// gradient is a component's derivatives at a pixel's Gauss points.
type gradient struct{ x, y [9]float64 }

func (g *gradient) of(u *patch) {
	const mid, top = lattice, 2 * lattice
	a0, a1, a2 := slopes(u[0], u[1], u[2])
	b0, b1, b2 := slopes(u[mid], u[mid+1], u[mid+2])
	c0, c1, c2 := slopes(u[top], u[top+1], u[top+2])
	g.x[0], g.x[3], g.x[6] = values(a0, b0, c0)
	g.x[1], g.x[4], g.x[7] = values(a1, b1, c1)
	g.x[2], g.x[5], g.x[8] = values(a2, b2, c2)
	a0, a1, a2 = slopes(u[0], u[mid], u[top])
	b0, b1, b2 = slopes(u[1], u[mid+1], u[top+1])
	c0, c1, c2 = slopes(u[2], u[mid+2], u[top+2])
	g.y[0], g.y[1], g.y[2] = values(a0, b0, c0)
	g.y[3], g.y[4], g.y[5] = values(a1, b1, c1)
	g.y[6], g.y[7], g.y[8] = values(a2, b2, c2)
}

// addTo is the transpose of of: it turns weighted stresses into forces.
func (g *gradient) addTo(f *patch) {
	const mid, top = lattice, 2 * lattice
	a0, b0, c0 := valuesT(g.x[0], g.x[3], g.x[6])
	a1, b1, c1 := valuesT(g.x[1], g.x[4], g.x[7])
	a2, b2, c2 := valuesT(g.x[2], g.x[5], g.x[8])
	addSlopesT(&f[0], &f[1], &f[2], a0, a1, a2)
	addSlopesT(&f[mid], &f[mid+1], &f[mid+2], b0, b1, b2)
	addSlopesT(&f[top], &f[top+1], &f[top+2], c0, c1, c2)
	a0, b0, c0 = valuesT(g.y[0], g.y[1], g.y[2])
	a1, b1, c1 = valuesT(g.y[3], g.y[4], g.y[5])
	a2, b2, c2 = valuesT(g.y[6], g.y[7], g.y[8])
	addSlopesT(&f[0], &f[mid], &f[top], a0, a1, a2)
	addSlopesT(&f[1], &f[mid+1], &f[top+1], b0, b1, b2)
	addSlopesT(&f[2], &f[mid+2], &f[top+2], c0, c1, c2)
}

func addSlopesT(a, b, c *float64, p, q, r float64) {
	da, db, dc := slopesT(p, q, r)
	*a += da
	*b += db
	*c += dc
}

// patches returns the two components of a field at a pixel.
func patches(field []float64, row, col int) (x, y *patch) {
	at := 2*row*lattice + 2*col
	return (*patch)(field[at:]), (*patch)(field[points+at:])
}

// evaluate returns the strain energy of a shape, and writes its derivative to
// force. The energy is infinite if the shape turns a pixel inside out.
func (s *Solver) evaluate(force, shape []float64) float64 {
	clear(force)
	var energy float64
	var u, v gradient
	var volume [9]float64
	for row := range Side {
		for col := range Side {
			x, y := patches(shape, row, col)
			u.of(x)
			v.of(y)
			modulus := s.moduli[row][col]
			var squares float64
			for q := range 9 {
				f := mat{u.x[q], u.y[q], v.x[q], v.y[q]}
				j := f.det()
				if !(j > 0) {
					return math.Inf(1)
				}
				volume[q] = j
				w := modulus * gaussWeights[q]
				squares += w * (mu/2*(f.xx*f.xx+f.xy*f.xy+f.yx*f.yx+f.yy*f.yy) + lambda/4*j*j)
				m, p := w*mu, w*pressure(j)
				u.x[q], u.y[q] = m*f.xx+p*f.yy, m*f.xy-p*f.yx
				v.x[q], v.y[q] = m*f.yx-p*f.xy, m*f.yy+p*f.xx
			}
			energy += squares - modulus*(mu+lambda/4+(mu+lambda/2)*meanLog(&volume))
			x, y = patches(force, row, col)
			u.addTo(x)
			v.addTo(y)
		}
	}
	for _, i := range s.held {
		force[i] = 0
	}
	return energy
}

// meanLog integrates ln J over a pixel. Points of equal weight share a logarithm.
func meanLog(j *[9]float64) float64 {
	corners, edges := j[0]*j[2]*j[6]*j[8], j[1]*j[3]*j[5]*j[7]
	return outer*outer*math.Log(corners) + outer*inner*math.Log(edges) + inner*inner*math.Log(j[4])
}
