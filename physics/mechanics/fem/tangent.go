package fem

// tangent approximates the inverse of the stiffness matrix. It solves exactly
// for the pixel corners, which carry every long-range effect, and treats the
// parabolas on edges and in centres as independent springs.
type tangent struct {
	corners    band
	compliance [unknowns]float64
	work       [len(band{})]vec
}

// cornerProducts[a][b] integrates, over a pixel, the gradient of corner a's
// bilinear shape function times the transposed gradient of corner b's.
var cornerProducts = func() (products [4][4]mat) {
	sign := func(bit int) float64 { return float64(2*(bit&1) - 1) }
	for a := range 4 {
		for b := range 4 {
			x, y := sign(a)*sign(b), sign(a>>1)*sign(b>>1)
			products[a][b] = mat{x * (3 + y) / 12, sign(a) * sign(b>>1) / 4, sign(a>>1) * sign(b) / 4, y * (3 + x) / 12}
		}
	}
	return products
}()

// An edge's parabola overlaps those in the centres beside it. Removing that
// share, and damping each spring for the overlap that is left, saves a quarter
// of the iterations. Neither affects the answer.
const overlap, damping = 0.3, 0.72

// stiffness is the second derivative of a pixel's ψ by F, which is
// shear·I + bulk·cof⊗cof + pressure·∂cof/∂F.
type stiffness struct {
	shear, bulk, pressure float64
	cof                   mat
}

// between returns the block that couples two shape functions, given the
// integral g of the product of their gradients.
func (k *stiffness) between(g mat) mat {
	c := k.cof
	cg := mat{c.xx*g.xx + c.xy*g.yx, c.xx*g.xy + c.xy*g.yy, c.yx*g.xx + c.yy*g.yx, c.yx*g.xy + c.yy*g.yy}
	trace, twist := k.shear*(g.xx+g.yy), k.pressure*(g.xy-g.yx)
	return mat{
		k.bulk*(cg.xx*c.xx+cg.xy*c.xy) + trace, k.bulk*(cg.xx*c.yx+cg.xy*c.yy) + twist,
		k.bulk*(cg.yx*c.xx+cg.yy*c.xy) - twist, k.bulk*(cg.yx*c.yx+cg.yy*c.yy) + trace,
	}
}

// parabolas lists a pixel's other shape functions: each one's place in the
// patch, and the integral of its squared gradient.
var parabolas = [5]struct {
	at       int
	gradient mat
}{
	{1, mat{xx: 16.0 / 9, yy: 8.0 / 15}},
	{2*lattice + 1, mat{xx: 16.0 / 9, yy: 8.0 / 15}},
	{lattice, mat{xx: 8.0 / 15, yy: 16.0 / 9}},
	{lattice + 2, mat{xx: 8.0 / 15, yy: 16.0 / 9}},
	{lattice + 1, mat{xx: 128.0 / 45, yy: 128.0 / 45}},
}

// linearize sets the tangent from the present shape. Far from equilibrium the
// true stiffness can be indefinite; a convex one then stands in for it.
func (s *Solver) linearize() bool {
	s.assemble(false)
	if s.tangent.corners.factor() {
		return true
	}
	s.assemble(true)
	return s.tangent.corners.factor()
}

func (s *Solver) assemble(convex bool) {
	t := &s.tangent
	clear(t.corners[:])
	clear(t.compliance[:])
	var u, v gradient
	for row := range Side {
		for col := range Side {
			x, y := patches(s.shape, row, col)
			u.of(x)
			v.of(y)
			const centre = 4
			cof := mat{v.y[centre], -v.x[centre], -u.y[centre], u.x[centre]}
			j, modulus := cof.det(), s.moduli[row][col]
			p := pressure(j)
			if convex {
				p = max(-mu, min(p, mu))
			}
			k := stiffness{modulus * mu, modulus * (lambda/2 + (mu+lambda/2)/(j*j)), modulus * p, cof}
			t.addPixel(&k, row, col, &s.free)
		}
	}
	for i, stiffness := range t.compliance {
		t.compliance[i] = damping / stiffness
	}
	for _, i := range s.held {
		t.compliance[i] = 0
	}
	for i, free := range s.free {
		d := t.corners.at(i, i)
		d.xx += 1 - free.x
		d.yy += 1 - free.y
	}
}

func (t *tangent) addPixel(k *stiffness, row, col int, free *[corners * corners]vec) {
	first := row*corners + col
	nodes := [4]int{first, first + 1, first + corners, first + corners + 1}
	for a, i := range nodes {
		for b, j := range nodes[:a+1] {
			m, block := k.between(cornerProducts[a][b]), t.corners.at(i, j)
			block.xx += m.xx * free[i].x * free[j].x
			block.xy += m.xy * free[i].x * free[j].y
			block.yx += m.yx * free[i].y * free[j].x
			block.yy += m.yy * free[i].y * free[j].y
		}
	}
	x, y := patches(t.compliance[:], row, col)
	for _, p := range parabolas {
		m := k.between(p.gradient)
		x[p.at] += m.xx
		y[p.at] += m.yy
	}
}

// apply replaces forces by the displacements that they cause.
func (t *tangent) apply(field []float64) {
	for row := range Side {
		for col := range Side {
			x, y := patches(field, row, col)
			centreToEdges(x)
			centreToEdges(y)
		}
	}
	for i := range corners * corners {
		at := cornerPoint(i)
		t.work[reach+i] = vec{field[at], field[points+at]}
	}
	t.corners.solve(&t.work)
	for i := range t.compliance {
		field[i] *= t.compliance[i]
	}
	for i, u := range t.work[reach:] {
		at := cornerPoint(i)
		field[at], field[points+at] = u.x, u.y
	}
	for row := range Side {
		for col := range Side {
			x, y := patches(field, row, col)
			edgesToCentre(x)
			edgesToCentre(y)
		}
	}
}

func centreToEdges(f *patch) {
	share := overlap * f[lattice+1]
	f[1] -= share
	f[lattice] -= share
	f[lattice+2] -= share
	f[2*lattice+1] -= share
}

func edgesToCentre(u *patch) {
	u[lattice+1] -= overlap * (u[1] + u[lattice] + u[lattice+2] + u[2*lattice+1])
}

// cornerPoint returns a pixel corner's place in the lattice.
func cornerPoint(i int) int { return 2 * (i/corners*lattice + i%corners) }
