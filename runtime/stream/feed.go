package stream

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/runtime/schema"
)

// ErrRefused marks a reading that has no place in its series: its date runs
// backwards or does not suit the model, or its group is one too many. The
// stream is as it was before, and can go on.
var ErrRefused = errors.New("reading refused")

// ErrFarBehind is the ErrRefused of a date more than a week, and more than a
// window, before its series' latest. That one may be the mistake, in which case
// only [Reading.Restart] lets the series go on.
var ErrFarBehind = fmt.Errorf("%w", ErrRefused)

const (
	daysInWeek = 7
	// maxBridge is the most missing periods that are filled in, for a model of
	// dated counts. It is a quarter of the warm-up when that is less.
	maxBridge = 7
	// A series is of another period when its first sparseSteps steps each span
	// at least sparsePeriods.
	sparseSteps, sparsePeriods = 4, 4
)

// feed turns one series of readings into model inputs, using only the past.
// Its exported fields are its saved state.
type feed struct {
	// Window holds the latest readings, oldest first. Held of them are real, and
	// those before repeat the oldest.
	Window drift.Vector `json:"window,omitempty"`
	Held   int          `json:"held,omitempty"`
	// Date is that of the latest row, and Elapsed counts the periods since the
	// latest usable one.
	Date    time.Time `json:"date,omitzero"`
	Elapsed int       `json:"elapsed,omitempty"`
	// Sparse counts long steps, until a short one shows that the period is right.
	Sparse   int  `json:"sparse,omitempty"`
	InPeriod bool `json:"in_period,omitempty"`
	// Totals is the latest usable reading of a cumulative feed.
	Totals []float64 `json:"totals,omitempty"`
}

// advance moves to the next reading's date.
func (f *feed) advance(schema *schema.Schema, r *Reading) error {
	periods := 1
	switch {
	case f.Date.IsZero():
	case r.Date.IsZero() && schema.PeriodDays > 0:
		if !slices.ContainsFunc(r.Values, math.IsNaN) {
			return fmt.Errorf("%w: it has no date, and those before it had", ErrRefused)
		}
		// The next date will show whether this fault took the place of a reading.
		periods = 0
	case r.Date.IsZero():
	case r.Date.Before(f.Date):
		refusal, stepDays := ErrRefused, max(float64(schema.PeriodDays), schema.LongestStep/(24*60*60))
		if f.Date.Sub(r.Date).Hours()/24 > max(daysInWeek, float64(schema.Window)*stepDays) {
			refusal = ErrFarBehind
		}
		return fmt.Errorf("%w: %s comes after %s, and a stream's dates must ascend; sort it, or give it as a file",
			refusal, appendDate(nil, r.Date), appendDate(nil, f.Date))
	case schema.PeriodDays > 0:
		var err error
		if periods, err = f.periodsUntil(r.Date, schema.PeriodDays); err != nil {
			return err
		}
	case schema.LongestStep > 0 && r.Date.Sub(f.Date).Seconds() > schema.LongestStep:
		f.Held = 0
	}
	if !r.Date.IsZero() {
		f.Date = r.Date
	}
	f.Elapsed = min(f.Elapsed+periods, math.MaxInt32/2)
	return nil
}

func (f *feed) periodsUntil(date time.Time, period int) (int, error) {
	days := dayNumber(date) - dayNumber(f.Date)
	periods := PeriodsBetween(f.Date, date, period)
	switch {
	case days <= 0:
		return 0, fmt.Errorf("%w: two readings are dated %s; if they are of different places, name that column with --group, else add them up",
			ErrRefused, date.Format(time.DateOnly))
	case periods == 0, periods >= sparsePeriods && !f.InPeriod && f.Sparse == sparseSteps-1:
		return 0, fmt.Errorf("%w: readings are %s apart and the model expects them %s apart; use a model of that period",
			ErrRefused, spellDays(days), spellDays(period))
	case periods < sparsePeriods:
		f.InPeriod = true
	case !f.InPeriod:
		f.Sparse++
	}
	return periods, nil
}

// PeriodsBetween is the nearest whole number of periods, each of some days,
// from one date to a later one.
func PeriodsBetween(from, to time.Time, days int) int {
	return (dayNumber(to) - dayNumber(from) + days/2) / days
}

// dayNumber counts calendar days, so that the hour of a report does not matter.
func dayNumber(date time.Time) int {
	year, month, day := date.Date()
	return int(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / (24 * 60 * 60))
}

func spellDays(days int) string {
	if days == 1 {
		return "1 day"
	}
	return fmt.Sprintf("%d days", days)
}

// difference writes into dst the growth of each total in one period. It
// reports false for the first reading, which has nothing to be compared with.
// The subtraction is in float64, as float32 miscounts above 16 million.
func (f *feed) difference(dst []float32, totals []float64, categorical []bool) bool {
	known := len(f.Totals) > 0
	for i, before := range f.Totals {
		if !categorical[i] {
			dst[i] = float32((totals[i] - before) / float64(f.Elapsed))
		}
	}
	f.Totals = append(f.Totals[:0], totals...)
	if !known {
		f.Elapsed = 0
		for i := range dst {
			dst[i] = nan
		}
	}
	return known
}

// add appends a usable reading to the window, and reports whether there are
// enough to predict from. A gap before it is filled in when it is short and the
// model reads dated counts; otherwise the window starts again.
func (f *feed) add(schema *schema.Schema, reading []float32, cumulative bool) bool {
	missing, warmup := f.Elapsed-1, cmp.Or(schema.Warmup, schema.Window)
	f.Elapsed = 0
	if missing > 0 && (!schema.Counts || missing > min(maxBridge, warmup/4)) {
		f.Held = 0
	}
	if f.Held == 0 {
		f.Window = f.Window[:0]
		for range schema.Window {
			f.Window = append(f.Window, reading...)
		}
		f.Held = 1
		return f.Held >= warmup
	}
	for ; missing > 0; missing-- {
		filled := f.slide(reading)
		// The totals say how many cases a gap held. Other feeds have lost that.
		if !cumulative {
			f.estimate(filled, missing, schema.PeriodDays == 1)
		}
	}
	f.slide(reading)
	return f.Held >= warmup
}

// slide moves the window on by one reading, and returns its place there.
func (f *feed) slide(reading []float32) []float32 {
	newest := f.Window[copy(f.Window, f.Window[len(reading):]):]
	copy(newest, reading)
	f.Held = min(f.Held+1, len(f.Window)/len(reading))
	return newest
}

// estimate replaces the window's newest reading, which holds the count that is
// known to come ahead periods later, by a guess at the one that is missing.
func (f *feed) estimate(newest []float32, ahead int, daily bool) {
	size := len(newest)
	for i := range newest {
		past := func(periods int) float64 { return float64(f.Window[len(f.Window)-(periods+1)*size+i]) }
		next := past(0)
		if daily && ahead < daysInWeek && f.Held > daysInWeek+1 {
			// Weekdays differ more than neighbouring weeks do.
			growth := (past(1) + next + 1) / (past(1+daysInWeek) + past(daysInWeek-ahead) + 1)
			newest[i] = float32(min(past(daysInWeek)*min(max(growth, 0.25), 4), math.MaxFloat32))
		} else {
			newest[i] = float32(past(1) + (next-past(1))/float64(ahead+1))
		}
	}
}
