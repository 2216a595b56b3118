package learn

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/drift"
	"github.com/holdfast/holdfast/internal/onnx"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/train/network"
)

// Inputs are a model's input as its members get it.
type Inputs struct {
	// Raw is the reading or window as it came, and Complete the same with any
	// missing values estimated.
	Raw, Complete network.Value
	// Missing is 1 for each value of Raw that is missing. It is the zero Value for a model that takes none.
	Missing network.Value
	// History is complete too. Settled is 1 if the row has a history to go by, and 0 if not.
	History, Settled network.Value
	rawHistory       network.Value
}

// Inputs declares a model's input, which is followed by any history, and prepares it.
func (d *Data) Inputs(b *network.Builder) Inputs { return d.inputs(b, true) }

func (d *Data) inputs(b *network.Builder, impute bool) (in Inputs) {
	if size := d.InputSize(); d.history != nil {
		joined := b.Input("input", size+d.HistorySize())
		in.Raw = b.Slice(joined, 0, 0, size)
		in.rawHistory = b.Slice(joined, 0, size, joined.Size())
		in.History, in.Settled = d.history.build(b, in.rawHistory)
	} else {
		in.Raw = b.Input("input", d.InputShape()...)
	}
	if in.Complete = in.Raw; d.imputer != nil && impute {
		in.Complete, in.Missing = d.imputer.build(b, d.lessOffsets(b, in.Raw))
		in.Complete = b.Name(schema.CompleteValue, in.Complete)
	}
	if d.Ignored != nil {
		kept := make([]float32, len(d.Ignored))
		for j, ignored := range d.Ignored {
			if !ignored {
				kept[j] = 1
			}
		}
		in = in.keeping(b, kept)
	}
	return in
}

// keeping multiplies each reading, and its history, by a mask.
func (in Inputs) keeping(b *network.Builder, kept []float32) Inputs {
	if in.Complete = b.Mul(in.Complete, b.Constant(kept)); in.History.Shape() != nil {
		in.History = b.Mul(in.History, b.Constant(slices.Repeat(kept, in.History.Size()/len(kept))))
	}
	return in
}

// lessOffsets takes the offset from each value that still has it. The feed takes
// it in float64, and other runtimes get raw readings.
func (d *Data) lessOffsets(b *network.Builder, x network.Value) network.Value {
	var offsets, reciprocals []float32
	for _, f := range d.Features {
		offsets, reciprocals = append(offsets, make([]float32, f.Width())...), append(reciprocals, make([]float32, f.Width())...)
		if f.Offset != 0 {
			offsets[len(offsets)-1], reciprocals[len(offsets)-1] = float32(f.Offset), float32(1/f.Offset)
		}
	}
	if !slices.ContainsFunc(offsets, func(offset float32) bool { return offset != 0 }) {
		return x
	}
	return b.Sub(x, b.Mul(b.Greater(b.Mul(x, b.Constant(reciprocals)), b.Scalar(0.5)), b.Constant(offsets)))
}

// gaps marks the NaNs of x, as booleans and as 1.
func gaps(b *network.Builder, x network.Value) (absent, ones network.Value) {
	absent = b.Apply("IsNaN", x)
	cast := onnx.Node{Op: "Cast", Attributes: []onnx.Attribute{onnx.IntAttribute("to", int(onnx.Float))}}
	return absent, b.Operator(onnx.EncodeNode(&cast), absent)
}

func where(b *network.Builder, condition, yes, no network.Value) network.Value {
	return b.Operator(onnx.EncodeNode(&onnx.Node{Op: "Where"}), condition, yes, no)
}

// historyCheck tells a series from rows in some other order, by the size of the
// steps in the channels that moved smoothly in training.
type historyCheck struct {
	size int
	// usual stands in for a missing value. The rest are held from low to high, as in training.
	usual, low, high []float32
	// gains make a smooth channel's step 1 when rows are shuffled, and are 0 for other channels.
	gains []float32
	limit float32
}

const (
	// smooth is the largest such step of a channel that counts.
	smooth = 0.5
	// No single channel's step counts for more than largestStep, and rows are a
	// series up to a mean of leastLimit at least.
	largestStep, leastLimit = 1.5, 0.65
)

func newHistoryCheck(d *Data, rows []Row) *historyCheck {
	size := d.ReadingSize()
	h := &historyCheck{size: size, usual: make([]float32, d.HistorySize()), gains: make([]float32, size)}
	inputs, width := d.AppendInputs(nil, rows...), size+d.HistorySize()
	h.low, h.high = slices.Clone(h.usual), slices.Clone(h.usual)
	for input := range slices.Chunk(inputs, width) {
		for j, x := range input[size:] {
			if drift.Finite(x) {
				h.low[j], h.high[j] = min(h.low[j], x), max(h.high[j], x)
			}
		}
	}
	for j := range size {
		var steps, jumps []float64
		from := 0
		for _, g := range d.ByEnvironment(rows) {
			for i := range g {
				own, other := inputs[(from+i)*width:], inputs[(from+(i+len(g)*3/8)%len(g))*width:]
				if step, jump := own[width-size+j], own[j]-other[j]; drift.Finite(step + jump) {
					steps, jumps = append(steps, float64(step)), append(jumps, math.Abs(float64(jump)))
				}
			}
			from += len(g)
		}
		if len(steps) == 0 {
			continue
		}
		step, jump := summarize(steps).mean, summarize(jumps).mean
		if h.usual[len(h.usual)-size+j] = float32(step); step < smooth*jump && jump > 1e-30 {
			h.gains[j] = float32(1 / jump)
		}
	}
	roughness := make([]float64, len(rows))
	for i := range rows {
		for j, step := range inputs[(i+1)*width-size:][:size] {
			if drift.Finite(step) {
				roughness[i] += float64(min(step*h.gains[j], largestStep))
			}
		}
	}
	slices.Sort(roughness)
	count := size - len(slices.DeleteFunc(slices.Clone(h.gains), func(gain float32) bool { return gain > 0 }))
	h.limit = float32(max(leastLimit*float64(max(count, 1)), roughness[len(roughness)*99/100]))
	return h
}

// Smooth reports whether any channel of a history moves as in a series.
func (d *Data) Smooth() bool { return d.history != nil && slices.Max(d.history.gains) > 0 }

func (h *historyCheck) build(b *network.Builder, history network.Value) (complete, settled network.Value) {
	absent, ones := gaps(b, history)
	complete = where(b, absent, b.Constant(h.usual), history)
	steps := func(v network.Value) network.Value { return b.Slice(v, 0, v.Size()-h.size, v.Size()) }
	roughness := b.Sum(b.Min(b.Mul(steps(complete), b.Constant(h.gains)), b.Scalar(largestStep)))
	complete = b.Min(b.Max(complete, b.Constant(h.low)), b.Constant(h.high))
	return complete, b.Mul(b.Shift(b.Neg(b.Smallest(steps(ones))), 1), b.Greater(b.Shift(b.Neg(roughness), h.limit), b.Scalar(0)))
}
