package table

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"unicode/utf8"
)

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
	if len(plain) > 0 {
		text = bytes.TrimLeft(text, " ") // loggers align the sign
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
		case points == 0:
			shown, isDecimal = '.', false
		case commas == 0:
			shown, isDecimal = 0, false // may as well be an address or a version
		}
		if isDecimal {
			whole, fraction = text[:last], text[last+1:end]
		}
	}
	if plain, ok = appendUngrouped(plain, whole); !ok || len(whole)+len(fraction) == 0 || !allDigits(fraction) || bytes.IndexByte(text[end:], '_') >= 0 {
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
