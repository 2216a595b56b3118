package fem

import (
	"fmt"
	"strings"
)

// Load is one of the Mechanical MNIST load cases.
type Load int

// The load cases. An edge that slides is held along its normal only.
const (
	Equibiaxial Load = iota // every edge slides, and moves outward by 7
	Uniaxial                // the bottom is fixed and the top moves up by 14
	Shear                   // the bottom is fixed and the top moves right by 3.5
	Compression             // every edge slides, and the top moves down by 3.5
)

var loads = [...]struct {
	name string
	// uniform is a homogeneous deformation that meets the boundary conditions.
	uniform mat
	// sliding edges are held along their normals. Otherwise the top and the
	// bottom are gripped and the sides are free.
	sliding bool
}{
	Equibiaxial: {"equibiaxial", mat{1.5, 0, 0, 1.5}, true},
	Uniaxial:    {"uniaxial", mat{1, 0, 0, 1.5}, false},
	Shear:       {"shear", mat{1, 0.125, 0, 1}, false},
	Compression: {"compression", mat{1, 0, 0, 0.875}, true},
}

// ParseLoad returns the load case with the given name.
func ParseLoad(name string) (Load, error) {
	for load := range loads {
		if strings.EqualFold(name, loads[load].name) {
			return Load(load), nil
		}
	}
	return 0, fmt.Errorf("unknown load %q: choose equibiaxial, uniaxial, shear or compression", name)
}

func (l Load) String() string { return loads[l].name }

// holds reports which components the load prescribes at a lattice point.
func (l Load) holds(row, col int) (x, y bool) {
	y = row == 0 || row == lattice-1
	if loads[l].sliding {
		return col == 0 || col == lattice-1, y
	}
	return y, y
}
