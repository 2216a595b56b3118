package spool

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/holdfast/holdfast/firmware/internal/state"
)

// Size is the number of bytes that wait in a folder that no spool has open.
func Size(dir string) (bytes int64) {
	segments, _ := findSegments(dir)
	for _, found := range segments {
		bytes += int64(found.stored)
	}
	return bytes
}

// Adopt moves the records that wait in another spool's folder to the end of
// this one. Call it before the first Put.
func (s *Spool) Adopt(dir string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := os.MkdirAll(s.dir, 0o750); err != nil {
		return err
	}
	segments, _ := findSegments(dir)
	for _, found := range segments {
		path := segmentPath(s.dir, s.next)
		if err := os.Rename(found.path, path); err != nil {
			return err
		}
		found.path, s.segments, s.next = path, append(s.segments, found), s.next+1
		s.stats.Waiting += int64(found.stored)
	}
	_ = os.Remove(dir) // records that were set aside keep it there
	return cmp.Or(state.SyncDir(s.dir), state.SyncDir(filepath.Dir(s.dir)))
}
