// Package fem computes the strain energy of a Mechanical MNIST block: 28×28
// pixels of compressible Neo-Hookean material in plane strain, with one
// biquadratic finite element for each pixel.
//
// The energy is minimised by L-BFGS. Its preconditioner is the Cholesky factor
// of the bilinear part of the problem, which has a quarter of the unknowns.
package fem

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
)

// The size of a block.
const (
	Side   = 28
	Pixels = Side * Side
)

// A field has a value at each corner, edge middle and centre of a pixel, from
// the bottom row up: first every x component, then every y component.
const (
	lattice  = 2*Side + 1
	points   = lattice * lattice
	unknowns = 2 * points
)

const (
	// tolerance is the share of the energy that a step must promise to remove.
	// It leaves an error a hundred times below that of the mesh.
	tolerance     = 1e-5
	maxIterations = 2000
	memory        = 4 // steps that L-BFGS remembers
	// The first steps relax the stiff pixels, which changes the tangent most.
	// After that it is renewed only when convergence is slow.
	firstRenewal, renewalPeriod = 2, 20
)

// ErrNoEquilibrium means that the iteration did not converge.
var ErrNoEquilibrium = errors.New("the solver did not converge")

// Solver holds the memory for one load case, about 2 MB. Use one for each goroutine.
type Solver struct {
	held    []int                  // the prescribed unknowns
	free    [corners * corners]vec // 1 for a corner's free components, else 0
	start   []float64
	moduli  [Side][Side]float64
	tangent tangent

	energy                     float64
	shape, force               []float64
	step, nextShape, nextForce []float64
	history                    []secant // oldest first
}

// secant is a past step and the change of force over it.
type secant struct {
	step, change      []float64
	curvature, weight float64
}

// NewSolver returns a solver for a load case.
func NewSolver(load Load) *Solver {
	field := func() []float64 { return make([]float64, unknowns) }
	s := &Solver{start: field(), shape: field(), force: field(), step: field(), nextShape: field(), nextForce: field()}
	for range memory {
		s.history = append(s.history, secant{step: field(), change: field()})
	}
	free := field()
	floats.AddConst(1, free)
	for at := range points {
		x, y := load.holds(at/lattice, at%lattice)
		if x {
			s.held, free[at] = append(s.held, at), 0
		}
		if y {
			s.held, free[points+at] = append(s.held, points+at), 0
		}
	}
	f := loads[load].uniform
	for i := range s.free {
		at, x, y := cornerPoint(i), float64(i%corners), float64(i/corners)
		s.free[i] = vec{free[at], free[points+at]}
		s.start[at], s.start[points+at] = f.xx*x+f.xy*y, f.yx*x+f.yy*y
	}
	return s
}

// Energy returns the strain energy at equilibrium of a block, given each
// pixel's Young's modulus, row by row from the top.
func (s *Solver) Energy(moduli []float32) (float64, error) {
	if err := Check(moduli); err != nil {
		return 0, err
	}
	for i, modulus := range moduli {
		s.moduli[Side-1-i/Side][i%Side] = float64(modulus)
	}
	copy(s.shape, s.start)
	s.energy = s.evaluate(s.force, s.shape)
	for iteration := range maxIterations {
		if iteration == 0 || iteration%renewalPeriod == firstRenewal {
			if !s.linearize() {
				break
			}
			s.history = s.history[:0]
		}
		slope := s.direct()
		if slope < tolerance*s.energy {
			return s.energy - slope/2, nil
		}
		if !s.advance(slope) {
			break
		}
	}
	return 0, ErrNoEquilibrium
}

// Check returns an error unless moduli describes a block.
func Check(moduli []float32) error {
	if len(moduli) != Pixels {
		return fmt.Errorf("a block has %d×%d = %d values, not %d", Side, Side, Pixels, len(moduli))
	}
	for i, modulus := range moduli {
		if !(modulus > 0 && modulus <= math.MaxFloat32) {
			return fmt.Errorf("the modulus in row %d, column %d is %g, but must be positive and finite", i/Side, i%Side, modulus)
		}
	}
	return nil
}

// direct sets the step to subtract from the shape, and returns the rate at
// which the energy falls along it.
func (s *Solver) direct() float64 {
	copy(s.step, s.force)
	for i := len(s.history) - 1; i >= 0; i-- {
		h := &s.history[i]
		h.weight = floats.Dot(h.step, s.step) / h.curvature
		floats.AddScaled(s.step, -h.weight, h.change)
	}
	s.tangent.apply(s.step)
	for _, h := range s.history {
		floats.AddScaled(s.step, h.weight-floats.Dot(h.change, s.step)/h.curvature, h.step)
	}
	return floats.Dot(s.step, s.force)
}

// advance takes the step, shortened until the energy falls.
func (s *Solver) advance(slope float64) bool {
	for length := 1.0; length > 1e-12; length /= 2 {
		floats.AddScaledTo(s.nextShape, s.shape, -length, s.step)
		energy := s.evaluate(s.nextForce, s.nextShape)
		if energy <= s.energy-1e-4*length*slope {
			s.remember(length)
			s.energy = energy
			s.shape, s.nextShape = s.nextShape, s.shape
			s.force, s.nextForce = s.nextForce, s.force
			return true
		}
	}
	return false
}

func (s *Solver) remember(length float64) {
	if len(s.history) == memory {
		oldest := s.history[0]
		copy(s.history, s.history[1:])
		s.history[memory-1] = oldest
		s.history = s.history[:memory-1]
	}
	longer := s.history[:len(s.history)+1]
	h := &longer[len(s.history)]
	floats.ScaleTo(h.step, -length, s.step)
	floats.SubTo(h.change, s.nextForce, s.force)
	// Without positive curvature, later steps could lead uphill.
	if h.curvature = floats.Dot(h.step, h.change); h.curvature > 0 {
		s.history = longer
	}
}
