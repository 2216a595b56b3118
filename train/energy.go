package train

import (
	"fmt"
	"math"

	"github.com/holdfast/holdfast/train/dataset"
	"github.com/holdfast/holdfast/train/network"
)

// The energy network treats a block as its softest material, plus an excess of
// stiffness that carries an extra stress τ. Near the uniform stretch, the
// Hashin–Shtrikman principle gives the energy that the excess adds:
//
//	max over τ of  2·τ·stretch − τ·compliance·τ − τ·Γ·τ
//
// Γ turns τ into the strain that it causes in the soft material. Between
// sliding edges it is diagonal in cosines and sines. The network unrolls a few
// conjugate gradient steps towards the maximum, and learns the convolutions
// that direct them and the share of the energy that they leave out. The moduli
// enter through the formula and not through weights, which is why it carries
// over to contrasts that it never saw.
//
// A field has four channels: dilation, stretching shear, sliding shear, rotation.
const (
	blockSide     = 28
	fieldChannels = 4
	energySteps   = 3

	// These describe the Neo-Hookean material of package fem, stretched by half,
	// for a unit modulus. They are fixed: labels at one contrast cannot tell an
	// error in them from an unfinished search, and the two differ at another.
	appliedStretch = 0.5
	uniformEnergy  = 408.3818
	// The soft material's stiffness against longitudinal and transverse waves,
	// averaged over the strains that it meets.
	longitudinalStiffness, transverseStiffness = 2.3, 0.71
	// The stiffness of each unit of excess modulus.
	dilationStiffness, shearStiffness = 2.05, 0.77
	// Tension resists rotation as it does in a string. It stops growing once the
	// excess is well past halfRigidExcess, as the pixel is then all but rigid.
	rotationStiffness, halfRigidExcess = 1.7, 2
)

// Energy predicts the strain energy of a 28×28 block of Young's moduli under the
// equibiaxial load of Mechanical MNIST. The moduli may be in any unit.
func Energy() Net {
	return Net{Name: "energy", Raw: true, Build: buildEnergy, Check: checkEnergyData, Recipe: Recipe{Steps: 600, Batch: 16, Rate: 0.02, Decay: -1}}
}

// checkEnergyData refuses data that the built-in physics cannot describe. A
// block's energy lies between those of its pixels in series and in parallel.
func checkEnergyData(set *dataset.Set) error {
	if set.InputSize() != blockSide*blockSide || len(set.Targets) != 1 || len(set.Classes) > 0 {
		return fmt.Errorf("energy predicts one number from 28×28 moduli, and a row of this data has shape %v: use another --net", set.InputShape())
	}
	for _, env := range set.Environments {
		impossible := 0
		for row := range env.Rows {
			var stiffness, compliance float64
			for _, modulus := range env.Input(row) {
				if modulus <= 0 {
					return fmt.Errorf("energy reads Young's moduli, and row %d of %s holds %g: convert grey levels with holdfast mechanics solve --contrast", row, env.Name, modulus)
				}
				stiffness, compliance = stiffness+float64(modulus)/(blockSide*blockSide), compliance+1/float64(modulus)/(blockSide*blockSide)
			}
			if relative := float64(env.Target(row)[0]) / uniformEnergy; relative < 0.9/compliance || relative > 1.1*stiffness {
				impossible++
			}
		}
		if impossible > env.Rows/4 {
			return fmt.Errorf("energy models the equibiaxial load only, which cannot give %d of the %d labels in %s: use --net lenet", impossible, env.Rows, env.Name)
		}
	}
	return nil
}

func buildEnergy(b *network.Builder, prefix string, x network.Value, _ int) Body {
	e := newEnergyBuilder(b, prefix)
	moduli := b.Reshape(x, 1, blockSide, blockSide)
	softest := b.Smallest(moduli)
	// A trace of excess everywhere keeps the compliance finite.
	excess := b.Shift(b.Div(moduli, softest), 1e-5-1)
	compliance := b.Add(
		b.Mul(b.Reciprocal(excess), e.perChannel(1/dilationStiffness, 1/shearStiffness, 1/shearStiffness, halfRigidExcess/rotationStiffness)),
		e.perChannel(0, 0, 0, 1/rotationStiffness))
	bound, remainder := e.maximise(compliance)

	// Narrow gaps stretch far, where the material is softer than Γ assumes.
	added := b.Add(bound, remainder)
	softening := b.Mul(e.scalar("softening", 0.03, 0.1), b.Div(added, b.Shift(b.Abs(added), uniformEnergy)))
	energy := b.Shift(b.Sub(added, b.Mul(added, softening)), uniformEnergy)
	// Any τ gives a lower bound, so raising it needs no label. This keeps the
	// remainder small, which is the one part that depends on the contrast.
	return Body{Output: b.Mul(energy, softest), Loss: b.Scale(bound, -0.001)}
}

// energyBuilder holds the constants that the steps share.
type energyBuilder struct {
	*network.Builder
	prefix string
	// basis holds, for each channel, an orthonormal wave in each row.
	basis, transposed network.Value
	// waves hold, for each pair of wave numbers, the strain of a longitudinal
	// and of a transverse wave of unit energy.
	waves [2]network.Value
}

func newEnergyBuilder(b *network.Builder, prefix string) *energyBuilder {
	const pixels = blockSide * blockSide
	var basis, transposed, longitudinal, transverse [fieldChannels * pixels]float32
	for at := range pixels {
		k, l := float64(at%blockSide), float64(at/blockSide)
		sin, cos := math.Sincos(math.Pi * l * (k + 0.5) / blockSide)
		norm := math.Sqrt(min(l+1, 2) / blockSide)
		sin2, cos2 := math.Sincos(2 * math.Atan2(l, k))
		for channel := range fieldChannels {
			wave := float32(norm * [...]float64{cos, cos, sin, sin}[channel])
			basis[channel*pixels+at], transposed[channel*pixels+at%blockSide*blockSide+at/blockSide] = wave, wave
			if at > 0 { // the edges fix the mean strain
				longitudinal[channel*pixels+at] = float32([...]float64{1, cos2, -sin2, 0}[channel] / math.Sqrt(longitudinalStiffness))
				transverse[channel*pixels+at] = float32([...]float64{0, sin2, cos2, 1}[channel] / math.Sqrt(transverseStiffness))
			}
		}
	}
	field := func(values []float32) network.Value { return b.Constant(values, fieldChannels, blockSide, blockSide) }
	return &energyBuilder{b, prefix, field(basis[:]), field(transposed[:]), [2]network.Value{field(longitudinal[:]), field(transverse[:])}}
}

// maximise returns the value that the steps reach, and an estimate of what
// further steps would add.
func (e *energyBuilder) maximise(compliance network.Value) (bound, remainder network.Value) {
	// Each pixel's own response: its compliance, and about Γ's diagonal.
	own := e.Mul(e.perChannel(0.43, 0.85, 0.85, 1.4), e.Exp(e.Weight(e.prefix+"diagonal", network.Fill(0), fieldChannels, 1, 1)))
	stiffness := e.Reciprocal(e.Add(compliance, own))

	residual := e.perChannel(appliedStretch, 0, 0, 0)
	var direction, response, curvature, gain network.Value
	for step := range energySteps {
		proposal := e.propose(step, stiffness, residual)
		if step > 0 {
			proposal = e.Sub(proposal, e.Mul(direction, e.Div(e.dot(proposal, response), curvature)))
		}
		direction = proposal
		response = e.Add(e.Mul(direction, compliance), e.strain(direction))
		curvature = e.Shift(e.dot(direction, response), 1e-12)
		slope := e.dot(direction, residual)
		length := e.Div(slope, curvature)
		residual = e.Sub(residual, e.Mul(response, length))
		if gain = e.Mul(slope, length); step == 0 {
			bound = gain
		} else {
			bound = e.Add(bound, gain)
		}
	}
	next := e.dot(e.propose(energySteps, stiffness, residual), residual)
	return bound, e.Add(e.Mul(next, e.scalar("next", 1, 2)), e.Mul(gain, e.scalar("last", 0, 1)))
}

// propose returns a change of τ that should remove a residual strain. The
// convolution learns how neighbouring pixels share the load.
func (e *energyBuilder) propose(step int, stiffness, residual network.Value) network.Value {
	weights := e.Weight(fmt.Sprintf("%sstep%d.weight", e.prefix, step+1), network.Fill(0), fieldChannels, fieldChannels, 3, 3)
	neighbours := e.Convolve(e.Mul(stiffness, residual), weights, network.Value{}, network.Window{Pad: 1})
	return e.Mul(stiffness, e.Add(residual, neighbours))
}

// strain applies Γ to a field of stress.
func (e *energyBuilder) strain(stress network.Value) network.Value {
	spectrum := e.MatMul(e.basis, e.MatMul(stress, e.transposed))
	along := func(wave network.Value) network.Value { return e.Mul(e.Sum(e.Mul(spectrum, wave), 0), wave) }
	return e.MatMul(e.transposed, e.MatMul(e.Add(along(e.waves[0]), along(e.waves[1])), e.basis))
}

// dot adds up the columns first, which vector units do side by side.
func (e *energyBuilder) dot(x, y network.Value) network.Value {
	return e.Sum(e.Sum(e.Mul(x, y), 0, 1))
}

func (e *energyBuilder) perChannel(values ...float32) network.Value {
	return e.Constant(values, fieldChannels, 1, 1)
}

// scalar is a learned number that Adam moves at the given pace.
func (e *energyBuilder) scalar(name string, start, pace float32) network.Value {
	return e.Scale(e.Weight(e.prefix+name, network.Fill(start/pace), 1), pace)
}
