//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

// The choice is made at run time, so an ARMv6 build uses NEON on a newer board.
func vectorSets() []*Set {
	if !cpu.ARM.HasNEON || !cpu.ARM.HasVFPv4 {
		return nil
	}
	return []*Set{floatsNEON().with(int8NEON())}
}
