// Package state keeps the agent's checkpoint through kills and power cuts, with
// few writes to the SD card.
//
// A kill does not lose the kernel's page cache. So each checkpoint overwrites
// one of two files in turn, without syncing: the kernel writes them out about
// twice a minute, however often they change. A power cut can tear both, so now
// and then a checkpoint also replaces a third file, durably. Each copy has a
// serial number and a checksum, and the newest whole one wins.
package state

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
)

// A copy is magic, a checksum of the rest, the serial number, the length of
// the checkpoint and the checkpoint. Anything after that is left from a longer one.
const (
	magic      = "HFS1"
	headerSize = len(magic) + 4 + 8 + 4
	// spareBytes are claimed after a checkpoint, so that the next ones can grow on a
	// full disk, as they do with each MQTT message that is left unacknowledged.
	spareBytes = 160 << 10
)

var (
	quickFiles  = [2]string{"checkpoint.a", "checkpoint.b"}
	durableFile = "checkpoint"
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
)

// Store holds one checkpoint. It serves one goroutine.
type Store struct {
	dir    string
	serial uint64
	buf    []byte
	room   [2]int // claimed for each quick file
}

// Open returns the store in dir and its newest whole checkpoint, if any.
// Intact is false if a copy was damaged, and so may have been newer.
func Open(dir string) (s *Store, checkpoint []byte, intact bool) {
	s, intact = &Store{dir: dir}, true
	for _, name := range append(quickFiles[:], durableFile) {
		data, err := os.ReadFile(filepath.Join(dir, name))
		serial, content, ok := unwrap(data)
		if ok && serial > s.serial {
			s.serial, checkpoint = serial, content
		}
		intact = intact && (ok || os.IsNotExist(err))
	}
	return s, checkpoint, intact
}

func unwrap(data []byte) (serial uint64, checkpoint []byte, ok bool) {
	if len(data) < headerSize || string(data[:len(magic)]) != magic {
		return 0, nil, false
	}
	sum, serial, length := binary.LittleEndian.Uint32(data[4:]), binary.LittleEndian.Uint64(data[8:]), binary.LittleEndian.Uint32(data[16:])
	if int64(length) > int64(len(data)-headerSize) {
		return 0, nil, false
	}
	data = data[:headerSize+int(length)]
	return serial, data[headerSize:], sum == crc32.Checksum(data[8:], castagnoli)
}

// Save stores a checkpoint so that it survives a kill.
func (s *Store) Save(checkpoint []byte) error {
	serial := s.serial + 1
	s.buf = append(append(s.buf[:0], magic...), 0, 0, 0, 0)
	s.buf = binary.LittleEndian.AppendUint64(s.buf, serial)
	s.buf = append(binary.LittleEndian.AppendUint32(s.buf, uint32(len(checkpoint))), checkpoint...)
	binary.LittleEndian.PutUint32(s.buf[4:], crc32.Checksum(s.buf[8:], castagnoli))

	// Neither truncated nor renamed: ext4 answers both by writing at once.
	f, err := os.OpenFile(filepath.Join(s.dir, quickFiles[serial%2]), os.O_WRONLY|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	_, err = f.Write(s.buf)
	if room := &s.room[serial%2]; err == nil && *room < len(s.buf)+spareBytes/2 {
		*room = len(s.buf) + spareBytes
		claim(f, int64(*room))
	}
	if err = cmp.Or(err, f.Close()); err == nil {
		s.serial = serial
	}
	return err
}

// claim fills a file up to a size, if the disk has that much.
func claim(f *os.File, size int64) {
	if end, err := f.Seek(0, io.SeekEnd); err == nil && end < size {
		if _, err := f.Write(make([]byte, size-end)); err != nil {
			_ = f.Truncate(end) // the checkpoint is whole either way
		}
	}
}

// Sync makes the checkpoint that was just saved survive a power cut.
func (s *Store) Sync() error {
	return cmp.Or(maybe.WriteFile(filepath.Join(s.dir, durableFile), s.buf, 0o640), SyncDir(s.dir))
}

// SyncDir makes a folder's list of files survive a power cut.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
