package table

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"unicode/utf8"
)

var powersOfTen = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// plainNumber reads a decimal such as -12.5 whose digits and power of ten are
// both exact in float64, so that one division rounds it correctly.
func plainNumber(text []byte, point byte) (float64, bool) {
	if len(text) == 0 || len(text) > 19 {
		return 0, false
	}
	var sign, digits uint64
	if text[0] == '-' {
		sign, text = 1<<63, text[1:]
	}
	decimals, count := -1, len(text)
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			digits = digits*10 + uint64(c-'0')
		case c == point && decimals < 0:
			decimals, count = len(text)-1-i, count-1
		default:
			return 0, false
		}
	}
	value := float64(int64(digits)) / powersOfTen[max(decimals, 0)]
	return math.Float64frombits(math.Float64bits(value) | sign), count > 0 && digits <= 1<<53
}

// eitherPoint says that a number such as 1,234 reads with either decimal mark.
const eitherPoint = '?'

// spelledNumber reads a number with either decimal mark, an exponent, or marks
// between its thousands. It also returns the decimal mark that the text shows:
// 0 for none, or eitherPoint, in which case point decides.
func spelledNumber(text []byte, point byte) (value float64, shown byte, ok bool) {
	var buffer [64]byte
	plain := buffer[:0]
	if rest, found := bytes.CutPrefix(text, []byte("−")); found {
		plain, text = append(plain, '-'), rest
	} else if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		plain, text = append(plain, text[0]), text[1:]
	}
	if len(text) == 0 {
		return 0, 0, false
	}
	if c := text[0]; c-'0' > 9 && c != '.' && c != ',' {
		return math.Inf(1), 0, isOneOf(text, infinities)
	}
	end, points, commas, last := 0, 0, 0, -1
	for ; end < len(text) && text[end]|0x20 != 'e'; end++ {
		switch text[end] {
		case '.':
			points, last = points+1, end
		case ',':
			commas, last = commas+1, end
		}
	}
	whole, fraction := text[:end], text[end:end]
	if last >= 0 {
		shown = text[last]
		isDecimal := true
		switch {
		case points+commas == 1:
			if end-last == 4 && last >= 1 && last <= 3 && text[0] != '0' && end == len(text) {
				shown, isDecimal = eitherPoint, text[last] == point
			}
		case points == 0 || commas == 0:
			shown, isDecimal = '.'+','-shown, false
		}
		if isDecimal {
			whole, fraction = text[:last], text[last+1:end]
		}
	}
	if plain, ok = appendUngrouped(plain, whole); !ok || !allDigits(fraction) || bytes.IndexByte(text[end:], '_') >= 0 {
		return 0, 0, false
	}
	plain = append(append(append(plain, '.'), fraction...), text[end:]...)
	value, err := strconv.ParseFloat(string(plain), 64)
	return value, shown, err == nil || errors.Is(err, strconv.ErrRange)
}

var infinities = []string{"inf", "infinity", "∞"}

// appendUngrouped appends the digits of a whole number, which may have one kind
// of mark between its thousands.
func appendUngrouped(dst, text []byte) ([]byte, bool) {
	lead := leadingDigits(text)
	dst = append(dst, text[:lead]...)
	rest := text[lead:]
	if len(rest) == 0 {
		return dst, true
	}
	mark, size := utf8.DecodeRune(rest)
	if lead == 0 || lead > 3 || text[0] == '0' || !bytes.ContainsRune([]byte(",.'’ \u00a0\u202f"), mark) {
		return dst, false
	}
	for len(rest) > 0 {
		if !bytes.HasPrefix(rest, text[lead:lead+size]) || leadingDigits(rest[size:]) != 3 {
			return dst, false
		}
		dst, rest = append(dst, rest[size:size+3]...), rest[size+3:]
	}
	return dst, true
}

func leadingDigits(text []byte) int {
	for i, c := range text {
		if c-'0' > 9 {
			return i
		}
	}
	return len(text)
}

func allDigits(text []byte) bool { return leadingDigits(text) == len(text) }
