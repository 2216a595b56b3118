// Package file follows a text file as it grows, through rotation and restarts.
package file

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"time"

	"github.com/holdfast/holdfast/internal/retry"
	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/lines"
)

const (
	lookEvery = 100 * time.Millisecond
	// The bytes just before a position tell whether it is still the same file.
	markBytes = 1024
	// The header is looked for in this much of a file's start.
	preambleBytes = 64 << 10
)

// Source reads a file from its start, or from where it was resumed.
type Source struct {
	Path string
	at   position
}

type position struct {
	Offset int64
	Mark   uint32
}

func (p position) Position() []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, p) // fixed-size fields always encode
	return data
}

func (position) Settle() {}

// Resume implements sensors.Resumer.
func (s *Source) Resume(data []byte) {
	_, _ = binary.Decode(data, binary.LittleEndian, &s.at) // else from the start
}

// Read implements sensors.Source.
func (s *Source) Read(ctx context.Context, deliver sensors.Deliver) error {
	for {
		if err := s.follow(ctx, deliver); err != nil {
			return err
		}
	}
}

// follow returns nil when the path has come to hold another file.
func (s *Source) follow(ctx context.Context, deliver sensors.Deliver) error {
	if info, err := os.Stat(s.Path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: use serial: for a terminal, and stdin: for a pipe", s.Path)
	}
	f, err := os.Open(s.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	if !s.at.isIn(f) {
		s.at = position{}
	}
	preamble, _ := lines.NewScanner(io.NewSectionReader(f, 0, min(s.at.Offset, preambleBytes))).Scan() // may be empty
	if err := deliver(sensors.Batch{Messages: preamble, Fresh: true, Preamble: true}); err != nil {
		return err
	}
	if _, err := f.Seek(s.at.Offset, io.SeekStart); err != nil {
		return err
	}
	for scanner, replaced := lines.NewScanner(f), false; ctx.Err() == nil; {
		messages, err := scanner.Scan()
		switch {
		case len(messages) > 0:
			read, err := f.Seek(0, io.SeekCurrent)
			if err != nil {
				return err
			}
			s.at = positionIn(f, read-int64(scanner.Held()))
			if err := deliver(sensors.Batch{Messages: messages, Receipt: s.at}); err != nil {
				return err
			}
		case errors.Is(err, io.EOF) && replaced:
			s.at = position{}
			return deliver(sensors.Batch{Messages: scanner.Rest()})
		case errors.Is(err, io.EOF):
			retry.Sleep(ctx, lookEvery)
			if !s.at.isIn(f) {
				return nil
			}
			replaced = isReplaced(f) // and read once more, for its last lines
		case err != nil:
			return err
		}
	}
	return ctx.Err()
}

func positionIn(f *os.File, offset int64) position {
	mark := make([]byte, min(offset, markBytes))
	n, _ := f.ReadAt(mark, offset-int64(len(mark))) // a short read gives another mark
	return position{offset, crc32.ChecksumIEEE(mark[:n])}
}

func (p position) isIn(f *os.File) bool { return p.Offset >= 0 && positionIn(f, p.Offset) == p }

// isReplaced waits for the new file to hold something, since until then the
// writer may still be using the old one.
func isReplaced(f *os.File) bool {
	open, err := f.Stat()
	named, namedErr := os.Stat(f.Name())
	return err == nil && namedErr == nil && !os.SameFile(open, named) && named.Size() > 0
}
