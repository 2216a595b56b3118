package sink

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/holdfast/holdfast/firmware/internal/state"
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
	// MaxBytes, if set, bounds the file and the one before it. At half that
	// size records.jsonl becomes records.1.jsonl, in place of the last.
	MaxBytes int64
	// Rotated, if set, is told how many bytes each rotation has deleted.
	Rotated func(deleted int64)

	synced  time.Time
	prepare sync.Once
	hurry   chan struct{}
}

// Hurry implements Lingerer.
func (s *File) Hurry() {
	select {
	case s.hurried() <- struct{}{}:
	default:
	}
}

func (s *File) hurried() chan struct{} {
	s.prepare.Do(func() { s.hurry = make(chan struct{}, 1) })
	return s.hurry
}

// rotate makes room for that many bytes.
func (s *File) rotate(room int) error {
	path, _ := filepath.EvalSymlinks(s.Path) // opening the file reports what is wrong with it
	if info, _ := os.Stat(path); info == nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size()+int64(room) <= s.MaxBytes/2 {
		return nil
	}
	extension := filepath.Ext(path)
	older := strings.TrimSuffix(path, extension) + ".1" + extension
	replaced, _ := os.Stat(older) // absent the first time
	if err := os.Rename(path, older); err != nil {
		return err
	}
	if replaced != nil && s.Rotated != nil {
		s.Rotated(replaced.Size())
	}
	return nil
}

// Send implements Sink.
func (s *File) Send(ctx context.Context, lines []byte) error {
	if err := os.MkdirAll(filepath.Dir(s.Path), 0o750); err != nil {
		return err
	}
	if s.MaxBytes > 0 && len(lines) > 0 {
		if err := s.rotate(len(lines)); err != nil {
			return err
		}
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
		s.linger(ctx, len(lines))
		if s.synced, err = time.Now(), f.Sync(); size == 0 {
			_ = state.SyncDir(filepath.Dir(s.Path)) // not every file system can
		}
	}
	return cmp.Or(err, f.Close())
}

// linger lets the next records gather, unless there are many or a source is held up.
func (s *File) linger(ctx context.Context, size int) {
	wait, cancel := context.WithTimeout(ctx, syncEvery-time.Since(s.synced))
	defer cancel()
	if size < 64<<10 {
		select {
		case <-s.hurried():
		case <-wait.Done():
		}
	}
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
