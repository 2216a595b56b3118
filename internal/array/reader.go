package array

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
)

const chunkBytes = 64 << 10

// Reader reads an array's rows in order.
type Reader struct {
	header
	path   string
	file   *os.File
	stored int64 // bytes in the file
	reopen func() (io.Reader, error)
	in     *bufio.Reader
	done   int       // rows returned
	whole  []float32 // a column-major array, which cannot be streamed
}

// Shape returns the array's shape, rows first.
func (r *Reader) Shape() []int { return r.shape }

// Rows returns the size of the first dimension.
func (r *Reader) Rows() int { return r.shape[0] }

// RowSize returns the number of values in a row.
func (r *Reader) RowSize() int { return Size(r.shape[1:]) }

// IsText reports whether the array holds strings, which ReadText reads.
func (r *Reader) IsText() bool { return r.isText() }

// Close closes the file.
func (r *Reader) Close() error { return r.file.Close() }

// Read fills dst with as many whole rows as fit, and returns their number.
// After the last row it returns 0 and io.EOF.
func (r *Reader) Read(dst []float32) (rows int, err error) {
	size := r.RowSize()
	rows = min(len(dst)/size, r.Rows()-r.done)
	switch {
	case r.isText():
		return 0, fmt.Errorf("%s: the array holds text where numbers are needed", r.path)
	case r.done == r.Rows():
		return 0, io.EOF
	case rows == 0:
		return 0, io.ErrShortBuffer
	case r.columnMajor && r.whole == nil:
		if err := r.confirmSize(); err != nil {
			return 0, err
		}
		stored := make([]float32, Size(r.shape))
		if err := r.decode(stored, true); err != nil {
			return 0, err
		}
		r.whole = stored
	}
	if r.columnMajor {
		gatherRows(dst[:rows*size], r.whole[r.done:], r.shape)
	} else if err := r.decode(dst[:rows*size], r.done+rows == r.Rows()); err != nil {
		return 0, err
	}
	r.done += rows
	return rows, nil
}

// ReadAll reads the rows that remain.
func (r *Reader) ReadAll() (*Array, error) {
	if err := r.confirmSize(); err != nil {
		return nil, err
	}
	a := &Array{Shape: slices.Clone(r.shape)}
	a.Shape[0] -= r.done
	a.Data = make([]float32, Size(a.Shape))
	if _, err := r.Read(a.Data); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return a, nil
}

// ReadText reads a whole array of strings, such as class names.
func (r *Reader) ReadText() ([]string, error) {
	if !r.isText() {
		return nil, fmt.Errorf("%s: the array holds numbers where text is needed", r.path)
	}
	var texts []string
	raw := make([]byte, r.size)
	for range Size(r.shape) {
		if _, err := io.ReadFull(r.in, raw); err != nil {
			return nil, r.damaged(err)
		}
		text := string(raw)
		if r.kind == 'U' {
			if r.bigEndian {
				swapBytes(raw, 4)
			}
			var runes []rune
			for word := range slices.Chunk(raw, 4) {
				runes = append(runes, rune(binary.LittleEndian.Uint32(word)))
			}
			text = string(runes)
		}
		texts = append(texts, strings.TrimRight(text, "\x00"))
	}
	return texts, r.checkEnd()
}

// confirmSize unpacks a file that claims far more than its own size, before
// memory is set aside for that claim.
func (r *Reader) confirmSize() error {
	if r.bytes() <= max(16*r.stored, 16<<20) {
		return nil
	}
	in, err := r.reopen()
	if err == nil {
		_, err = io.CopyN(io.Discard, in, r.bytes())
	}
	if err != nil {
		return r.damaged(err)
	}
	return nil
}

func (r *Reader) damaged(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("%s is damaged or cut short: %w", r.path, err)
}

// checkEnd reads past the last value, which makes gzip and zip verify their checksums.
func (r *Reader) checkEnd() error {
	if _, err := r.in.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return r.damaged(err)
	}
	return nil
}

func (r *Reader) decode(dst []float32, last bool) error {
	decode := r.decoder()
	for part := range slices.Chunk(dst, chunkBytes/r.size) {
		raw, err := r.in.Peek(len(part) * r.size)
		if err != nil {
			return r.damaged(err)
		}
		if r.bigEndian && r.size > 1 {
			swapBytes(raw, r.size)
		}
		decode(part, raw)
		_, _ = r.in.Discard(len(raw)) // cannot fail after Peek
	}
	if last {
		return r.checkEnd()
	}
	return nil
}

func swapBytes(raw []byte, size int) {
	for value := range slices.Chunk(raw, size) {
		slices.Reverse(value)
	}
}

// gatherRows fills dst with rows of a column-major array that starts at stored.
func gatherRows(dst, stored []float32, shape []int) {
	size := Size(shape[1:])
	for at := range size {
		offset, rest := 0, at
		for axis := len(shape) - 1; axis > 0; axis-- {
			offset, rest = (offset+rest%shape[axis])*shape[axis-1], rest/shape[axis]
		}
		for row := range len(dst) / size {
			dst[row*size+at] = stored[offset+row]
		}
	}
}

// decoder returns what converts little-endian values, or nil for another type.
func (h *header) decoder() func(dst []float32, raw []byte) {
	le := binary.LittleEndian
	switch fmt.Sprintf("%c%d", h.kind, h.size) {
	case "f4":
		return func(dst []float32, raw []byte) {
			for i := range dst {
				dst[i] = math.Float32frombits(le.Uint32(raw[4*i:]))
			}
		}
	case "u1", "b1":
		return func(dst []float32, raw []byte) {
			for i, b := range raw {
				dst[i] = float32(b)
			}
		}
	case "f8":
		return each(8, func(b []byte) float32 { return float32(math.Float64frombits(le.Uint64(b))) })
	case "f2":
		return each(2, func(b []byte) float32 { return FromHalf(le.Uint16(b)) })
	case "u2":
		return each(2, func(b []byte) float32 { return float32(le.Uint16(b)) })
	case "u4":
		return each(4, func(b []byte) float32 { return float32(le.Uint32(b)) })
	case "u8":
		return each(8, func(b []byte) float32 { return float32(le.Uint64(b)) })
	case "i1":
		return each(1, func(b []byte) float32 { return float32(int8(b[0])) })
	case "i2":
		return each(2, func(b []byte) float32 { return float32(int16(le.Uint16(b))) })
	case "i4":
		return each(4, func(b []byte) float32 { return float32(int32(le.Uint32(b))) })
	case "i8":
		return each(8, func(b []byte) float32 { return float32(int64(le.Uint64(b))) })
	}
	return nil
}

func each(size int, convert func([]byte) float32) func([]float32, []byte) {
	return func(dst []float32, raw []byte) {
		for i := range dst {
			dst[i] = convert(raw[size*i:])
		}
	}
}

// FromHalf widens a 16-bit float.
func FromHalf(half uint16) float32 {
	sign, rest := uint32(half&0x8000)<<16, uint32(half&0x7fff)<<13
	if half&0x7c00 == 0x7c00 {
		return math.Float32frombits(sign | 0x7f800000 | rest)
	}
	return math.Float32frombits(sign|rest) * 0x1p112 // the difference of the exponents' biases
}
