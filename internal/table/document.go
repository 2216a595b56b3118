package table

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// startsDocument reports whether a stream is an array of objects, or indented
// JSON. It waits no longer than for the first line that holds something.
func startsDocument(in *bufio.Reader) (is, isArray bool) {
	brackets, indented, comment := 0, false, false
	for n := 1; ; n++ {
		text, err := in.Peek(n)
		if err != nil {
			return false, false
		}
		switch c := text[n-1]; {
		case comment || brackets == 0 && startsComment(c):
			comment = c != '\n' && c != '\r'
		case c == '{' && (brackets == 0 || isArray):
			if isArray {
				return true, true
			}
			brackets++
		case c == '[' && (brackets == 0 || isArray):
			brackets, isArray = brackets+1, true
		case c == '\n' || c == '\r':
			indented = brackets > 0
		case c != ' ' && c != '\t':
			return indented && (c == '"' || isArray && startsNumber[c]), false
		}
	}
}

func startsComment(c byte) bool { return c == '#' || c == '/' || c == '`' }

// jsonLines rewrites JSON with each value on a line: the line where it began, if
// that is free. With elements set, the values are the objects within arrays.
type jsonLines struct {
	in       io.Reader
	elements bool
	raw, out []byte
	rest     []byte // of out
	err      error

	arrays, depth    int // open around the value, and within it
	owed             int // line ends that were taken out of the value
	quoted, escaped  bool
	comment, afterCR bool
	ended            bool // a line end was added, which the next one stands for
	last, previous   byte // the last byte that is no space, and the last of all
}

func (j *jsonLines) Read(p []byte) (int, error) {
	for len(j.rest) == 0 && j.err == nil {
		var n int
		n, j.err = j.in.Read(j.raw)
		j.out = j.rewrite(j.out[:0], j.raw[:n])
		if j.rest = j.out; errors.Is(j.err, io.EOF) && j.arrays+j.depth > 0 {
			j.err = io.ErrUnexpectedEOF
		}
	}
	n := copy(p, j.rest)
	if j.rest = j.rest[n:]; n > 0 {
		return n, nil
	}
	return 0, j.err
}

var shapesJSON = [256]bool{'"': true, '\\': true, '\n': true, '\r': true, '{': true, '}': true, '[': true, ']': true}

func (j *jsonLines) rewrite(out, text []byte) []byte {
	for i := 0; i < len(text); i++ {
		if start := i; j.depth > 0 && !j.escaped {
			for i < len(text) && !shapesJSON[text[i]] {
				i++
			}
			if i > start {
				out, j.previous = append(out, text[start:i]...), text[i-1]
				if run := bytes.TrimRight(text[start:i], " "); len(run) > 0 {
					j.last = run[len(run)-1]
				}
			}
			if i == len(text) {
				break
			}
		}
		c := text[i]
		if afterCR := j.afterCR; c == '\r' {
			c, j.afterCR = '\n', true
		} else if j.afterCR = false; c == '\n' && afterCR && (i == 0 || text[i-1] == '\r') {
			continue
		}
		if j.comment = c != '\n' && (j.comment || j.depth == 0 && startsComment(c)); j.comment {
			continue
		}
		if c == '{' && j.depth == 0 {
			if n := objectLength(text[i:]); n > 0 && isRegularObject(text[i:i+n]) {
				out, i = j.endLine(j.appendJoined(out, text[i:i+n])), i+n-1
				continue
			}
		}
		// A value that was cut off costs only itself.
		if j.quoted && c == '\n' || j.depth == 1 && j.previous == '\n' && c|0x20 == '{' && j.last != ':' && j.elements {
			out = j.endLine(out)
		}
		switch j.previous = c; {
		case c == '\n' && j.depth > 0:
			out, j.owed = append(out, ' '), j.owed+1
		case c == '\n' && j.ended:
			j.ended = false
		case j.quoted:
			j.quoted, j.escaped = j.escaped || c != '"', !j.escaped && c == '\\'
			out = append(out, c)
		case j.depth == 0 && j.elements && c == '[':
			j.arrays++
		case j.depth == 0 && j.arrays > 0 && c == ']':
			j.arrays--
		case j.depth == 0 && (c == ',' || c == ' '):
		default:
			out, j.last, j.quoted = append(out, c), c, c == '"' && j.depth > 0
			if c|0x20 == '{' {
				j.depth++
			} else if c|0x20 == '}' && j.depth > 0 {
				if j.depth--; j.depth == 0 {
					out = j.endLine(out)
				}
			}
		}
	}
	return out
}

// objectLength finds the end of an object without escapes by its braces alone, or returns 0.
func objectLength(text []byte) int {
	depth, quotes := 1, 0
	for at := 1; ; {
		end := bytes.IndexByte(text[at:], '}')
		if end < 0 {
			return 0
		}
		change := -1
		if opening := bytes.IndexByte(text[at:at+end], '{'); opening >= 0 {
			end, change = opening, 1
		}
		if quotes += bytes.Count(text[at:at+end], []byte{'"'}); quotes%2 == 1 || depth > MaxDepth {
			return 0
		}
		if at, depth = at+end+1, depth+change; depth == 0 && bytes.IndexByte(text[:at], '\\') < 0 {
			return at
		} else if depth == 0 {
			return 0
		}
	}
}

// isRegularObject reports whether the byte-by-byte rules would end an object where its braces do.
func isRegularObject(text []byte) bool {
	if (bytes.IndexByte(text, '[') >= 0 || bytes.IndexByte(text, ']') >= 0) && skipNested(text, 0) != len(text) {
		return false
	}
	for {
		line, rest, found := bytes.Cut(text, []byte{'\n'})
		if cr := bytes.IndexByte(line, '\r'); cr >= 0 && cr < len(line)-1 {
			return false
		} else if !found {
			return true
		} else if bytes.Count(line, []byte{'"'})%2 == 1 || rest[0]|0x20 == '{' {
			return false
		}
		text = rest
	}
}

// appendJoined appends a value's lines as one.
func (j *jsonLines) appendJoined(out, text []byte) []byte {
	for {
		line, rest, found := bytes.Cut(text, []byte{'\n'})
		if out = append(out, bytes.TrimSuffix(bytes.TrimLeft(line, " "), []byte{'\r'})...); !found {
			return out
		}
		out, text, j.owed = append(out, ' '), rest, j.owed+1
	}
}

func (j *jsonLines) endLine(out []byte) []byte {
	for range j.owed + 1 {
		out = append(out, '\n')
	}
	j.depth, j.owed, j.quoted, j.escaped, j.ended = 0, 0, false, false, true
	return out
}
