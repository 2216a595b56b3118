package feed

import (
	"encoding/base64"
	"encoding/binary"
	"slices"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/runtime/schema"
)

// singles and doubles are numbers that JSON holds exactly, NaN included, as
// little-endian bytes in base 64.
type (
	singles []float32
	doubles []float64
)

func (v singles) MarshalText() ([]byte, error)     { return marshal(v) }
func (v doubles) MarshalText() ([]byte, error)     { return marshal(v) }
func (v *singles) UnmarshalText(text []byte) error { return unmarshal((*[]float32)(v), text) }
func (v *doubles) UnmarshalText(text []byte) error { return unmarshal((*[]float64)(v), text) }

func marshal[T float32 | float64](values []T) ([]byte, error) {
	raw, err := binary.Append(nil, binary.LittleEndian, values)
	return base64.StdEncoding.AppendEncode(nil, raw), err
}

func unmarshal[T float32 | float64](values *[]T, text []byte) error {
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	*values = make([]T, len(raw)/binary.Size(T(0)))
	_, err = binary.Decode(raw, binary.LittleEndian, *values)
	return err
}

// Saved returns a series with only what its saved state needs.
func (f *Feed) Saved(s *Series) Series {
	saved := *s
	if saved.track = *f.clone(&s.track); s.Doubts == 0 {
		saved.Doubted = nil
	}
	return saved
}

// Adopt brings a saved series, perhaps of another model, to this feed's window
// and paces. It reports whether the series is sound.
func (f *Feed) Adopt(s *Series, sameHistory bool) bool {
	for _, t := range []*track{&s.track, s.Before} {
		if t == nil {
			continue
		}
		if len(t.Readings)%f.size != 0 || t.Held < 0 || t.Held > len(t.Readings)/f.size || t.Elapsed < 0 || t.Followers < 0 || len(t.Totals) != 0 && len(t.Totals) != f.size {
			return false
		}
		if f.history == nil || !sameHistory || len(t.History) != f.history.StateSize(f.size) {
			t.History = nil
		}
		t.Wait, s.Muted = min(t.Wait, max(f.schema.Stride-1, 0)), min(s.Muted, f.schema.Stride)
		if !f.schema.Imputes && !drift.AllFinite(t.Readings) {
			t.Held = 0
		}
		if *t = *f.clone(t); len(f.paces) > 0 && !slices.Contains(f.paces, t.Pace) {
			t.Pace = schema.Pace{}
		}
	}
	return s.Doubts == 0 || len(s.Doubted) == f.size
}
