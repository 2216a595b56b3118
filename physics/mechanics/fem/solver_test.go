package fem

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
)

// density is ψ for a unit modulus and principal stretches a and b.
func density(a, b float64) float64 {
	const shear, bulk = 1 / 2.6, 0.3 / (1.3 * 0.4)
	j := a * b
	return shear/2*(a*a+b*b-2-2*math.Log(j)) + bulk/2*((j*j-1)/2-math.Log(j))
}

func block(modulus func(row, col int) float32) []float32 {
	moduli := make([]float32, Pixels)
	for i := range moduli {
		moduli[i] = modulus(i/Side, i%Side)
	}
	return moduli
}

func ring(contrast float32) []float32 {
	return block(func(row, col int) float32 {
		if r := math.Hypot(float64(row-12), 1.4*float64(col-15)); r > 6 && r < 9 && row+col > 20 {
			return contrast
		}
		return 1
	})
}

func energy(t *testing.T, load Load, moduli []float32) float64 {
	t.Helper()
	energy, err := NewSolver(load).Energy(moduli)
	if err != nil {
		t.Fatal(err)
	}
	return energy
}

func agree(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*math.Abs(want)) {
		t.Errorf("%s: got %g, want %g", what, got, want)
	}
}

func TestUniformBlocksMatchTheFormula(t *testing.T) {
	for _, modulus := range []float32{1e-9, 1, 2e11} {
		uniform := block(func(_, _ int) float32 { return modulus })
		agree(t, "equibiaxial", energy(t, Equibiaxial, uniform), Pixels*float64(modulus)*density(1.5, 1.5), 1e-9)
		agree(t, "compression", energy(t, Compression, uniform), Pixels*float64(modulus)*density(1, 0.875), 1e-9)
	}
}

// Two layers between sliding walls each stretch uniformly, so one number
// decides the equilibrium.
func TestLayersMatchAOneDimensionalSearch(t *testing.T) {
	layers := block(func(row, _ int) float32 { return []float32{20, 1}[row/14] })
	best, err := optimize.Minimize(optimize.Problem{Func: func(b []float64) float64 {
		return Pixels / 2 * (20*density(1.5, b[0]) + density(1.5, 3-b[0]))
	}}, []float64{1}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	agree(t, "layers", energy(t, Equibiaxial, layers), best.F, 2*tolerance)
}

func TestForceIsTheDerivativeOfEnergy(t *testing.T) {
	s := NewSolver(Uniaxial)
	if _, err := s.Energy(ring(30)); err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	direction := make([]float64, unknowns)
	for i := range direction {
		direction[i] = random.Float64() - 0.5
	}
	for _, i := range s.held {
		direction[i] = 0
	}
	along := func(length float64) float64 {
		return s.evaluate(s.force, floats.AddScaledTo(s.nextShape, s.shape, length, direction))
	}
	slope := fd.Derivative(along, 0.05, &fd.Settings{Formula: fd.Central})
	along(0.05)
	agree(t, "slope", floats.Dot(s.force, direction), slope, 1e-7)
}

func TestMirroringKeepsTheEnergy(t *testing.T) {
	for _, contrast := range []float32{0.01, 100, 1e4} {
		original := ring(contrast)
		mirrored := block(func(row, col int) float32 { return original[row*Side+Side-1-col] })
		for _, load := range []Load{Equibiaxial, Uniaxial, Compression} {
			agree(t, load.String(), energy(t, load, mirrored), energy(t, load, original), 10*tolerance)
		}
	}
}

func TestASolverForgetsEarlierBlocks(t *testing.T) {
	s := NewSolver(Shear)
	if _, err := s.Energy(ring(1000)); err != nil {
		t.Fatal(err)
	}
	if got, _ := s.Energy(ring(7)); got != energy(t, Shear, ring(7)) {
		t.Errorf("a used solver gives %v, unlike a new one", got)
	}
}

func TestBadBlocksAreRefused(t *testing.T) {
	s := NewSolver(Equibiaxial)
	for _, bad := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		if _, err := s.Energy(slices.Replace(ring(5), 9, 10, float32(bad))); err == nil {
			t.Errorf("a modulus of %g was accepted", bad)
		}
	}
	if _, err := s.Energy(ring(5)[1:]); err == nil {
		t.Error("a short block was accepted")
	}
	if _, err := s.Energy(ring(1e30)); !errors.Is(err, ErrNoEquilibrium) {
		t.Errorf("a contrast beyond float64's precision gave the error %v", err)
	}
}

func BenchmarkEnergy(b *testing.B) {
	s, moduli := NewSolver(Equibiaxial), ring(100)
	for b.Loop() {
		if _, err := s.Energy(moduli); err != nil {
			b.Fatal(err)
		}
	}
}
