package table

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// ErrAmbiguousDate reports a date such as 01/02/2024 in a column where no other
// date shows whether the day or the month comes first.
var ErrAmbiguousDate = errors.New("the day or the month could come first: write dates as 2024-01-31")

// Dates reads the dates of one column. The zero value is ready to use.
type Dates struct {
	// Order is that of day and month in 01/02/2024, once a cell has shown it.
	// Until then Usual serves, if it is set.
	Order, Usual DateOrder
	// Weeks says that 2024-05 and 202405 are weeks. They are ISO's, unless MMWR is
	// set, as it is on meeting a week 53 that only that calendar has.
	Weeks, MMWR bool
	// Local reports that the last date read gave a time of day and no zone.
	Local bool
	// Open reports that later cells may change how the last one is read.
	Open bool
}

// DateOrder says whether the day or the month comes first.
type DateOrder string

// The orders. The zero value is unknown.
const (
	DayFirst   DateOrder = "day-first"
	MonthFirst DateOrder = "month-first"
)

// Parse reads a date or a week with an optional time, which is taken as UTC
// unless it names an offset. Numbers may be 20240131, 20240131140500, Unix time
// from seconds to nanoseconds, or a spreadsheet's count of days.
func (d *Dates) Parse(text []byte) (time.Time, error) {
	t, err := d.spelled(text)
	if err != nil && errors.Is(err, ErrNotDate) {
		t, err = d.numeric(text)
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("%.40q: %w", text, err)
	}
	return t, nil
}

// TimeOfDay reads a time without a date, such as 14:05 or 2:05:09.5 PM.
func (d *Dates) TimeOfDay(text []byte) (time.Duration, bool) {
	if len(text) == 8 && text[2] == '.' && text[5] == '.' { // some locales write 18.30.00
		text = []byte{text[0], text[1], ':', text[3], text[4], ':', text[6], text[7]}
	}
	sinceMidnight, zone, ok := clock(text)
	if !ok {
		return 0, false
	}
	offset, ok := d.zoneOffset(zone)
	return sinceMidnight - offset, ok
}

// IsDate reports whether text spells a date or a time of day. No number does.
func IsDate(text []byte) bool {
	if len(text) < 4 {
		return false
	}
	var d Dates
	if _, ok := d.iso(text); ok {
		return true
	} else if _, ok := d.TimeOfDay(text); ok {
		return true
	}
	_, err := d.spelled(text)
	return !errors.Is(err, ErrNotDate)
}

// ErrNotDate reports a cell that is no date at all.
var ErrNotDate = errors.New("not a date: write dates as 2024-01-31")

func (d *Dates) numeric(text []byte) (time.Time, error) {
	whole, err := strconv.ParseInt(string(text), 10, 64)
	n, ok := float64(whole), true
	if err != nil {
		n, _, ok = spelledNumber(text, '.')
	}
	switch {
	case !ok:
	case n >= 1e4 && n < 1e5:
		const daysBefore1970 = 25569
		d.Local = true
		return time.Unix(int64(math.Round((n-daysBefore1970)*86400)), 0).UTC(), nil
	case n >= 1e7 && n < 1e8:
		return calendar(int(n)/10000, int(n)/100%100, int(n)%100)
	case n >= 1.9e11 && n < 2.2e11, n >= 1.9e13 && n < 2.2e13:
		return d.compact(text[:8], text[8:])
	case n >= 1e8 && n < 1e19:
		perSecond := 1.0
		for n >= 1e11*perSecond {
			perSecond *= 1000
		}
		if unit := int64(perSecond); err == nil {
			return time.Unix(whole/unit, whole%unit*(1e9/unit)).UTC(), nil
		}
		return time.UnixMicro(int64(math.Round(n * (1e6 / perSecond)))).UTC(), nil
	}
	return time.Time{}, ErrNotDate
}

// compact reads 20240131 and 1405 or 140500, which a fraction and a zone may follow.
func (d *Dates) compact(day, rest []byte) (time.Time, error) {
	digits := leadingDigits(rest)
	if digits != 4 && digits != 6 {
		return time.Time{}, ErrNotDate
	}
	spelled := fmt.Appendf(make([]byte, 0, 40), "%s-%s-%s %s:%s", day[:4], day[4:6], day[6:], rest[:2], rest[2:4])
	if digits == 6 {
		spelled = append(spelled, ':')
	}
	return d.spelled(append(spelled, rest[4:]...))
}

func calendar(year, month, day int) (time.Time, error) {
	days, ok := dayCount(year, month, day)
	if !ok {
		return time.Time{}, ErrNotDate
	}
	return time.Unix(int64(days)*86400, 0).UTC(), nil
}

// datePart is a number or a month's name.
type datePart struct{ value, digits int }

func (d *Dates) spelled(text []byte) (time.Time, error) {
	d.Local, d.Open = false, false
	if t, ok := d.iso(text); ok {
		return t, nil
	} else if t, ok := d.week(text); ok {
		return t, nil
	} else if len(text) > 12 && text[8]-'0' > 9 && allDigits(text[:8]) {
		return d.compact(text[:8], text[9:])
	}
	var parts [3]datePart
	var mark byte
	for i := range parts {
		if year := parts[0]; i == 2 && len(text) == 0 && (year.digits == 4 && mark == '-' || year.digits == 0 && parts[1].digits == 4) {
			return monthStart(parts[0], parts[1])
		}
		if i > 0 {
			rest := skipAny(text, &dateMarks)
			if len(rest) == len(text) {
				return time.Time{}, ErrNotDate
			}
			mark, text = text[0], rest
		}
		var ok bool
		if parts[i], text, ok = cutDatePart(text); !ok {
			return time.Time{}, ErrNotDate
		}
	}
	var sinceMidnight time.Duration
	if len(text) > 0 {
		var ok bool
		if sinceMidnight, ok = d.TimeOfDay(skipAny(text, &timeMarks)); !ok {
			return time.Time{}, ErrNotDate
		}
	}
	day, err := d.day(parts, mark)
	return day.Add(sinceMidnight), err
}

var (
	dateMarks = [256]bool{'-': true, '/': true, '.': true, ',': true, ' ': true}
	timeMarks = [256]bool{'T': true, ' ': true, ',': true, '_': true}
)

// skipAny is bytes.TrimLeft without building its set each time.
func skipAny(text []byte, marks *[256]bool) []byte {
	for len(text) > 0 && marks[text[0]] {
		text = text[1:]
	}
	return text
}

// monthStart reads the two parts of 2024-02 or Feb 2024.
func monthStart(a, b datePart) (time.Time, error) {
	if a.digits == 0 {
		a, b = b, a
	}
	return calendar(a.value, b.value, 1)
}

func (d *Dates) day(parts [3]datePart, mark byte) (time.Time, error) {
	a, b, c := parts[0], parts[1], parts[2]
	if a.digits == 4 && c.digits > 0 {
		return calendar(a.value, b.value, c.value)
	}
	year := c.value
	switch {
	case c.digits == 2 && year < 69:
		year += 2000
	case c.digits == 2:
		year += 1900
	case c.digits != 4:
		return time.Time{}, ErrNotDate
	}
	order := d.Order
	switch {
	case a.digits == 0:
		order = MonthFirst
	case b.digits == 0, mark == '.':
		order = DayFirst
	case mark == ' ' || mark == ',':
		return time.Time{}, ErrNotDate
	case order != "":
	case a.value > 12:
		order = DayFirst
	case b.value > 12:
		order = MonthFirst
	default:
		if d.Open, order = true, d.Usual; order == "" && a.value != b.value {
			return time.Time{}, ErrAmbiguousDate
		}
	}
	if order == MonthFirst {
		a, b = b, a
	}
	t, err := calendar(year, b.value, a.value)
	if err == nil && a.digits > 0 && b.digits > 0 && mark != '.' && !d.Open {
		d.Order = order
	}
	return t, err
}

func cutDatePart(text []byte) (part datePart, rest []byte, ok bool) {
	if value, digits := cutInteger(text); digits > 0 {
		return datePart{value, digits}, text[digits:], digits <= 2 || digits == 4
	}
	n := 0
	for n < len(text) && text[n]|0x20-'a' < 26 {
		n++
	}
	month := Month(text[:n])
	return datePart{value: month}, text[n:], month > 0
}

// Month returns the number of a month's name or of its first letters, or 0.
func Month(text []byte) int {
	for month := time.January; month <= time.December && len(text) >= 3; month++ {
		if name := month.String(); len(text) <= len(name) && strings.EqualFold(name[:len(text)], string(text)) {
			return int(month)
		}
	}
	return 0
}

func cutInteger(text []byte) (value, digits int) {
	digits = leadingDigits(text)
	for _, c := range text[:min(digits, 9)] {
		value = value*10 + int(c-'0')
	}
	return value, digits
}

// clock reads a time of day, and returns what follows it.
func clock(text []byte) (sinceMidnight time.Duration, zone []byte, ok bool) {
	hour, n := cutInteger(text)
	if n == 0 || n > 2 || hour > 24 || len(text) == n || text[n] != ':' {
		return 0, nil, false
	}
	text = text[n:]
	for unit := time.Minute; unit >= time.Second && len(text) > 0 && text[0] == ':'; unit /= 60 {
		value, n := cutInteger(text[1:])
		if n != 2 || value > 60 {
			return 0, nil, false
		}
		sinceMidnight, text = sinceMidnight+time.Duration(value)*unit, text[3:]
	}
	if len(text) > 0 && (text[0] == '.' || text[0] == ',') {
		value, n := cutInteger(text[1:])
		sinceMidnight += time.Duration(float64(value) * powersOfTen[9-min(n, 9)])
		text = text[1+n:]
	}
	text = bytes.TrimSpace(text)
	if len(text) >= 2 && isOneOf(text[:2], []string{"am", "pm"}) {
		hour %= 12
		if text[0]|0x20 == 'p' {
			hour += 12
		}
		text = bytes.TrimSpace(text[2:])
	}
	return sinceMidnight + time.Duration(hour)*time.Hour, text, true
}

func (d *Dates) zoneOffset(text []byte) (time.Duration, bool) {
	if d.Local = false; isOneOf(text, []string{"z", "utc", "gmt"}) {
		return 0, true
	}
	// A name such as CEST or IST stands for different offsets around the world.
	if len(text) == 0 || len(text) >= 3 && len(text) <= 4 && text[len(text)-1] == 'T' && text[0]-'A' < 26 {
		d.Local = true
		return 0, true
	}
	hours, n := cutInteger(text[1:])
	minutes, rest := 0, text[1+n:]
	switch {
	case n == 4 && len(rest) == 0:
		hours, minutes = hours/100, hours%100
	case n == 2 && len(rest) == 3 && rest[0] == ':' && allDigits(rest[1:]):
		minutes, _ = cutInteger(rest[1:])
	case n != 2 || len(rest) > 0:
		return 0, false
	}
	offset := time.Duration(hours*60+minutes) * time.Minute
	if text[0] == '-' {
		return -offset, true
	}
	return offset, text[0] == '+'
}
