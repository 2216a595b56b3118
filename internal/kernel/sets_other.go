//go:build purego || !(amd64 || arm64 || arm)

package kernel

func vectorSets() []*Set { return nil }
