//go:build !unix

package file

import "io/fs"

func inode(fs.FileInfo) uint64 { return 0 }
