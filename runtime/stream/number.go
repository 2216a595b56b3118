package stream

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// tens[i] is ten to the power i-4.
var tens = [...]float64{1e-4, 1e-3, 1e-2, 1e-1, 1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11}

// appendNumber writes a decimal that reads back as exactly this value. Numbers
// are most of a record, and this takes half of strconv's time for the usual
// ones, which need no exponent and at most eight digits.
func appendNumber(dst []byte, value float32) []byte {
	size := math.Abs(float64(value))
	if !(size >= 1e-4 && size < 1e6) {
		return strconv.AppendFloat(dst, float64(value), 'g', -1, 32)
	}
	// point counts the digits before the decimal point. 1233/4096 is log10(2).
	point := (int(math.Float64bits(size)>>52)-1023)*1233>>12 + 1
	if size >= tens[point+4] {
		point++
	}
	// In fixed point, with the eighth digit as the unit, a decimal must lie
	// within half the gap to the next smaller float32.
	const unit = 1 << 32
	scale := tens[8-point+4] * unit
	smaller := math.Float32frombits(math.Float32bits(float32(size)) - 1)
	exact, slack := int64(size*scale), int64((size-float64(smaller))*scale*0.49999)
	eight, seven := (exact+unit/2)/unit, (exact+5*unit)/(10*unit)*10
	if uint64(seven*unit-exact+slack) < uint64(2*slack) {
		eight = seven
	}
	if uint64(eight*unit-exact+slack) >= uint64(2*slack) || eight >= 1e8 {
		return strconv.AppendFloat(dst, float64(value), 'g', -1, 32)
	}
	digits := spread(uint32(eight))
	count, text := 8-bits.LeadingZeros64(digits)/8, digits|0x30303030_30303030

	if value < 0 {
		dst = append(dst, '-')
	}
	start := len(dst)
	out := slices.Grow(dst, 16)[:start+16]
	if point <= 0 {
		copy(out[start:], "0.000")
		binary.LittleEndian.PutUint64(out[start+2-point:], text)
		return out[:start+2-point+count]
	}
	binary.LittleEndian.PutUint64(out[start:], text)
	if count <= point {
		return out[:start+point]
	}
	out[start+point] = '.'
	binary.LittleEndian.PutUint64(out[start+point+1:], text>>(8*point))
	return out[:start+count+1]
}

// spread puts the eight decimal digits of n into a byte each, the first lowest.
// It halves all the parts at once, dividing by multiplication.
func spread(n uint32) uint64 {
	fours := uint64(n/10000) | uint64(n%10000)<<32
	high := fours * 10486 >> 20 & 0x0000007f_0000007f
	twos := high | (fours-100*high)<<16
	high = twos * 103 >> 10 & 0x000f000f_000f000f
	return high | (twos-10*high)<<8
}
