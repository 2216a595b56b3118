package stream

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestNumbersReadBackExactly(t *testing.T) {
	for value, want := range map[float32]string{
		0: "0", 1: "1", -64.1: "-64.1", 1200: "1200", 0.00025: "0.00025", 0.1: "0.1", 0.01: "0.01", 999999.94: "999999.94", 3e-9: "3e-09",
	} {
		if got := string(appendNumber([]byte("x"), value)); got != "x"+want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	const stride = 997
	var text []byte
	for pattern := math.Float32bits(5e-5); pattern < math.Float32bits(2e6); pattern += stride {
		value := math.Float32frombits(pattern)
		text = appendNumber(text[:0], value)
		if read, err := strconv.ParseFloat(string(text), 32); err != nil || float32(read) != value {
			t.Fatalf("%v was written as %s", value, text)
		}
	}
}

func BenchmarkNumber(b *testing.B) {
	values, r := make([]float32, 1<<16), rand.New(rand.NewPCG(1, 0))
	for i := range values {
		values[i] = float32(65 + 10*r.NormFloat64())
	}
	for name, write := range map[string]func([]byte, float32) []byte{
		"own":     appendNumber,
		"strconv": func(dst []byte, v float32) []byte { return strconv.AppendFloat(dst, float64(v), 'g', -1, 32) },
	} {
		b.Run(name, func(b *testing.B) {
			var text []byte
			for i := 0; b.Loop(); i++ {
				text = write(text[:0], values[i%(1<<16)])
			}
		})
	}
}
