package table

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// ErrAmbiguousDate reports a date such as 01/02/2024 in a column where no other
// date shows whether the day or the month comes first.
var ErrAmbiguousDate = errors.New("the day or the month could come first: write dates as 2024-01-31")

// Dates reads the dates of one column. The zero value is ready to use.
type Dates struct{ order dateOrder }

type dateOrder uint8

const (
	eitherOrder dateOrder = iota
	dayFirst
	monthFirst
)

// Learn notes whether a cell shows the column's order of day and month. A caller
// that holds a whole column shows it every cell before it parses any.
func (d *Dates) Learn(text []byte) {
	if d.order == eitherOrder {
		_, _ = d.spelled(text)
	}
}

// Parse reads a date with an optional time, which is UTC unless it says
// otherwise. Numbers may be 20240131, Unix seconds or milliseconds, or a
// spreadsheet's count of days.
func (d *Dates) Parse(text []byte) (time.Time, error) {
	t, err := d.spelled(text)
	if errors.Is(err, errNotDate) {
		t, err = numericDate(text)
	}
	if err != nil {
		return t, fmt.Errorf("%.40q: %w", text, err)
	}
	return t, nil
}

// IsDate reports whether text spells a date or a time of day. No number does.
func IsDate(text []byte) bool {
	if len(text) < 4 {
		return false
	}
	if len(text) == 8 && text[2] == '.' && text[5] == '.' { // some locales write 18.30.00
		if _, _, ok := clock([]byte{text[0], text[1], ':', text[3], text[4], ':', text[6], text[7]}); ok {
			return true
		}
	}
	if _, _, ok := clock(text); ok {
		return true
	}
	_, err := new(Dates).spelled(text)
	return !errors.Is(err, errNotDate)
}

var errNotDate = errors.New("not a date: write dates as 2024-01-31")

func numericDate(text []byte) (time.Time, error) {
	n, _, ok := spelledNumber(text, '.')
	switch {
	case !ok:
	case n >= 1e4 && n < 1e5:
		const daysBefore1970 = 25569
		return time.Unix(int64(math.Round((n-daysBefore1970)*86400)), 0).UTC(), nil
	case n >= 1e7 && n < 1e8:
		return calendar(int(n)/10000, int(n)/100%100, int(n)%100)
	case n >= 1e8 && n < 1e11:
		return time.UnixMicro(int64(math.Round(n * 1e6))).UTC(), nil
	case n >= 1e11 && n < 1e13:
		return time.UnixMicro(int64(math.Round(n * 1e3))).UTC(), nil
	}
	return time.Time{}, errNotDate
}

func calendar(year, month, day int) (time.Time, error) {
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if month < 1 || month > 12 || t.Day() != day {
		return time.Time{}, errNotDate
	}
	return t, nil
}

// datePart is a number or a month's name.
type datePart struct{ value, digits int }

func (d *Dates) spelled(text []byte) (time.Time, error) {
	var parts [3]datePart
	var mark byte
	for i := range parts {
		if year := parts[0]; i == 2 && len(text) == 0 && (year.digits == 4 && mark == '-' || year.digits == 0 && parts[1].digits == 4) {
			return monthStart(parts[0], parts[1])
		}
		if i > 0 {
			rest := bytes.TrimLeft(text, "-/., ")
			if len(rest) == len(text) {
				return time.Time{}, errNotDate
			}
			mark, text = text[0], rest
		}
		var ok bool
		if parts[i], text, ok = cutDatePart(text); !ok {
			return time.Time{}, errNotDate
		}
	}
	var sinceMidnight, offset time.Duration
	if len(text) > 0 {
		var ok bool
		if sinceMidnight, offset, ok = clock(bytes.TrimLeft(text, "T ,_")); !ok {
			return time.Time{}, errNotDate
		}
	}
	day, err := d.day(parts, mark)
	return day.Add(sinceMidnight - offset), err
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
		return time.Time{}, errNotDate
	}
	order := d.order
	switch {
	case a.digits == 0:
		order = monthFirst
	case b.digits == 0, mark == '.':
		order = dayFirst
	case mark == ' ' || mark == ',':
		return time.Time{}, errNotDate
	case order != eitherOrder:
	case a.value > 12:
		order = dayFirst
	case b.value > 12:
		order = monthFirst
	case a.value != b.value:
		return time.Time{}, ErrAmbiguousDate
	}
	if order == monthFirst {
		a, b = b, a
	}
	t, err := calendar(year, b.value, a.value)
	if err == nil && b.digits > 0 && mark != '.' {
		d.order = order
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
	for month := time.January; month <= time.December && n >= 3; month++ {
		if name := month.String(); n <= len(name) && strings.EqualFold(name[:n], string(text[:n])) {
			return datePart{value: int(month)}, text[n:], true
		}
	}
	return part, nil, false
}

func cutInteger(text []byte) (value, digits int) {
	digits = leadingDigits(text)
	for _, c := range text[:min(digits, 9)] {
		value = value*10 + int(c-'0')
	}
	return value, digits
}

// clock reads a time of day such as 14:05, 2:05:09.5 PM or 14:05:09+01:00.
func clock(text []byte) (sinceMidnight, offset time.Duration, ok bool) {
	hour, n := cutInteger(text)
	if n == 0 || n > 2 || hour > 24 || len(text) == n || text[n] != ':' {
		return 0, 0, false
	}
	text = text[n:]
	for unit := time.Minute; unit >= time.Second && len(text) > 0 && text[0] == ':'; unit /= 60 {
		value, n := cutInteger(text[1:])
		if n != 2 || value > 60 {
			return 0, 0, false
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
	offset, ok = zoneOffset(text)
	return sinceMidnight + time.Duration(hour)*time.Hour, offset, ok
}

func zoneOffset(text []byte) (time.Duration, bool) {
	if len(text) == 0 || isOneOf(text, []string{"z", "utc", "gmt"}) {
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
