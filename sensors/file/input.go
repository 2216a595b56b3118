package file

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strings"

	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/lines"
)

const (
	// The bytes just before a position tell whether it is still the same text.
	markBytes = 1024
	// The header is looked for in this much of a file's start.
	preambleBytes = 64 << 10
)

// position is a place in a file, and what tells that file under any name. The
// first format ended after Mark.
type position struct {
	Offset   int64
	Mark     uint32
	Inode    uint64
	Modified int64 // in nanoseconds
}

func parsePosition(data []byte) (p position) {
	whole := make([]byte, binary.Size(p))
	copy(whole, data)
	_, _ = binary.Decode(whole, binary.LittleEndian, &p) // it has the length
	return p
}

func (p position) Position() []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, p) // fixed-size fields always encode
	return data
}

func (position) Settle() {}

// input is the text of an open file.
type input struct {
	file       *os.File
	compressed bool
	text       io.Reader
	damage     error // that keeps any text from being read
	offset     int64
	recent     []byte // before offset
	// since is the time of the position that led here. Compressing may have dated the file anew.
	since int64
}

func open(path string) (*input, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file: use serial: for a terminal, and stdin: for a pipe", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	in := &input{file: f, compressed: strings.HasSuffix(path, ".gz")}
	in.text, in.damage = in.from(0)
	return in, nil
}

// from returns the text from an offset on.
func (in *input) from(offset int64) (io.Reader, error) {
	const endless = 1 << 62
	if !in.compressed {
		return io.NewSectionReader(in.file, offset, endless), nil
	}
	text, err := gzip.NewReader(io.NewSectionReader(in.file, 0, endless))
	if err == nil {
		_, err = io.CopyN(io.Discard, text, offset)
	}
	return text, err
}

// openAt returns nil unless the file holds the position.
func openAt(path string, at position) *input {
	in, err := open(path)
	if err != nil {
		return nil
	}
	in.offset, in.since, in.recent = at.Offset, at.Modified, make([]byte, max(0, min(at.Offset, markBytes)))
	if in.text, err = in.from(at.Offset - int64(len(in.recent))); err == nil {
		_, err = io.ReadFull(in.text, in.recent)
	}
	if err != nil || at.Offset < 0 || crc32.ChecksumIEEE(in.recent) != at.Mark {
		in.file.Close()
		return nil
	}
	return in
}

// Read remembers the unfinished line, and enough before it for a mark.
func (in *input) Read(p []byte) (int, error) {
	if in.damage != nil {
		return 0, in.damage
	}
	unfinished := min(len(in.recent)-bytes.LastIndexAny(in.recent, "\r\n"), 4*table.MaxLine)
	in.recent = in.recent[:copy(in.recent, in.recent[max(0, len(in.recent)-unfinished-markBytes):])]
	n, err := in.text.Read(p)
	in.offset, in.recent = in.offset+int64(n), append(in.recent, p[:n]...)
	return n, err
}

// position is that before the last held bytes that were read.
func (in *input) position(held int) position {
	before := in.recent[:len(in.recent)-held]
	at := position{Offset: in.offset - int64(held), Mark: crc32.ChecksumIEEE(before[max(0, len(before)-markBytes):])}
	if info, err := in.file.Stat(); err == nil {
		at.Inode, at.Modified = inode(info), info.ModTime().UnixNano()
	}
	if in.compressed {
		at.Modified = cmp.Or(in.since, at.Modified)
	}
	return at
}

// overwritten reports whether the file has lost what was last read from it.
func (in *input) overwritten() bool {
	if in.compressed {
		return false
	}
	read := in.recent[max(0, len(in.recent)-markBytes):]
	now := make([]byte, len(read))
	n, _ := in.file.ReadAt(now, in.offset-int64(len(read))) // a short read differs too
	return !bytes.Equal(now[:n], read)
}

// preamble returns the first lines, of those before the offset.
func (in *input) preamble() []sensors.Message {
	text, err := in.from(0)
	if err != nil {
		return nil
	}
	start, _ := io.ReadAll(io.LimitReader(text, min(in.offset, preambleBytes))) // any part will do
	messages, _ := lines.NewScanner(bytes.NewReader(start)).Scan()              // may be empty
	return messages
}
