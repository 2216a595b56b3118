package lower

import (
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/graph"
)

// window is how a convolution or a pool slides along one axis.
type window struct {
	taps, stride, dilation int
	before, after          int // padding
	length                 int // of the input
}

func (w window) reach() int { return (w.taps-1)*w.dilation + 1 }

// positions is the length of the output. Rounding up adds a window that
// overhangs the end, unless it would start in the padding.
func (w window) positions(roundUp bool) int {
	room := w.before + w.length + w.after - w.reach()
	if room < 0 && (!roundUp || room <= -w.stride) {
		refuse("attribute \"kernel_shape\" reaches over %d values, and the padded input has %d", w.reach(), room+w.reach())
	}
	count := (room + w.stride) / w.stride
	if roundUp && room%w.stride != 0 && count*w.stride < w.before+w.length {
		count++
	}
	return count
}

// windows reads the attributes that convolutions and pools share.
func (c *call) windows(x *value, kernelShape []int) []window {
	needRank(x, 3, 5)
	needElements(x.node())
	x.keepRowsApart(span(2, x.rank())...)
	count := x.rank() - 2
	list := func(name string, length, least int, otherwise []int) []int {
		values := c.ints(name, otherwise)
		if len(values) != length || slices.Min(values) < least || slices.Max(values) > maxTensor {
			refuse("attribute %q is %v, which does not fit an input of shape %v", name, values, x.shape)
		}
		return values
	}
	ones := slices.Repeat([]int{1}, count)
	taps, strides, dilations := list("kernel_shape", count, 1, kernelShape), list("strides", count, 1, ones), list("dilations", count, 1, ones)
	if kernelShape != nil && !slices.Equal(taps, kernelShape) {
		refuse("attribute \"kernel_shape\" is %v, and the weights have %v", taps, kernelShape)
	}
	pads := list("pads", 2*count, 0, make([]int, 2*count))
	auto := c.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
	windows := make([]window, count)
	for i := range windows {
		graph.Size([]int{taps[i], dilations[i]})
		w := window{taps: taps[i], stride: strides[i], dilation: dilations[i], length: x.shape[2+i]}
		total := max(0, (w.length-1)/w.stride*w.stride+w.reach()-w.length)
		switch auto {
		case "NOTSET":
			w.before, w.after = pads[i], pads[count+i]
		case "SAME_UPPER":
			w.before, w.after = total/2, total-total/2
		case "SAME_LOWER":
			w.before, w.after = total-total/2, total/2
		}
		windows[i] = w
	}
	return windows
}

func maxPool(c *call) *value {
	x := c.float(0)
	c.ignore("storage_order") // only for the indices
	// The two commute, and after pooling Relu has less to do.
	n, finish := reluInput(x.node()), graph.Relu
	if n == nil {
		n, finish = x.node(), func(n *graph.Node) *graph.Node { return n }
	}
	roundUp := c.flag("ceil_mode")
	for i, w := range c.windows(x, nil) {
		n = pool(n, 2+i, w, w.positions(roundUp), -math.MaxFloat32, graph.Max, extreme(graph.Max))
	}
	return x.moved(finish(n), x.batch)
}

func averagePool(c *call) *value {
	x := c.float(0)
	roundUp, countPadding := c.flag("ceil_mode"), c.flag("count_include_pad")
	n, counts, uniform := x.node(), graph.Scalar(1), float32(1)
	for i, w := range c.windows(x, nil) {
		positions := w.positions(roundUp)
		n = pool(n, 2+i, w, positions, 0, graph.Add, graph.Sum)
		if countPadding {
			w.length, w.before, w.after = w.before+w.length+w.after, 0, 0
		}
		if w.before == 0 && (positions-1)*w.stride+w.reach() <= w.length {
			uniform *= float32(w.taps)
			continue
		}
		covered := pool(graph.Broadcast(graph.Scalar(1), []int{w.length}), 0, w, positions, 0, graph.Add, graph.Sum)
		counts = graph.Mul(counts, alongAxis(covered, 2+i, x.rank()))
	}
	return x.with(graph.Mul(n, c.folded(reciprocal(times(counts, uniform)))))
}

// pool folds the windows along one axis: pairwise when they are short, which
// keeps to plain elementwise passes, and with all otherwise.
func pool(x *graph.Node, axis int, w window, positions int, fill float32, pair binary, all reduction) *graph.Node {
	rank := len(x.Shape)
	before, after := make([]int, rank), make([]int, rank)
	before[axis], after[axis] = w.before, max(0, (positions-1)*w.stride+w.reach()-w.before-w.length)
	x = padded(x, before, after, fill)
	n := graph.Slice(x, axis, 0, positions, w.stride)
	if w.taps <= 4 {
		for tap := 1; tap < w.taps; tap++ {
			n = pair(n, graph.Slice(x, axis, tap*w.dilation, positions, w.stride))
		}
		return n
	}
	read := graph.Identity(rank)
	read.Steps = slices.Insert(read.Steps, axis, step(axis, w.dilation))
	read.Steps[axis+1].By = w.stride
	return graph.Reshape(all(graph.View(x, slices.Insert(slices.Clone(n.Shape), axis, w.taps), read), axis), n.Shape...)
}
