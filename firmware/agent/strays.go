package agent

import (
	"errors"
	"time"

	"github.com/holdfast/holdfast/runtime/stream"
)

// strays holds, by group, the date of a latest reading that lay far behind its
// series. One such reading is a mistake. Two in order show that the series' own
// date is, which would otherwise refuse every reading until it came true.
type strays map[string]time.Time

// confirm takes a reading and the stream's answer to it, and reports whether its
// series should start afresh from that reading.
func (s strays) confirm(r *stream.Reading, answer error) bool {
	if answer == nil && len(s) == 0 {
		return false
	}
	before, found := s[r.Group]
	delete(s, r.Group)
	if !errors.Is(answer, stream.ErrFarBehind) {
		return false
	}
	if found && r.Date.After(before) {
		return true
	}
	s[r.Group] = r.Date
	return false
}
