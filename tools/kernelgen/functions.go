package main

import "math"

const (
	signBit = 1 << 31
	// Adding this to a small float leaves it, rounded to an integer, in the low bits.
	roundingShift = 3 << 22
)

// functions lists the loops for kernel.Func. The rest run as plain Go.
func functions(t traits) []loop {
	unary := func(name string, temporaries int, body func(w *lane)) loop {
		return loop{name, []stream{{operand: 1}}, []stream{{}}, []string{"Plain"}, temporaries, true, body}
	}
	binary := func(name string, temporaries int, body func(w *lane)) loop {
		return loop{name, []stream{{operand: 1}, {operand: 2}}, []stream{{}}, []string{"Plain", "RepeatA", "RepeatB"}, temporaries, true, body}
	}
	single := func(o op) func(*lane) { return func(w *lane) { w.op(o, w.out[0], w.in[0], w.in[len(w.in)-1]) } }
	test := func(o op) func(*lane) {
		return func(w *lane) {
			single(o)(w)
			w.op(and, w.out[0], w.out[0], w.float(w.t[0], 1))
		}
	}
	extreme := func(o op) func(*lane) {
		return func(w *lane) {
			single(o)(w)
			if t.dropsNaN {
				w.op(equal, w.t[0], w.in[0], w.in[0])
				w.op(xor, w.t[0], w.t[0], w.bits(w.t[1], math.MaxUint32))
				w.op(or, w.out[0], w.out[0], w.t[0])
			}
		}
	}
	copying := unary("Copy", 0, single(or))
	copying.modes = []string{"Plain", "RepeatA"}
	loops := []loop{
		copying,
		unary("Abs", 0, func(w *lane) { w.op(and, w.out[0], w.in[0], w.bits(w.out[0], signBit-1)) }),
		unary("Sqrt", 0, single(sqrt)), unary("Exp", 3, exp), unary("Tanh", 3, tanh), unary("Sigmoid", 3, sigmoid), unary("Erf", 4, erf), unary("Log", 4, logarithm),
		binary("Add", 0, single(add)), binary("Sub", 0, single(sub)), binary("Mul", 0, single(mul)), binary("Div", 0, single(div)),
		binary("Max", 2, extreme(maxOf)), binary("Min", 2, extreme(minOf)),
		binary("Greater", 1, test(greater)), binary("Equal", 1, test(equal)),
		binary("Fill", 1, func(w *lane) {
			w.op(equal, w.t[0], w.in[0], w.in[0])
			w.op(xor, w.out[0], w.in[0], w.in[1])
			w.op(and, w.out[0], w.out[0], w.t[0])
			w.op(xor, w.out[0], w.out[0], w.in[1])
		}),
		binary("Gate", 0, func(w *lane) {
			w.op(greater, w.out[0], w.in[1], w.zero(w.out[0]))
			w.op(and, w.out[0], w.out[0], w.in[0])
		}),
	}
	if !t.noRound {
		loops = append(loops, unary("Round", 0, single(round)))
	}
	return loops
}

// polynomial evaluates coefficients, highest first, at x into d. It overwrites spare.
func (w *lane) polynomial(d, x, spare vec, coefficients ...float32) {
	if len(coefficients)%2 == 0 {
		d, spare = spare, d
	}
	w.float(d, coefficients[0])
	for _, c := range coefficients[1:] {
		w.op(mulAdd, w.float(spare, c), d, x)
		d, spare = spare, d
	}
}

// splitExp replaces x, the output register, by q, and returns s, a power of two,
// such that exp(x) = s(1+q). Beyond float32's range s is 0 or infinite.
func (w *lane) splitExp(low, high float32) (q, s vec) {
	const ln2High = 0.693359375 // few bits, so that its multiples are exact
	x, s, n, t := w.out[0], w.t[0], w.t[1], w.t[2]
	w.op(maxOf, x, w.float(t, low), x)
	w.op(minOf, x, w.float(t, high), x)
	w.op(mulAdd, w.float(s, roundingShift+127), x, w.float(t, math.Log2E))
	w.op(sub, n, s, w.float(t, roundingShift+127))
	w.emit(w.shiftLeft(s, s, 23))
	w.op(mulAdd, x, n, w.float(t, -ln2High))
	w.op(mulAdd, x, n, w.float(t, ln2High-math.Ln2))
	w.polynomial(n, x, t, 1.0/720, 1.0/120, 1.0/24, 1.0/6, 1.0/2, 1)
	w.op(mul, x, x, n)
	return x, s
}

// expInPlace leaves 1 in w.t[1].
func (w *lane) expInPlace() {
	q, s := w.splitExp(-88, 89)
	w.op(add, q, q, w.float(w.t[1], 1))
	w.op(mul, q, q, s)
}

func exp(w *lane) {
	w.op(or, w.out[0], w.in[0], w.in[0])
	w.expInPlace()
}

func sigmoid(w *lane) {
	y, one := w.out[0], w.t[1]
	w.op(xor, y, w.in[0], w.bits(y, signBit))
	w.expInPlace()
	w.op(add, y, y, one)
	w.op(div, y, one, y)
}

// tanh is e/(e+2) with e = exp(2x)-1, which keeps its precision near zero.
func tanh(w *lane) {
	e, t := w.t[1], w.t[2]
	w.op(add, w.out[0], w.in[0], w.in[0])
	q, s := w.splitExp(-20, 20)
	w.op(sub, e, s, w.float(t, 1))
	w.op(mulAdd, e, s, q)
	w.op(add, t, e, w.float(t, 2))
	w.op(div, w.out[0], e, t)
}

// erf is formula 7.1.26 of Abramowitz and Stegun, good to 1.5e-7.
func erf(w *lane) {
	x, y, u, p, t, one := w.in[0], w.out[0], w.t[0], w.t[3], w.t[2], w.t[1]
	w.op(and, y, x, w.bits(t, signBit-1))
	w.op(mulAdd, w.float(u, 1), y, w.float(t, 0.3275911))
	w.op(div, u, w.float(t, 1), u)
	w.polynomial(p, u, t, 1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0)
	w.op(xor, t, y, w.bits(t, signBit))
	w.op(mul, y, y, t)
	w.expInPlace()
	w.op(mul, y, y, p)
	w.op(sub, y, one, y)
	w.op(and, t, x, w.bits(t, signBit))
	w.op(xor, y, y, t)
}

// logarithm splits x into 2^e·m, with m within a factor √2 of 1, and sums the
// series of log m in s = (m-1)/(m+1).
func logarithm(w *lane) {
	const infinity, mantissa, subnormalShift = 0xff << 23, 1<<23 - 1, 23
	x, y, e, s, u, t := w.in[0], w.out[0], w.t[0], w.t[1], w.t[2], w.t[3]
	low := math.Float32bits(math.Sqrt2 / 2)
	w.op(greater, u, w.float(t, 0x1p-126), x)
	w.op(and, u, u, w.bits(t, subnormalShift<<23))
	w.op(addInt, y, u, w.float(t, 1))
	w.op(mul, y, y, x)
	w.op(addInt, y, y, w.bits(t, -low))
	for _, v := range [][2]vec{{e, y}, {u, u}} {
		w.emit(w.shiftRight(v[0], v[1], 23))
		w.op(toFloat, v[0], v[0], v[0])
	}
	w.op(sub, e, e, u)
	w.op(and, y, y, w.bits(t, mantissa))
	w.op(addInt, y, y, w.bits(t, low))
	w.op(sub, s, y, w.float(t, 1))
	w.op(add, y, y, t)
	w.op(div, s, s, y)
	w.op(mul, u, s, s)
	w.polynomial(y, u, t, 2.0/9, 2.0/7, 2.0/5, 2.0/3, 2)
	w.op(mul, y, y, s)
	w.op(mulAdd, y, e, w.float(t, math.Ln2))

	// Zero gives -Inf, +Inf and NaN give themselves, and a negative number gives NaN.
	w.op(equal, u, x, w.zero(e))
	w.op(and, u, u, w.bits(t, signBit|infinity))
	w.op(add, y, y, u)
	w.op(greater, u, w.bits(t, infinity), x)
	w.op(and, u, u, x)
	w.op(xor, u, u, x)
	w.op(add, y, y, u)
	w.op(greater, u, e, x)
	w.op(or, y, y, u)
}

// quantize reads the Call's values: low, high, offset, then the two that kernel.Quantizing adds.
var quantize = loop{
	name:  "Quantize",
	reads: []stream{{1, 0}, {1, 1}, {1, 2}, {1, 3}, {2, 0}}, writes: []stream{{}},
	modes: []string{"Plain", "RepeatB"}, temporaries: 1,
	body: func(w *lane) {
		const low, high, offset, shift, lowByte = 0, 1, 2, 3, 4
		t := w.t[0]
		for k, x := range w.in[:4] {
			w.op(div, x, x, w.in[4])
			w.op(maxOf, x, x, w.value(t, low))
			w.op(minOf, x, x, w.value(t, high))
			w.op(add, x, x, w.value(t, shift))
			w.op(add, x, x, w.value(t, offset))
			if k == 0 {
				w.op(and, w.out[0], x, w.value(t, lowByte))
				continue
			}
			w.op(and, x, x, w.value(t, lowByte))
			w.emit(w.shiftLeft(x, x, 8*k))
			w.op(or, w.out[0], w.out[0], x)
		}
	},
}

var keys = loop{
	name:  "Keys",
	reads: []stream{{1, 0}}, writes: []stream{{0, 0}, {0, 1}},
	modes: []string{"Plain"}, temporaries: 1, constants: true,
	body: func(w *lane) {
		x, high, low, t := w.in[0], w.out[0], w.out[1], w.t[0]
		w.emit(w.shiftRight(low, x, 31))
		w.op(or, low, low, w.bits(t, signBit))
		w.op(xor, low, low, x)
		w.op(equal, x, x, x)
		w.op(and, low, low, x)
		w.op(xor, high, x, w.bits(t, math.MaxUint32))
		w.op(or, high, high, low)
	},
}

var adam = loop{
	name:  "Adam",
	reads: []stream{{0, 0}, {1, 0}, {2, 0}, {3, 0}}, writes: []stream{{0, 0}, {1, 0}, {2, 0}, {3, 0}},
	modes: []string{"Plain"}, temporaries: 2,
	body: func(w *lane) {
		const beta1, gain1, beta2, gain2, epsilon, rate, keep, floor = 0, 1, 2, 3, 4, 5, 6, 7
		weight, mean, square, g, t, u := w.out[0], w.out[1], w.out[2], w.in[3], w.t[0], w.t[1]
		w.op(mul, mean, w.in[1], w.value(t, beta1))
		w.op(mulAdd, mean, g, w.value(t, gain1))
		w.op(mul, square, w.in[2], w.value(t, beta2))
		w.op(mul, u, g, w.value(t, gain2))
		w.op(mulAdd, square, u, g)
		w.op(maxOf, square, w.value(t, floor), square)
		w.op(sub, u, w.zero(w.out[3]), mean)
		w.op(maxOf, u, u, mean)
		w.op(greater, u, t, u)
		w.op(and, u, u, mean)
		w.op(xor, mean, mean, u)
		w.op(sqrt, u, square, square)
		w.op(add, u, u, w.value(t, epsilon))
		w.op(div, u, mean, u)
		w.op(mul, u, u, w.value(t, rate))
		w.op(mul, weight, w.in[0], w.value(t, keep))
		w.op(sub, weight, weight, u)
	},
}

var average = loop{
	name:  "Average",
	reads: []stream{{0, 0}, {1, 0}, {2, 0}, {2, 1}}, writes: []stream{{0, 0}, {3, 0}},
	modes: []string{"Plain"}, temporaries: 1,
	body: func(w *lane) {
		const rate, dither = 0, 1
		mean, term, t := w.out[0], w.out[1], w.t[0]
		w.op(sub, term, w.in[1], w.in[2])
		w.op(add, term, term, w.value(t, dither))
		w.op(sub, term, term, w.in[0])
		w.op(mul, term, term, w.value(t, rate))
		w.op(add, mean, w.in[0], term)
		w.op(mul, term, mean, mean)
		w.op(mul, term, term, w.in[3])
	},
}
