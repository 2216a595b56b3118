package network

import (
	"slices"

	"github.com/holdfast/holdfast/internal/onnx"
)

// DFT is the one-sided Fourier transform along the last axis, as NumPy's rfft:
// [..., samples] becomes [..., samples/2+1, 2], with real and imaginary parts last.
func (b *Builder) DFT(x Value) Value {
	signal := b.Reshape(x, append(x.Shape(), 1)...)
	return b.node("DFT", []Value{signal}, onnx.IntAttribute("axis", b.axis(signal, -2)), onnx.IntAttribute("onesided", 1))
}

// InverseDFT takes a whole complex spectrum, [..., bins, 2], to a complex signal
// of the same shape, as NumPy's ifft does. A one-sided spectrum padded with
// zeros gives a signal whose magnitude follows the envelope.
func (b *Builder) InverseDFT(spectrum Value) Value {
	return b.node("DFT", []Value{spectrum}, onnx.IntAttribute("axis", b.axis(spectrum, -2)), onnx.IntAttribute("inverse", 1))
}

// STFT is the DFT of frames that start hop samples apart, each multiplied by the
// window: [..., samples] becomes [..., frames, len(window)/2+1, 2].
func (b *Builder) STFT(x Value, window []float32, hop int) Value {
	if !b.needRank("STFT", x, 1, onnx.MaxRank-3) {
		return Value{}
	}
	// ONNX takes one signal for each row, so the other axes join the batch meanwhile.
	last := len(x.shape) - 1
	signals := b.node("Reshape", []Value{x, b.integers(-1, x.shape[last], 1)})
	step := b.store(onnx.IntTensor(b.newName("integers"), onnx.Int64, nil, []int{hop}), b.scope.Constant)
	frames := b.node("STFT", []Value{signals, step, b.Constant(window)})
	if b.err != nil {
		return Value{}
	}
	shape := slices.Concat(slices.Repeat([]int{-1}, x.batchAxes()), x.shape[:last], frames.shape[len(frames.shape)-3:])
	return b.node("Reshape", []Value{frames, b.integers(shape...)})
}
