package flagged

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/csv"
	"fmt"
	"hash/crc32"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/runtime/schema"
)

// write appends a batch to its files, after setting them aside if they are full,
// damaged, or of other inputs.
func (k *Keeper) write(device string, b *batch) error {
	stem := k.stem
	if device != "" {
		name := url.QueryEscape(device)
		if len(name) > 100 {
			name = fmt.Sprintf("%.90s-%08x", name, crc32.ChecksumIEEE([]byte(device)))
		}
		stem += deviceMark + strings.ReplaceAll(name, ".", "%2E")
	}
	if err := os.MkdirAll(filepath.Dir(stem), 0o750); err != nil {
		return err
	}
	columns, size, fits := readHeader(stem + ".csv")
	grids, gridBytes := 0, int64(0)
	if len(b.schema.Features) == 0 {
		var same bool
		grids, same = countGrids(stem+".npy", b.schema.Grid)
		fits, gridBytes = fits && same, 4*int64((grids+len(b.rows))*b.schema.ReadingSize())
	} else if size > 0 {
		fits = fits && !slices.ContainsFunc(b.schema.Features, func(f schema.Feature) bool { return !slices.Contains(columns, inert(f.Name)) })
	}
	widened, rows := b.table(columns, grids)
	lines := encode(rows, len(widened))
	if !fits || size+int64(len(lines))+gridBytes > k.limit/2 {
		for _, kind := range []string{".csv", ".npy"} {
			if err := os.Rename(stem+kind, stem+".1"+kind); err != nil && !os.IsNotExist(err) {
				return err
			}
		}
		widened, rows = b.table(nil, 0)
		lines, size, grids = encode(rows, len(widened)), 0, 0
	}
	if len(b.schema.Features) == 0 {
		if err := appendGrids(stem+".npy", grids, b); err != nil {
			return err
		}
	}
	if size == 0 {
		lines = append(encode([][]string{widened}, len(widened)), lines...)
	} else if len(widened) > len(columns) {
		return widen(stem+".csv", widened, lines)
	}
	return writeAt(stem+".csv", lines, size)
}

// deviceMark stands between a pipeline's name, which cannot hold it, and a device's.
const deviceMark = "@"

// readHeader returns a table's columns and size, and whether lines can be added to it.
func readHeader(path string) (columns []string, size int64, ok bool) {
	f, err := os.Open(path)
	if err != nil {
		return nil, 0, true
	}
	defer f.Close()
	columns, err = csv.NewReader(f).Read()
	size, _ = f.Seek(0, io.SeekEnd) // any failure fails the test of the last byte
	last := []byte{0}
	_, _ = f.ReadAt(last, max(0, size-1))
	return columns, size, size == 0 || err == nil && last[0] == '\n'
}

// widen rewrites a table with more columns, and adds lines to it.
func widen(path string, columns []string, lines []byte) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	reader, wider := csv.NewReader(bytes.NewReader(text)), make([]byte, 0, len(text)+len(lines))
	reader.FieldsPerRecord, reader.LazyQuotes = -1, true // the user may have begun to fill it in
	for line, err := reader.Read(); err == nil; line, err = reader.Read() {
		if len(wider) == 0 {
			line = columns
		}
		wider = append(wider, encode([][]string{line}, max(len(line), len(columns)))...)
	}
	return maybe.WriteFile(path, append(wider, lines...), 0o640)
}

// prune removes the oldest files of devices while all together pass the bound.
func (k *Keeper) prune() error {
	dir, name := filepath.Split(k.stem)
	listing, err := os.ReadDir(dir)
	var files []os.FileInfo
	var total int64
	for _, entry := range listing {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), name+deviceMark) {
			files, total = append(files, info), total+info.Size()
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for ; total > k.limit && err == nil; files = files[1:] {
		err, total = os.Remove(filepath.Join(dir, files[0].Name())), total-files[0].Size()
	}
	return err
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
	var values []byte
	for _, r := range b.rows {
		values, _ = binary.Append(values, binary.LittleEndian, r.values) // floats always encode
	}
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
