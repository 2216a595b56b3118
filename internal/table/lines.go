package table

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var errWouldBlock = errors.New("no whole line is buffered")

type line struct {
	text   []byte
	number int
	long   bool // past MaxLine, and so without its text
}

// lineReader cuts input into lines, and can be asked not to wait for one.
type lineReader struct {
	in         io.Reader
	err        error
	buf        []byte
	start, end int
	searched   int // bytes after start known to hold no line end
	number     int
	held       []line
	afterCR    bool // the last read ended in a carriage return
	discarding bool // inside a line that was reported as too long
}

func newLineReader(in io.Reader) (*lineReader, error) {
	text, err := Text(in)
	return &lineReader{in: text, buf: make([]byte, 128<<10)}, err
}

// Text returns a stream as UTF-8, unpacked if it is gzipped. It waits for the first byte.
func Text(in io.Reader) (io.Reader, error) {
	// One byte decides, since waiting for more would hold back a short first line.
	peek := bufio.NewReader(in)
	if first, _ := peek.Peek(1); len(first) == 1 && first[0] == 0x1f {
		unzipped, err := gzip.NewReader(peek)
		if err != nil {
			return nil, fmt.Errorf("the gzip data is damaged: %w", err)
		}
		peek = bufio.NewReader(unzipped)
	}
	first, err := peek.Peek(1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	in = peek
	if len(first) == 1 && first[0] >= 0xef {
		in = transform.NewReader(peek, unicode.BOMOverride(transform.Nop))
	}
	return in, nil
}

// next returns a line without its end. The text is valid until a call that waits.
func (r *lineReader) next(wait bool) (line, error) {
	if len(r.held) > 0 {
		l := r.held[0]
		r.held = r.held[1:]
		if l.long {
			return l, ErrLongLine
		}
		return l, nil
	}
	for {
		rest := r.buf[r.start:r.end]
		length := bytes.IndexByte(rest[r.searched:], '\n')
		switch {
		case length >= 0:
			length += r.searched
			r.start += length + 1
		case len(rest) > MaxLine+1, len(rest) > 0 && errors.Is(r.err, io.EOF):
			length, r.start = len(rest), r.end
		case r.err != nil:
			return line{}, r.err
		case !wait:
			return line{}, errWouldBlock
		default:
			r.searched = len(rest)
			r.fill()
			continue
		}
		wasDiscarding := r.discarding
		r.searched, r.discarding = 0, length == len(rest)
		if wasDiscarding {
			continue
		}
		r.number++
		if length > 0 && rest[length-1] == '\r' {
			length--
		}
		if length > MaxLine {
			return line{number: r.number, long: true}, ErrLongLine
		}
		return line{text: rest[:length], number: r.number}, nil
	}
}

// putBack makes lines, which must own their text, the next to be returned.
func (r *lineReader) putBack(lines ...line) { r.held = slices.Concat(lines, r.held) }

func (r *lineReader) fill() {
	if r.start > 0 {
		r.start, r.end = 0, copy(r.buf, r.buf[r.start:r.end])
	}
	if r.end == len(r.buf) {
		r.buf = append(r.buf, make([]byte, len(r.buf))...)
	}
	n, err := r.in.Read(r.buf[r.end:])
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the input is cut short after line %d: %w", r.number, err)
	}
	r.err = err
	if n == 0 {
		return
	}
	fresh := r.buf[r.end : r.end+n]
	if r.afterCR && fresh[0] == '\n' {
		fresh = fresh[:copy(fresh, fresh[1:])]
	}
	r.end += len(fresh)
	r.afterCR = len(fresh) > 0 && fresh[len(fresh)-1] == '\r'
	// A carriage return ends a line at once: a line feed may never follow.
	for {
		i := bytes.IndexByte(fresh, '\r')
		if i < 0 {
			return
		}
		if i+1 == len(fresh) || fresh[i+1] != '\n' {
			fresh[i] = '\n'
		}
		fresh = fresh[i+1:]
	}
}

// onlyBlanksLeft reports whether a file ends with no further cell. It leaves
// the lines already returned in place.
func (r *lineReader) onlyBlanksLeft() bool {
	const blanks = " \t\r\n,;|"
	for _, l := range r.held {
		if len(bytes.Trim(l.text, blanks)) > 0 {
			return false
		}
	}
	if len(bytes.Trim(r.buf[r.start:r.end], blanks)) > 0 {
		return false
	}
	if r.err == nil {
		r.buf = slices.Clone(r.buf)
		r.fill()
		return r.onlyBlanksLeft()
	}
	return true
}

func isComment(text []byte) bool {
	return len(text) > 0 && text[0] == '#' || bytes.HasPrefix(text, []byte("//")) || bytes.HasPrefix(text, []byte("```"))
}

// IsBlankOrComment reports whether a line can be neither a header nor a row.
func IsBlankOrComment(text []byte) bool {
	text = bytes.TrimSpace(text)
	return len(text) == 0 || isComment(text)
}
