package dataset

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
)

// TimeDescription says when a file's rows are from.
type TimeDescription struct {
	Columns []string `json:"columns"`
	First   string   `json:"first"`
	Last    string   `json:"last"`
	// Order is "oldest first", "newest first" or "out of order".
	Order  string `json:"order"`
	Series int    `json:"series"`
	// Pace is the usual step within a series, and Seconds the same as a number.
	Pace    string  `json:"pace,omitempty"`
	Seconds float64 `json:"pace_seconds,omitempty"`
	// Gaps are the longest of the GapCount steps at which a window would start again.
	GapCount int   `json:"gap_count"`
	Gaps     []Gap `json:"gaps,omitempty"`
	// Repeats counts rows with the time of another in their series, and Undated those with none.
	Repeats int `json:"repeats,omitempty"`
	Undated int `json:"undated,omitempty"`
}

// Gap is a time without readings.
type Gap struct {
	After   string  `json:"after"`
	Length  string  `json:"length"`
	Seconds float64 `json:"seconds"`
}

// timeSurvey gathers the times of each series in a file.
type timeSurvey struct {
	source       *source
	clock        *feed.TableClock
	groupColumns []int
	groups       feed.Groups
	name         []byte
	series       [][]time.Time
	undated      int
	notes        []string
}

func newTimeSurvey(s *source, opts Options) *timeSurvey {
	t := &timeSurvey{source: s}
	t.groupColumns, _ = feed.Find(s.columns, opts.Group) // the survey has found them
	t.clock = feed.Names{Date: opts.Date}.TableClock(&Schema{}, s.columns, t.groupColumns)
	// A later date may show whether the day or the month comes first.
	if r, err := s.open(); err == nil {
		defer r.Close()
		for row, err := r.Next(); err == nil; row, err = r.Next() {
			if _, open := t.clock.Time(row); !open && row.Err == nil {
				return t
			}
		}
		if s.rows > 0 {
			t.notes = []string{"in its dates, " + table.ErrAmbiguousDate.Error()}
		}
	}
	return t
}

func (t *timeSurvey) add(row *table.Row) error {
	at, _ := t.clock.Time(row)
	if at.IsZero() {
		t.undated++
		return nil
	}
	t.name = t.name[:0]
	for _, column := range t.groupColumns {
		t.name = append(append(t.name, row.Category(column)...), '/')
	}
	group := t.groups.Add(t.name)
	if group < 0 {
		return fmt.Errorf("line %d: %s", row.Line, feed.ManyGroups)
	} else if group == len(t.series) {
		t.series = append(t.series, nil)
	}
	t.series[group] = append(t.series[group], at)
	return nil
}

func (t *timeSurvey) describe() *TimeDescription {
	if len(t.series) == 0 {
		return nil
	}
	d := &TimeDescription{Series: len(t.series), Undated: t.undated, Order: "oldest first"}
	for _, column := range t.clock.Columns() {
		d.Columns = append(d.Columns, t.source.columns[column])
	}
	first, last := t.series[0][0], t.series[0][0]
	var all []float64
	for _, times := range t.series {
		if !slices.IsSortedFunc(times, time.Time.Compare) {
			if slices.Reverse(times); d.Order != "out of order" && slices.IsSortedFunc(times, time.Time.Compare) {
				d.Order = "newest first"
			} else {
				d.Order = "out of order"
			}
			slices.SortFunc(times, time.Time.Compare)
		}
		first, last = slices.MinFunc([]time.Time{first, times[0]}, time.Time.Compare), slices.MaxFunc([]time.Time{last, times[len(times)-1]}, time.Time.Compare)
		all = append(all, d.addSeries(times)...)
	}
	slices.Sort(all)
	if paces := feed.Paces([][]float64{all}, 0); len(paces) > 0 {
		d.Pace, d.Seconds = feed.SpellStep(paces[0].Usual), paces[0].Usual
	}
	const mostGaps = 5
	slices.SortStableFunc(d.Gaps, func(a, b Gap) int { return cmp.Compare(b.Seconds, a.Seconds) })
	d.GapCount, d.Gaps = len(d.Gaps), d.Gaps[:min(len(d.Gaps), mostGaps)]
	d.First, d.Last = feed.SpellTime(first), feed.SpellTime(last)
	return d
}

// addSeries counts the gaps and repeats of sorted times, and returns their steps.
func (d *TimeDescription) addSeries(times []time.Time) []float64 {
	steps := feed.Steps(times)
	paces := feed.Paces([][]float64{steps}, 0)
	for i := 1; i < len(times); i++ {
		if step := times[i].Sub(times[i-1]).Seconds(); step == 0 {
			d.Repeats++
		} else if step > paces[0].Longest {
			d.Gaps = append(d.Gaps, Gap{After: feed.SpellTime(times[i-1]), Length: feed.SpellStep(step), Seconds: step})
		}
	}
	return steps
}
