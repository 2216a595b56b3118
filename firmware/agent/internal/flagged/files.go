package flagged

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/holdfast/holdfast/internal/array"
)

// write appends a batch to the files, after setting them aside if they are full,
// damaged, or of other columns.
func (k *Keeper) write(b *batch) error {
	if err := os.MkdirAll(filepath.Dir(k.stem), 0o750); err != nil {
		return err
	}
	header, lines := b.table(0)
	size, fits := continues(k.stem+".csv", header)
	grids, gridBytes := 0, int64(0)
	if len(b.schema.Features) == 0 {
		var same bool
		grids, same = countGrids(k.stem+".npy", b.schema.Grid)
		fits, gridBytes = fits && same, 4*int64(grids*b.schema.ReadingSize()+len(b.values))
	}
	if !fits || size+int64(len(lines))+gridBytes > k.limit/2 {
		for _, kind := range []string{".csv", ".npy"} {
			if err := os.Rename(k.stem+kind, k.stem+".1"+kind); err != nil && !os.IsNotExist(err) {
				return err
			}
		}
		size, grids = 0, 0
	}
	if len(b.schema.Features) == 0 {
		if err := appendGrids(k.stem+".npy", grids, b); err != nil {
			return err
		}
		_, lines = b.table(grids)
	}
	if size == 0 {
		lines = slices.Concat(header, lines)
	}
	return writeAt(k.stem+".csv", lines, size)
}

// continues returns a table's size, and whether lines under header can be added to it.
func continues(path string, header []byte) (size int64, ok bool) {
	f, err := os.Open(path)
	if err != nil {
		return 0, true
	}
	defer f.Close()
	size, _ = f.Seek(0, io.SeekEnd) // any failure fails the comparison
	start, last := make([]byte, len(header)), []byte{0}
	_, _ = f.ReadAt(start, 0)
	_, _ = f.ReadAt(last, max(0, size-1))
	return size, size == 0 || bytes.Equal(start, header) && last[0] == '\n'
}

func countGrids(path string, shape []int) (count int, ok bool) {
	if _, err := os.Stat(path); err != nil {
		return 0, true
	}
	reader, err := array.Open(path, "x")
	if err != nil {
		return 0, false
	}
	defer reader.Close()
	return reader.Rows(), slices.Equal(reader.Shape()[1:], shape)
}

// appendGrids writes the values before the header that counts them, so the file is always whole.
func appendGrids(path string, before int, b *batch) error {
	header := array.NPYHeader(append([]int{before + len(b.rows)}, b.schema.Grid...))
	values, _ := binary.Append(nil, binary.LittleEndian, b.values) // floats always encode
	if err := writeAt(path, values, int64(len(header)+4*before*b.schema.ReadingSize())); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.Write(header)
	return cmp.Or(err, f.Close())
}

// writeAt makes data the end of a file, from an offset on, or leaves the file ending there.
func writeAt(path string, data []byte, offset int64) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, offset); err == nil {
		offset += int64(len(data))
	}
	return cmp.Or(err, f.Truncate(offset), f.Sync(), f.Close())
}
