package fem

import "math"

const (
	corners = Side + 1 // pixel corners along an edge
	reach   = corners + 1
)

type vec struct{ x, y float64 }

// band is the lower half of a symmetric matrix of 2×2 blocks, with a block row
// for each pixel corner. Row i holds columns i-reach to i. The first reach rows
// are zeros, so that no loop needs a special start.
type band [reach + corners*corners][reach + 1]mat

// at returns the block that couples corner i to corner j, for j ≤ i.
func (b *band) at(i, j int) *mat { return &b[reach+i][reach+j-i] }

// factor replaces the matrix by its Cholesky factor, with the diagonal blocks
// inverted. It reports whether the matrix was positive definite.
func (b *band) factor() bool {
	for i := reach; i < len(b); i++ {
		row := &b[i]
		for k := range reach {
			above := &b[i-reach+k]
			m, d := subtractProducts(row[k], row[:k], above[reach-k:reach]), &above[reach]
			row[k] = mat{m.xx * d.xx, m.xx*d.yx + m.xy*d.yy, m.yx * d.xx, m.yx*d.yx + m.yy*d.yy}
		}
		m := subtractProducts(row[reach], row[:reach], row[:reach])
		if !(m.xx > 0 && m.det() > 0) {
			return false
		}
		yy := math.Sqrt(m.xx / m.det())
		row[reach] = mat{1 / math.Sqrt(m.xx), 0, -m.yx / m.xx * yy, yy}
	}
	return true
}

// subtractProducts returns m minus the sum of a[k] times the transpose of b[k].
func subtractProducts(m mat, a, b []mat) mat {
	b = b[:len(a)]
	for k := range a {
		p, q := &a[k], &b[k]
		m.xx -= p.xx*q.xx + p.xy*q.xy
		m.xy -= p.xx*q.yx + p.xy*q.yy
		m.yx -= p.yx*q.xx + p.yy*q.xy
		m.yy -= p.yx*q.yx + p.yy*q.yy
	}
	return m
}

// solve applies the inverse of the factored matrix to v, which is padded as
// the rows are.
func (b *band) solve(v *[len(band{})]vec) {
	for i := reach; i < len(b); i++ {
		row, known, r := &b[i], (*[reach]vec)(v[i-reach:]), v[i]
		for k := range known {
			m, u := &row[k], &known[k]
			r.x -= m.xx*u.x + m.xy*u.y
			r.y -= m.yx*u.x + m.yy*u.y
		}
		d := &row[reach]
		v[i] = vec{d.xx * r.x, d.yx*r.x + d.yy*r.y}
	}
	for i := len(b) - 1; i >= reach; i-- {
		row, rest := &b[i], (*[reach]vec)(v[i-reach:])
		d := &row[reach]
		r := vec{d.xx*v[i].x + d.yx*v[i].y, d.yy * v[i].y}
		v[i] = r
		for k := reach - 1; k >= 0; k-- {
			m, u := &row[k], &rest[k]
			u.x -= m.xx*r.x + m.yx*r.y
			u.y -= m.xy*r.x + m.yy*r.y
		}
	}
}
