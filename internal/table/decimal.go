package table

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// This file is the fast path for plain decimals. It gives exactly what
// strconv.ParseFloat gives, or declines. It takes eight bytes at a time, since a
// loop over digits mispredicts a branch in nearly every cell.

const (
	everyByte = 0x0101010101010101
	zeros     = '0' * everyByte
)

var signedPowers = [16]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, -1, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7}

var powersOfTen = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

var powersOfFive = func() (powers [28]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 5 * powers[i-1]
	}
	return powers
}()

// plainNumbers reads the cells in those columns, until one is not a plain
// decimal. It is plainNumber with the call saved for cells of up to eight bytes.
func plainNumbers[T float32 | float64](dst []T, text []byte, cells []span, columns []int, point byte) bool {
	text, dst = text[:cap(text)], dst[:len(columns)]
	for i, column := range columns {
		start, end := uint(cells[column].start), uint(cells[column].end)
		if n := end - start; n-3 <= 5 && start+8 <= uint(len(text)) {
			word := binary.LittleEndian.Uint64(text[start:start+8]) ^ zeros
			minus := (word&0xff ^ ('-' ^ '0') - 1) >> 63
			word, mark, ok := withoutPoint((word^minus*('-'^'0'))<<(-n*8&63), point)
			if ok {
				dst[i] = T(float64(int64(eightDigits(word))) / signedPowers[(decimalsAfter(mark)+minus*8)&15])
				continue
			}
		}
		value, ok := plainNumber(text[start:end], point)
		if !ok {
			return false
		}
		dst[i] = T(value)
	}
	return true
}

// plainNumber reads a decimal of up to 19 digits, such as -12.5, with any
// exponent that is written as C and Python write it.
func plainNumber(text []byte, point byte) (float64, bool) {
	if len(text) == 1 {
		return float64(text[0] - '0'), text[0]-'0' <= 9
	} else if len(text) == 0 {
		return 0, false
	}
	minus := (uint64(text[0]^'-') - 1) >> 63 // without a branch, which signed data would mispredict
	text = text[minus:]
	exponent := 0
	if n := len(text); n > 4 && text[n-4]|0x20 == 'e' {
		sign, tens, units := text[n-3], text[n-2]-'0', text[n-1]-'0'
		if sign != '+' && sign != '-' || tens > 9 || units > 9 {
			return 0, false
		}
		exponent, text = int(tens*10+units)*(','-int(sign)), text[:n-4] // the comma lies between + and -
	}
	if len(text) == 1 && text[0] == point {
		return 0, false
	}
	if cap(text) < 8 {
		var padded [8]byte
		text = padded[:copy(padded[:], text)]
	}
	var digits uint64
	pointed := false
	for n := (len(text)-1)&7 + 1; len(text) > 0; text, n = text[n:], 8 {
		word, mark, ok := withoutPoint((binary.LittleEndian.Uint64(text[:8])^zeros)<<(uint(-n)*8&63), point)
		scale := uint64(1e8)
		if mark != 0 {
			ok, pointed, scale = ok && !pointed, true, 1e7
			exponent -= int(decimalsAfter(mark)) + len(text) - n
		}
		overflow, scaled := bits.Mul64(digits, scale)
		if !ok || overflow != 0 || scaled >= 1e19 {
			return 0, false
		}
		digits = scaled + eightDigits(word)
	}
	value, ok := scaleExactly(digits, exponent)
	return math.Float64frombits(math.Float64bits(value) | minus<<63), ok
}

// withoutPoint closes up the decimal mark in a word of digit values, and returns
// the lowest bit of the byte where it stood, or 0. Any other non-digit fails.
func withoutPoint(word uint64, point byte) (digits, mark uint64, ok bool) {
	mark = (word + 0x76*everyByte | word) >> 7 & everyByte
	if mark == 0 {
		return word, 0, true
	}
	word ^= mark * uint64(point^'0')
	return word + word&(mark-1)*0xff, mark, mark&(mark-1)|word&(mark*0xff) == 0
}

// decimalsAfter counts the bytes of a word that follow the mark.
func decimalsAfter(mark uint64) uint64 { return mark * 0x0706050403020100 >> 56 }

// eightDigits sums a word of digits, the lowest byte being the most significant.
func eightDigits(word uint64) uint64 {
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return word * (10000<<32 + 1) >> 32
}

// scaleExactly returns digits times ten to the exponent, rounded once.
func scaleExactly(digits uint64, exponent int) (float64, bool) {
	switch exact := digits <= 1<<53; {
	case exact && exponent <= 0 && -exponent < len(powersOfTen):
		return float64(int64(digits)) / powersOfTen[-exponent], true
	case exact && exponent > 0 && exponent < len(powersOfTen):
		return float64(int64(digits)) * powersOfTen[exponent], true
	case digits == 0 || exponent > 0 || -exponent >= len(powersOfFive):
		return 0, false
	}
	// A quotient of over 60 bits, with its last bit set for a remainder, rounds as the true one does.
	divisor := powersOfFive[-exponent]
	up, down := bits.LeadingZeros64(digits), bits.LeadingZeros64(divisor)
	quotient, remainder := bits.Div64(digits<<up>>2, digits<<up<<62, divisor<<down)
	powerOfTwo := math.Float64frombits(uint64(1023+exponent+down-up-62) << 52)
	return float64(int64(quotient|min(remainder, 1))) * powerOfTwo, true
}
