// Package version names the release that a program was built from.
package version

import "runtime/debug"

// Module is the import path of the project.
const Module = "github.com/holdfast/holdfast"

// Unreleased is the version of a build that records none.
const Unreleased = "devel"

// release is set by the linker in `make release`.
var release string

// String returns the version: a tag such as v1.2.0, the pseudo-version that Go
// gives a commit, or Unreleased.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return Unreleased
}

// LinkerFlags returns the -ldflags value for a stripped build that reports v.
func LinkerFlags(v string) string {
	return "-s -w -X " + Module + "/internal/version.release=" + v
}
