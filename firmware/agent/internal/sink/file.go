package sink

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/holdfast/holdfast/internal/retry"
)

const (
	// syncEvery spares the SD card: records that come faster share a write.
	syncEvery = 250 * time.Millisecond
	// recordStart tells half a record from text that someone else wrote.
	recordStart = `{"row":`
)

// File appends JSON Lines to a file. It opens the file for each batch, so log
// rotation needs no signal.
type File struct {
	Path string
	// Durable makes Send wait until the lines would survive a power cut.
	Durable bool
	synced  time.Time
}

// Send implements Sink.
func (s *File) Send(ctx context.Context, lines []byte) error {
	if err := os.MkdirAll(filepath.Dir(s.Path), 0o750); err != nil {
		return err
	}
	f, err := os.OpenFile(s.Path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	size := info.Size()
	if tail := unfinishedLine(f, size); bytes.HasPrefix(tail, []byte(recordStart)[:min(len(tail), len(recordStart))]) {
		// A crash cut a write short. If its readings can be repeated, they will be.
		if size -= int64(len(tail)); len(tail) > 0 {
			_ = f.Truncate(size) // else the write fails too
		}
	} else {
		lines = append([]byte{'\n'}, lines...)
	}
	if _, err := f.Write(lines); err != nil {
		_ = f.Truncate(size) // the lines will be sent again
		return err
	}
	if s.Durable && info.Mode().IsRegular() {
		if len(lines) < 64<<10 {
			retry.Sleep(ctx, syncEvery-time.Since(s.synced))
		}
		s.synced, err = time.Now(), f.Sync()
	}
	return cmp.Or(err, f.Close())
}

// unfinishedLine returns what follows the last line end in a file.
func unfinishedLine(f *os.File, size int64) (tail []byte) {
	for _, most := range []int64{1, 1 << 20} {
		tail = make([]byte, min(size, most))
		n, _ := f.ReadAt(tail, size-int64(len(tail))) // what cannot be read is left alone
		if tail = tail[bytes.LastIndexByte(tail[:n], '\n')+1 : n]; len(tail) == 0 {
			break
		}
	}
	return tail
}

// Close implements Sink.
func (*File) Close() {}
