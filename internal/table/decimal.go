package table

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// This file is the fast path for plain decimals. It gives exactly what
// strconv.ParseFloat gives, or declines. It takes eight bytes at a time, since a
// loop over digits mispredicts a branch in nearly every cell.

const everyByte = 0x0101010101010101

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

// plainNumber reads a decimal such as -12.5 or 1.25e-03.
func plainNumber(text []byte, point byte) (float64, bool) {
	if len(text) == 0 {
		return 0, false
	}
	minus := (uint64(text[0]^'-') - 1) >> 63 // without a branch, which signed data would mispredict
	text = text[minus:]
	var value float64
	if n := len(text); n >= 1 && n <= 8 && cap(text) >= 8 {
		word, decimals, ok := withoutPoint(digitWord(text, n), point)
		if ok && (n > 1 || decimals < 0) {
			value = float64(int64(eightDigits(word))) / powersOfTen[max(decimals, 0)&7]
			return math.Float64frombits(math.Float64bits(value) | minus<<63), true
		}
	}
	value, ok := longNumber(text, point)
	return math.Float64frombits(math.Float64bits(value) | minus<<63), ok
}

// digitWord returns the first n bytes of text as digit values, with zeros before
// them. The text needs a capacity of eight.
func digitWord(text []byte, n int) uint64 {
	return (binary.LittleEndian.Uint64(text[:8]) ^ '0'*everyByte) << (uint(8-n) * 8 & 63)
}

// withoutPoint closes up the word's decimal mark, and counts the digits after it,
// or gives -1 if it has none. It fails on any other byte that is no digit.
func withoutPoint(word uint64, point byte) (digits uint64, decimals int, ok bool) {
	others := (word + 0x76*everyByte | word) & (0x80 * everyByte)
	if others == 0 {
		return word, -1, true
	}
	at := others >> 7
	word ^= at * uint64(point^'0')
	return word + word&(at-1)*0xff, bits.LeadingZeros64(others) >> 3, others&(others-1)|word&(at*0xff) == 0
}

// eightDigits sums a word of digits, the lowest byte being the most significant.
func eightDigits(word uint64) uint64 {
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return word * (10000<<32 + 1) >> 32
}

// longNumber reads an unsigned decimal of up to 19 digits, with any exponent
// that is written as C and Python write it.
func longNumber(text []byte, point byte) (float64, bool) {
	exponent := 0
	if n := len(text); n > 4 && text[n-4]|0x20 == 'e' {
		sign, tens, units := text[n-3], text[n-2]-'0', text[n-1]-'0'
		if sign != '+' && sign != '-' || tens > 9 || units > 9 {
			return 0, false
		}
		exponent, text = int(tens*10+units)*(','-int(sign)), text[:n-4] // the comma lies between + and -
	}
	if len(text) == 0 || len(text) == 1 && text[0] == point {
		return 0, false
	}
	if cap(text) < 8 {
		var padded [8]byte
		text = padded[:copy(padded[:], text)]
	}
	var digits uint64
	pointed := false
	for n := (len(text)-1)&7 + 1; len(text) > 0; text, n = text[n:], 8 {
		word, decimals, ok := withoutPoint(digitWord(text, n), point)
		scale := uint64(1e8)
		if decimals >= 0 {
			ok, pointed, scale = ok && !pointed, true, 1e7
			exponent -= decimals + len(text) - n
		}
		overflow, scaled := bits.Mul64(digits, scale)
		if !ok || overflow != 0 || scaled >= 1e19 {
			return 0, false
		}
		digits = scaled + eightDigits(word)
	}
	return scaleExactly(digits, exponent)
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
