package array

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Limits on an array.
const (
	MaxValues    = math.MaxInt32
	MaxRowValues = 1 << 24
)

// header describes the values that follow it.
type header struct {
	shape       []int
	kind        byte // as in NumPy: f, i, u, b, or U and S for text
	size        int  // bytes in a value
	bigEndian   bool
	columnMajor bool
}

func (h *header) bytes() int64 { return int64(Size(h.shape)) * int64(h.size) }

var errHeader = errors.New("the array's header is damaged or cut short")

func readHeader(in *bufio.Reader) (header, error) {
	start, _ := in.Peek(len(npyMagic))
	switch {
	case string(start) == npyMagic:
		return readNPYHeader(in)
	case isIDX(start):
		return readIDXHeader(in)
	}
	return header{}, errors.New("not an .npy, .npz or IDX file")
}

var idxTypes = map[byte]header{
	0x08: {kind: 'u', size: 1}, 0x09: {kind: 'i', size: 1}, 0x0b: {kind: 'i', size: 2},
	0x0c: {kind: 'i', size: 4}, 0x0d: {kind: 'f', size: 4}, 0x0e: {kind: 'f', size: 8},
}

func isIDX(start []byte) bool {
	return len(start) >= 4 && start[0] == 0 && start[1] == 0 && idxTypes[start[2]].size > 0 && start[3] > 0
}

func readIDXHeader(in io.Reader) (header, error) {
	var word [4]byte
	if _, err := io.ReadFull(in, word[:]); err != nil {
		return header{}, errHeader
	}
	h, dims := idxTypes[word[2]], make([]uint64, word[3])
	h.bigEndian = true
	for i := range dims {
		if _, err := io.ReadFull(in, word[:]); err != nil {
			return h, errHeader
		}
		dims[i] = uint64(binary.BigEndian.Uint32(word[:]))
	}
	err := h.setShape(dims)
	return h, err
}

var (
	npyType  = regexp.MustCompile(`'descr':\s*'([<>|=]?)([a-zA-Z])(\d*)[^']*'`)
	npyOrder = regexp.MustCompile(`'fortran_order':\s*(True|False)`)
	npyShape = regexp.MustCompile(`'shape':\s*\(([\d\sL,]*)\)`)
)

func readNPYHeader(in io.Reader) (header, error) {
	var h header
	var start [len(npyMagic) + 6]byte
	version, length := &start[len(npyMagic)], start[len(npyMagic)+2:]
	_, err := io.ReadFull(in, start[:len(start)-2])
	if err == nil && *version > 1 {
		_, err = io.ReadFull(in, length[2:])
	}
	if err != nil || binary.LittleEndian.Uint32(length) > math.MaxUint16 {
		return h, errHeader
	}
	raw := make([]byte, binary.LittleEndian.Uint32(length))
	if _, err := io.ReadFull(in, raw); err != nil {
		return h, errHeader
	}
	text := strings.ReplaceAll(string(raw), `"`, `'`)
	dtype, order, shape := npyType.FindStringSubmatch(text), npyOrder.FindStringSubmatch(text), npyShape.FindStringSubmatch(text)
	if order == nil || shape == nil {
		return h, errHeader
	}
	if dtype != nil {
		h.bigEndian, h.kind, h.columnMajor = dtype[1] == ">", dtype[2][0], order[1] == "True"
		size, _ := strconv.ParseUint(dtype[3], 10, 16)
		if h.size = int(size); h.kind == 'U' {
			h.size *= 4
		}
	}
	if h.decoder() == nil && !h.isText() {
		return h, errors.New("the array holds objects, records, dates or complex numbers: save it with astype('float32')")
	}
	var dims []uint64
	for _, field := range strings.FieldsFunc(shape[1], func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.ParseUint(field, 10, 64) // too large a number gives the largest
		dims = append(dims, n)
	}
	err = h.setShape(dims)
	return h, err
}

func (h *header) isText() bool {
	return (h.kind == 'U' || h.kind == 'S') && h.size > 0 && h.size <= chunkBytes
}

func (h *header) setShape(dims []uint64) error {
	if len(dims) == 0 {
		dims = []uint64{1}
	}
	rowValues := 1.0
	for _, n := range dims[1:] {
		rowValues *= float64(n)
	}
	switch {
	case rowValues == 0:
		return fmt.Errorf("an array of shape %v has nothing in its rows", dims)
	case !(rowValues <= MaxRowValues): // an overflow gives NaN
		return fmt.Errorf("an array of shape %v is past the limit of 16,777,216 values in a row", dims)
	case rowValues*float64(dims[0]) > MaxValues:
		return fmt.Errorf("an array of shape %v is past the limit of 2,147,483,647 values", dims)
	}
	for _, n := range dims {
		h.shape = append(h.shape, int(n))
	}
	return nil
}
