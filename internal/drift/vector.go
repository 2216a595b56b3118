// Package drift holds the statistics behind the monitor. The device runs them
// on live readings, and calibration replays the same code on training rows.
package drift

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"
)

// Vector is a list of finite numbers that JSON holds exactly and compactly, as
// little-endian bytes in base 64.
type Vector []float32

// MarshalText implements encoding.TextMarshaler.
func (v Vector) MarshalText() ([]byte, error) {
	raw, err := binary.Append(nil, binary.LittleEndian, []float32(v))
	return base64.StdEncoding.AppendEncode(nil, raw), err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *Vector) UnmarshalText(text []byte) error {
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	*v = make(Vector, len(raw)/4)
	if _, err := binary.Decode(raw, binary.LittleEndian, []float32(*v)); err != nil {
		return err
	}
	if !AllFinite(*v) {
		return errors.New("a number is not finite")
	}
	return nil
}

// Finite reports whether v is neither NaN nor infinite.
func Finite(v float32) bool {
	const exponent = 0xff << 23
	return math.Float32bits(v)&exponent != exponent
}

// AllFinite reports whether every value is finite.
func AllFinite(values []float32) bool {
	for _, v := range values {
		if !Finite(v) {
			return false
		}
	}
	return true
}

// Clamp limits v to [-limit, limit]. It is faster than min and max, which must
// order NaN and the two zeros.
func Clamp(v, limit float32) float32 {
	if v > limit {
		return limit
	}
	if v < -limit {
		return -limit
	}
	return v
}

// Dot is the inner product of a and the start of b.
func Dot(a, b []float32) float32 {
	b = b[:len(a)]
	var sum float32
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}
