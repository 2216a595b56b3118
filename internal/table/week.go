package table

import (
	"bytes"
	"time"
)

// week reads 2024-W05, 2024W05 or 2024-W05-3, and 2024-05 or 202405 if Weeks is set.
func (d *Dates) week(text []byte) (time.Time, bool) {
	if len(text) < 6 || len(text) > 10 || !allDigits(text[:4]) {
		return time.Time{}, false
	}
	rest := bytes.TrimLeft(text[4:], "-/_ ")
	number := bytes.TrimLeft(rest, "WwEeKk") // as in W05, EW05 and KW05
	marked := len(number) < len(rest)
	year, _ := cutInteger(text[:4])
	week, digits := cutInteger(number)
	weekday := 1
	if rest = number[digits:]; marked && len(rest) == 2 && rest[0] == '-' && rest[1]-'1' < 7 {
		weekday, rest = int(rest[1]-'0'), nil
	}
	if !marked && !d.Weeks || digits == 0 || digits > 2 || len(rest) > 0 {
		return time.Time{}, false
	}
	start, ok := d.Week(year, week)
	d.Open = d.Open && !marked
	return start.AddDate(0, 0, weekday-1), ok
}

// Week returns the first day of a numbered week: a Monday, or MMWR's Sunday. In
// both calendars week 1 holds the 4th of January.
func (d *Dates) Week(year, week int) (time.Time, bool) {
	start := func(first time.Weekday) (time.Time, bool) {
		fourth := time.Date(year, time.January, 4, 0, 0, 0, 0, time.UTC)
		t := fourth.AddDate(0, 0, 7*(week-1)-int(7+fourth.Weekday()-first)%7)
		return t, week >= 1 && t.AddDate(0, 0, 3).Year() == year
	}
	if t, ok := start(time.Monday); ok && !d.MMWR {
		d.Open = true
		return t, true
	}
	t, ok := start(time.Sunday)
	d.MMWR = d.MMWR || ok
	return t, ok
}
