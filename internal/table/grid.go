package table

import "bytes"

// ArrayShape returns the shape of a cell that holds a JSON array, judged by the
// first element at each depth, or nil for any other cell.
func (r *Row) ArrayShape(column int) []int {
	const mostAxes = 8
	var shape []int
	for text := r.Text(column); len(text) > 0 && text[0] == '['; {
		length, inner := 0, text[skipSpace(text, 1):]
		for rest := inner; len(rest) > 0; length++ {
			_, next := jsonValue(rest, 0)
			if next == 0 || rest[0] == '"' || rest[0] == '{' || len(shape) == mostAxes {
				return nil
			}
			if closed := rest[0] != '[' && bytes.IndexByte(rest[:next], ']') >= 0; closed {
				next = len(rest)
			}
			if rest = bytes.TrimSpace(rest[next:]); len(rest) > 0 && rest[0] == ',' {
				rest = bytes.TrimSpace(rest[1:])
			} else {
				rest = nil
			}
		}
		shape, text = append(shape, length), inner
	}
	return shape
}

// Array reads a cell that holds an array of any depth, with len(dst) numbers.
func (r *Row) Array(dst []float64, column int) Problem {
	text := r.Text(column)
	if r.Err != nil {
		return Unreadable
	}
	n, afterComma := 0, true
	for i := 0; i < len(text); {
		if c := text[i]; isArrayMark(c) {
			if c == ',' && afterComma {
				return Missing
			}
			afterComma = afterComma || c == ','
			i++
			continue
		}
		start := i
		for i < len(text) && !isArrayMark(text[i]) {
			i++
		}
		value, ok := plainNumber(text[start:i], '.')
		var problem Problem
		if ok {
			value, problem = r.dialect.unlessMarked(value)
		} else {
			value, problem = r.dialect.number(bytes.Trim(text[start:i], `"`))
		}
		if problem != OK {
			return problem
		}
		if n == len(dst) {
			return WrongSize
		}
		dst[n], n, afterComma = value, n+1, false
	}
	if len(text) == 0 {
		return Missing
	} else if n < len(dst) {
		return WrongSize
	}
	return OK
}

func isArrayMark(c byte) bool { return c <= ' ' || c == ',' || c == '[' || c == ']' || c == ';' }
