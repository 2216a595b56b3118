package array

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
)

// NPYHeader returns what comes before the values of a float32 array. Its length
// does not depend on the number of rows, so a file can grow in place.
func NPYHeader(shape []int) []byte {
	var sizes strings.Builder
	for _, n := range shape {
		fmt.Fprintf(&sizes, "%d,", n)
	}
	text := fmt.Sprintf("{'descr': '<f4', 'fortran_order': False, 'shape': (%s), }", sizes.String())
	const preamble, alignment, mostDigits = len(npyMagic) + 4, 64, 20
	rows, _, _ := strings.Cut(sizes.String(), ",")
	text += strings.Repeat(" ", mostDigits-len(rows))
	text += strings.Repeat(" ", alignment-1-(preamble+len(text))%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(text))), text...)
}

// WriteNPY writes an array as float32 in NumPy's format.
func WriteNPY(w io.Writer, a *Array) error {
	if Size(a.Shape) != len(a.Data) {
		return fmt.Errorf("%d values do not fill the shape %v", len(a.Data), a.Shape)
	}
	raw := NPYHeader(a.Shape)
	if _, err := w.Write(raw); err != nil {
		return err
	}
	for part := range slices.Chunk(a.Data, chunkBytes/4) {
		raw = raw[:0]
		for _, value := range part {
			raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(value))
		}
		if _, err := w.Write(raw); err != nil {
			return err
		}
	}
	return nil
}

// WriteNPZ writes named arrays, compressed. The same arrays give the same bytes.
func WriteNPZ(w io.Writer, arrays map[string]*Array) error {
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		member, err := archive.Create(name + ".npy")
		if err != nil {
			return err
		}
		if err := WriteNPY(member, arrays[name]); err != nil {
			return fmt.Errorf("array %s: %w", name, err)
		}
	}
	return archive.Close()
}
