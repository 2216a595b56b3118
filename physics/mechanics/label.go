// Package mechanics labels blocks of heterogeneous material with their strain
// energy, and builds the distribution-shift benchmarks of Yuan, Park and
// Lejeune (arXiv 2206.14917).
//
// A bitmap is 784 grey levels from 0 to 255, row by row from the top. A block
// is 784 Young's moduli in the same order.
package mechanics

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/holdfast/holdfast/internal/shard"
	"github.com/holdfast/holdfast/physics/mechanics/fem"
)

const white = 255

// Blocks turns bitmaps into moduli: 1 where a pixel is black, and contrast
// where it is white.
func Blocks(bitmaps [][]float32, contrast float64) [][]float32 {
	blocks := make([][]float32, len(bitmaps))
	for i, bitmap := range bitmaps {
		blocks[i] = make([]float32, len(bitmap))
		for j, grey := range bitmap {
			blocks[i][j] = float32(float64(grey)/white*(contrast-1) + 1)
		}
	}
	return blocks
}

// ErrShardDone reports that a Shard is finished. It is no failure.
var ErrShardDone = shard.ErrPartial

// Labeller solves many blocks, on all cores.
type Labeller struct {
	Load fem.Load
	// Cache is a folder that keeps finished labels, so that an interrupted run
	// resumes. Empty means that none are kept.
	Cache string
	// Shard, as I/N, limits the work to one part of it, and needs a Cache.
	Shard    string
	Progress io.Writer
}

// Label returns each block's strain energy. name appears in progress and errors.
func (l Labeller) Label(ctx context.Context, name string, blocks [][]float32) ([]float32, error) {
	share, err := shard.Parse(l.Shard)
	if err != nil {
		return nil, err
	}
	digest := sha256.New()
	for i, block := range blocks {
		if err := fem.Check(block); err != nil {
			return nil, fmt.Errorf("%s: sample %d: %w", name, i, err)
		}
		if err := binary.Write(digest, binary.LittleEndian, block); err != nil {
			return nil, err
		}
	}
	// A job is a second's work at most, and small inputs still fill every core.
	size := min(100, len(blocks)/64+1)
	plan := shard.Plan{
		Dir: l.Cache, Key: fmt.Sprintf("energies 1 %v %x", l.Load, digest.Sum(nil)), Jobs: (len(blocks) + size - 1) / size,
		Share: share, Progress: l.Progress, Label: fmt.Sprintf("solving %s in lots of %d", name, size),
	}
	solvers := sync.Pool{New: func() any { return fem.NewSolver(l.Load) }}
	energies, err := shard.Run(ctx, plan, func(ctx context.Context, job int) (energies []float32, _ error) {
		solver := solvers.Get().(*fem.Solver)
		defer solvers.Put(solver)
		for i := job * size; i < min((job+1)*size, len(blocks)) && ctx.Err() == nil; i++ {
			energy, err := solver.Energy(blocks[i])
			if err != nil {
				return nil, fmt.Errorf("%s: sample %d: %w", name, i, err)
			}
			energies = append(energies, float32(energy))
		}
		return energies, ctx.Err()
	})
	return slices.Concat(energies...), err
}
