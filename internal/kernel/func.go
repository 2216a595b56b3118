package kernel

import "math"

// Func is an elementwise function of one value (a) or two (a, b).
type Func uint8

// The elementwise functions. Those before Add take one value.
const (
	Copy Func = iota
	Abs
	Sqrt
	Round // to nearest, ties to even
	Exp
	Tanh
	Sigmoid
	Erf
	Log
	Floor
	Add
	Sub
	Mul
	Div
	Max // NaN if either is
	Min
	Greater // 1 if a > b, else 0
	Equal   // 1 if a == b, else 0
	Gate    // a if b > 0, else 0
	Fill    // a, or b where a is NaN
	Pow
	funcCount
)

// Binary reports whether f takes two values.
func (f Func) Binary() bool { return f >= Add }

// Exact is the definition of f.
func (f Func) Exact(a, b float64) float64 {
	switch f {
	case Abs:
		return math.Abs(a)
	case Sqrt:
		return math.Sqrt(a)
	case Round:
		return math.RoundToEven(a)
	case Exp:
		return math.Exp(a)
	case Tanh:
		return math.Tanh(a)
	case Sigmoid:
		return 1 / (1 + math.Exp(-a))
	case Erf:
		return math.Erf(a)
	case Log:
		return math.Log(a)
	case Floor:
		return math.Floor(a)
	case Add:
		return a + b
	case Sub:
		return a - b
	case Mul:
		return a * b
	case Div:
		return a / b
	case Max:
		return max(a, b)
	case Min:
		return min(a, b)
	case Greater:
		return when(a > b, 1)
	case Equal:
		return when(a == b, 1)
	case Gate:
		return when(b > 0, a)
	case Fill:
		if math.IsNaN(a) {
			return b
		}
	case Pow:
		return math.Pow(a, b)
	}
	return a
}

func when(condition bool, value float64) float64 {
	if condition {
		return value
	}
	return 0
}
