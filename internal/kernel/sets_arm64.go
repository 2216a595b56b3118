//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

func vectorSets() (sets []*Set) {
	if cpu.ARM64.HasASIMDDP {
		sets = append(sets, floatsNEON().with(int8NEONDot()))
	}
	return append(sets, floatsNEON().with(int8NEON()))
}
