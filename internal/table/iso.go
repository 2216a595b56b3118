package table

import "time"

// This file is the fast path for times such as 2024-01-31T14:05:09.5Z. It gives
// what the general path gives, or declines.

// startsISO reports whether text starts as 2024-01-31 does, and so is no number.
func startsISO(text []byte) bool {
	return len(text) >= 10 && text[4] == '-' && text[7] == '-' && text[3]-'0' <= 9
}

// twoDigits returns 100 or more unless both are digits.
func twoDigits(text []byte) int {
	if tens, units := text[0]-'0', text[1]-'0'; tens <= 9 && units <= 9 {
		return int(tens*10 + units)
	}
	return 100
}

var daysBefore = [...]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// dayCount counts the days since 1970, for a year from 1 on.
func dayCount(year, month, day int) (days int, ok bool) {
	if month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	start, end := daysBefore[month-1], daysBefore[month]
	if month >= 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		if end++; month > 2 {
			start++
		}
	}
	const before1970 = 719162
	past := year - 1
	return 365*past + past/4 - past/100 + past/400 + start + day - 1 - before1970, year >= 1 && day <= end-start
}

func (d *Dates) iso(text []byte) (t time.Time, ok bool) {
	if len(text) < 19 || !startsISO(text) || text[10] != 'T' && text[10] != ' ' || text[13] != ':' || text[16] != ':' {
		return t, false
	}
	century, year := twoDigits(text), twoDigits(text[2:])
	hour, minute, second := twoDigits(text[11:]), twoDigits(text[14:]), twoDigits(text[17:])
	days, ok := dayCount(100*century+year, twoDigits(text[5:]), twoDigits(text[8:]))
	if !ok || century > 99 || year > 99 || hour > 23 || minute > 59 || second > 59 {
		return t, false
	}
	rest, nanoseconds := text[19:], 0
	if len(rest) > 1 && rest[0] == '.' {
		value, n := cutInteger(rest[1:])
		nanoseconds, rest = value*int(powersOfTen[9-min(n, 9)]), rest[1+n:]
	}
	var offset time.Duration
	if d.Local = len(rest) == 0; len(rest) > 1 || len(rest) == 1 && rest[0] != 'Z' {
		if offset, ok = d.zoneOffset(rest); !ok {
			return t, false
		}
	}
	return time.Unix(int64(days)*86400+int64(hour*3600+minute*60+second)-int64(offset/time.Second), int64(nanoseconds)).UTC(), true
}
