package feed

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/runtime/schema"
)

// Feed holds the rules by which one model's series grow. It serves one goroutine.
type Feed struct {
	schema      *schema.Schema
	cumulative  bool
	alone       bool // each reading is an input by itself
	size        int
	categorical []bool // for each value of a reading
	paces       []schema.Pace
	scratch     []float32
}

// New returns the feed of a model. Cumulative readings are running totals.
func New(s *schema.Schema, cumulative bool) *Feed {
	f := &Feed{schema: s, cumulative: cumulative, size: s.ReadingSize(), paces: pacesOf(s)}
	f.alone = s.Window <= 1 && s.PeriodDays == 0 && !s.Counts && !cumulative
	for _, feature := range s.Features {
		f.categorical = append(f.categorical, slices.Repeat([]bool{isText(feature)}, feature.Width())...)
	}
	f.categorical = append(f.categorical, make([]bool, f.size-len(f.categorical))...)
	return f
}

// Series is all that is remembered of one group's readings. Its exported fields
// are its saved state, and its zero value is empty.
//
// A reading that is out of line may be wrong, or may show that the series has
// moved. The next one tells which, so until then the series keeps both.
type Series struct {
	track
	// Doubted is the last reading, if it was out of line. Doubts counts such
	// readings in a row.
	Doubted     doubles   `json:"doubted,omitempty"`
	DoubtedDate time.Time `json:"doubted_date,omitzero"`
	Doubts      int       `json:"doubts,omitempty"`
	// Before is the series as it was, if the last reading came after a gap.
	Before *track `json:"before,omitempty"`
	// Shared rises when different readings share a date, and falls when none do.
	Shared int `json:"shared,omitempty"`
}

// Outcome is what one reading gave.
type Outcome struct {
	// Values is the reading as the model would see it, and Input the model's input,
	// or nil while a window fills. Both are valid until the next call.
	Values, Input []float32
	// Fresh counts the values at the end of Input that the series' last input lacked.
	Fresh int
	// Fault says why there is no input, unless the window is only filling.
	Fault string
	// OutOfLine says that the fault lies in the date or the group, so the reading is no part of the series.
	OutOfLine bool
	// Gap is the seconds of the gap before the reading, if there was one.
	Gap float64
}

// Add takes a series' next reading.
func (f *Feed) Add(s *Series, r *schema.Reading) (out Outcome) {
	periods := 1
	switch {
	case r.Lacks == schema.LacksGroup:
		out.Fault = cmp.Or(r.Reason, missing)
	case len(r.Values) != f.size, f.alone && r.Lacks == 0:
		out.Input = f.narrow(r.Values)
		if out.Values, out.Fresh = out.Input[len(out.Input)-f.size:], len(out.Input); !drift.AllFinite(out.Input) {
			out.Input, out.Fault = nil, unusable(out.Input, r.Reason)
		}
		return out
	case r.Lacks == schema.LacksDate:
		out.Fault = s.doubt(r, cmp.Or(r.Reason, missing))
	case r.Date.IsZero() && !s.Date.IsZero() && f.schema.PeriodDays > 0:
		out.Fault = s.doubt(r, "it has no date, and those before it had")
	case s.Date.IsZero():
		s.Date = r.Date
	case !r.Date.IsZero():
		periods, out.Gap, out.Fault = f.place(s, r)
	}
	if out.Fault != "" {
		out.Values, out.OutOfLine = f.narrow(r.Values[len(r.Values)-f.size:]), true
		return out
	}
	usable := false
	if out.Values, usable = f.take(&s.track, r.Values, periods); !usable {
		out.Fault = unusable(out.Values, r.Reason)
	} else if out.Input, out.Fresh = f.input(&s.track, out.Values); out.Input != nil && s.Before != nil {
		s.Before.unsent = f.schema.Window
	}
	return out
}

const missing = "missing"

func unusable(values []float32, whyMissing string) string {
	if slices.ContainsFunc(values, func(v float32) bool { return v != v }) {
		return cmp.Or(whyMissing, missing)
	}
	return "non-finite"
}

func (s *Series) doubt(r *schema.Reading, fault string) string {
	if s.Before != nil {
		s.Before, s.Doubts = nil, 0
	}
	s.Doubted, s.DoubtedDate, s.Doubts = append(s.Doubted[:0], r.Values...), r.Date, min(s.Doubts+1, 2)
	return fault
}

// place moves a series to a reading's date, and returns how many periods that is.
func (f *Feed) place(s *Series, r *schema.Reading) (periods int, gap float64, fault string) {
	step := f.step(&s.track, r)
	tie := step >= 0 && (step == 0 && f.hasOwnDates() || f.schema.PeriodDays > 0 && step < f.paces[0].Shortest)
	if tie && step == 0 && f.repeats(s, r) {
		return 0, 0, "it repeats the reading before"
	}
	if step < 0 || tie {
		switch {
		case s.Before != nil && f.step(s.Before, r) > 0 && (step < 0 || f.schema.PeriodDays == 0):
			s.track, s.Before = *s.Before, nil // the gap was a wrong date
		case step < 0 && Relative(r.Date):
			s.restart(r.Date) // the count has started again
			s.Before, s.Doubts = nil, 0
			return 1, 0, ""
		case step < 0 && f.confirms(s, r, -step):
			s.restart(s.DoubtedDate)
			f.take(&s.track, s.Doubted, 1)
			s.Doubts = 0
		default:
			return 0, 0, s.doubt(r, f.outOfLine(s, r, step))
		}
		step = f.step(&s.track, r)
	}
	// A doubted reading that alone fills a hole had only its date wrong. Counts are estimated instead.
	if s.Doubts == 1 && s.Before == nil && !f.schema.Counts && !f.suits(&s.track, step) && f.suits(&s.track, step/2) {
		f.take(&s.track, s.Doubted, 1)
		s.Date, step = s.Date.Add(r.Date.Sub(s.Date)/2), step/2
	}
	if s.Before, s.Doubts, s.Shared = nil, 0, max(s.Shared-1, 0); s.Shared > 2 {
		s.restart(r.Date)
	}
	before, isGap := s.track, false
	if step > 0 {
		isGap, fault = f.keepPace(&s.track, step)
	}
	if periods = 1; f.schema.PeriodDays > 0 {
		periods = PeriodsBetween(s.Date, r.Date, f.schema.PeriodDays)
	}
	if s.Date = r.Date; !isGap {
		return periods, 0, ""
	}
	s.doubt(r, "")
	if s.Before = f.clone(&before); fault != "" || f.schema.PeriodDays == 0 {
		s.restart(r.Date)
	}
	return periods, step, fault
}

// hasOwnDates reports whether each reading is expected to have a date of its own.
func (f *Feed) hasOwnDates() bool {
	return len(f.paces) > 0 && !slices.ContainsFunc(f.paces, func(p schema.Pace) bool { return p.Shortest == 0 })
}

// repeats reports whether a reading was sent twice.
func (f *Feed) repeats(s *Series, r *schema.Reading) bool {
	if f.cumulative {
		return slices.Equal(s.Totals, r.Values)
	}
	return s.Held > 0 && slices.Equal(s.Readings[len(s.Readings)-f.size:], f.narrow(r.Values))
}

// confirms reports whether a reading that lies behind its series follows the
// doubted one, and starting again from there costs less than waiting.
func (f *Feed) confirms(s *Series, r *schema.Reading, behind float64) bool {
	if s.Doubts == 0 || s.DoubtedDate.IsZero() || !r.Date.After(s.DoubtedDate) {
		return false
	}
	return behind > float64(s.Held)*r.Date.Sub(s.DoubtedDate).Seconds()
}

// outOfLine words the fault of a reading that is not after its series' date.
func (f *Feed) outOfLine(s *Series, r *schema.Reading, step float64) string {
	date := string(AppendDate(nil, r.Date))
	if step < 0 {
		return fmt.Sprintf("%s comes after %s, and a stream's dates must ascend; sort it, or give it as a file", date, AppendDate(nil, s.Date))
	}
	// Where that keeps happening, the first reading of each date is of no series either.
	if s.Shared = min(s.Shared+2, 4*max(f.schema.Window, 1)); s.Shared > 2 {
		s.restart(s.Date)
	}
	if step > 0 {
		return f.otherPace(step)
	} else if Relative(r.Date) {
		date = "alike"
	}
	return fmt.Sprintf("two readings are dated %s; if they are of different places, name that column with --group, else add them up", date)
}

func (f *Feed) narrow(values []float64) []float32 {
	if cap(f.scratch) < len(values) {
		f.scratch = make([]float32, len(values))
	}
	narrowed := f.scratch[:len(values)]
	for i, value := range values {
		narrowed[i] = float32(value)
	}
	return narrowed
}

var nan = float32(math.NaN())
