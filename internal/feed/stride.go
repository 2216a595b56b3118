package feed

import (
	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/runtime/schema"
)

// pause is what a series remembers between the answers of a model with a stride.
type pause struct {
	// Muted counts the rows until trouble may get another record of its own.
	Muted int `json:"muted,omitempty"`
	// Gap is the seconds of a gap that no record has told of yet.
	Gap float64 `json:"gap,omitempty"`
}

// Add takes a series' next reading. The outcome is valid until the next call.
func (f *Feed) Add(s *Series, r *schema.Reading) *Outcome {
	out := &f.outcome
	*out = Outcome{}
	if f.add(s, r, out); f.schema.Stride > 1 && len(r.Values) == f.size {
		f.thin(s, out)
	}
	return out
}

// thin skips the rows between answers. Trouble that keeps the window from filling
// still gets a record, once in a stride, or a dead sensor would look like a quiet one.
func (f *Feed) thin(s *Series, out *Outcome) {
	blocked := out.Fault != "" && (out.OutOfLine || s.Elapsed > 0) || out.Gap > 0 && s.Gap > 0
	if s.Muted = max(s.Muted-1, 0); out.Gap > 0 {
		s.Gap = out.Gap
	}
	switch {
	case out.Input != nil:
		if out.Fault == "" && !drift.AllFinite(out.Input) {
			out.Fault = missing
		}
	case blocked && s.Muted == 0:
		s.Muted = f.schema.Stride
	default:
		out.Skipped = true
		return
	}
	out.Gap, s.Gap = s.Gap, 0
}

// placeInBlock is place for readings that may come in blocks. A block has one
// date, so its later samples fare as its first did.
func (f *Feed) placeInBlock(s *Series, r *schema.Reading) (periods int, gap float64, fault string) {
	if r.Follows && r.Date.Equal(s.blockDate) && f.hasOwnDates() {
		if s.blockPlaced {
			s.Followers++
		}
		return 1, 0, s.blockFault
	}
	samples := s.Followers + 1
	periods, gap, fault = f.place(s, r)
	if s.blockDate, s.blockFault, s.blockPlaced = r.Date, fault, fault == "" || gap > 0; s.blockPlaced {
		s.Followers = 0
	}
	return periods, gap * float64(samples), fault
}
