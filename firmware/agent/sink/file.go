package sink

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/holdfast/holdfast/internal/retry"
)

// syncEvery spares the SD card: records that come faster share a write.
const syncEvery = 250 * time.Millisecond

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
	// A power cut may have left half a line, which must not spoil the next.
	last := []byte{'\n'}
	if _, _ = f.ReadAt(last, max(0, info.Size()-1)); last[0] != '\n' {
		lines = append([]byte{'\n'}, lines...)
	}
	if _, err := f.Write(lines); err != nil {
		_ = f.Truncate(info.Size()) // the lines will be sent again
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

// Close implements Sink.
func (*File) Close() {}
