package runtime_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/train/network"
)

// spectrum is gonum's one-sided transform of a windowed signal.
func spectrum(signal, window []float32) []complex128 {
	samples := make([]float64, len(signal))
	for i, x := range signal {
		if samples[i] = float64(x); window != nil {
			samples[i] *= float64(window[i])
		}
	}
	return fourier.NewFFT(len(samples)).Coefficients(nil, samples)
}

// checkComplex compares a network's answer for one row, and its bits in a batch.
func checkComplex(t *testing.T, b *network.Builder, row []float32, want []complex128) {
	t.Helper()
	model := must(runtime.Load(encoded(t, b)))
	got, largest := run(t, model, row), 0.0
	if len(got) != 2*len(want) {
		t.Fatalf("got %d values, want %d", len(got), 2*len(want))
	}
	for _, z := range want {
		largest = max(largest, cmplx.Abs(z))
	}
	for i, z := range want {
		if !(cmplx.Abs(complex(float64(got[2*i]), float64(got[2*i+1]))-z) <= 2e-6*largest) {
			t.Fatalf("value %d is %v, want %v", i, got[2*i:2*i+2], z)
		}
	}
	if !slices.Equal(run(t, model, slices.Repeat(row, 13)), slices.Repeat(got, 13)) {
		t.Error("the answer depends on the batch")
	}
}

func TestDFTOfAnyLength(t *testing.T) {
	lengths := []int{2, 3, 7, 30, 64, 97, 128, 243, 400, 1009, 1024}
	if !testing.Short() {
		lengths = append(lengths, 1000, 2*1009, 8191, 8192, 25600)
	}
	for _, length := range lengths {
		t.Run(fmt.Sprint(length), func(t *testing.T) {
			b, row := network.New(1), randomRows(2 * length)[:2*length]
			b.Output("y", b.DFT(b.Input("x", 2, length)))
			checkComplex(t, b, row, append(spectrum(row[:length], nil), spectrum(row[length:], nil)...))
		})
	}
}

func TestInverseDFTGivesAnEnvelope(t *testing.T) {
	for _, length := range []int{256, 509} {
		b, row, want := network.New(1), make([]float32, length), make([]complex128, length)
		for i := range row {
			phase := 2 * math.Pi * float64(i) / float64(length)
			want[i] = cmplx.Rect(1+math.Cos(3*phase)/2, 40*phase)
			row[i] = float32(real(want[i]))
		}
		b.Output("y", b.Scale(b.InverseDFT(b.Pad(b.DFT(b.Input("x", length)), 0, 0, (length-1)/2)), 2))
		checkComplex(t, b, row, want)
	}
}

func TestSTFTOfSeveralChannels(t *testing.T) {
	const channels, samples, frame, hop = 3, 500, 120, 50
	b, row, window := network.New(1), randomRows(channels * samples)[:channels*samples], randomRows(frame)[:frame]
	y := b.STFT(b.Input("x", channels, samples), window, hop)
	if want := []int{channels, 8, 61, 2}; !slices.Equal(y.Shape(), want) {
		t.Fatalf("got shape %v, want %v", y.Shape(), want)
	}
	var want []complex128
	for signal := range slices.Chunk(row, samples) {
		for start := 0; start+frame <= samples; start += hop {
			want = append(want, spectrum(signal[start:start+frame], window)...)
		}
	}
	b.Output("y", y)
	checkComplex(t, b, row, want)
}
