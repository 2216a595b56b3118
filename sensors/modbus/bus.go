package modbus

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"time"
)

// line is an open serial port. A read that times out returns nothing, and no error.
type line interface {
	io.ReadWriteCloser
	SetReadTimeout(time.Duration) error
}

// bus sends and finds the frames of Modbus RTU.
type bus struct {
	open     func() (line, error)
	line     line
	perByte  time.Duration
	units    map[byte]*unit
	sent     []byte // the latest frame, which some adapters echo
	received []byte
}

func newBus(baud int, open func() (line, error)) *bus {
	return &bus{open: open, perByte: 11 * time.Second / time.Duration(baud), units: map[byte]*unit{}}
}

func (b *bus) close() {
	if b.line != nil {
		b.line.Close()
		b.line = nil
	}
}

// settle connects if need be, and takes note of whatever has come, until the
// line has been quiet for the gap between two frames.
func (b *bus) settle(timeout time.Duration) error {
	if b.line == nil {
		opened, err := b.open()
		if err != nil {
			return err
		}
		b.line = opened
	}
	for end, more := time.Now().Add(timeout), true; more && time.Now().Before(end); {
		var err error
		if more, err = b.fill(max(b.perByte*7/2, 1750*time.Microsecond)); err != nil {
			return err
		}
		for frame := b.cut(); frame != nil; frame = b.cut() {
			b.units[frame[0]].hear(frame[1:])
		}
	}
	return nil
}

// send returns when the request and its reply could both have crossed the wire.
func (b *bus) send(q request) (earliest time.Time, err error) {
	b.sent = q.appendTo(nil)
	b.sent = binary.LittleEndian.AppendUint16(b.sent, checksum(b.sent))
	if _, err = b.line.Write(b.sent); err != nil {
		b.close()
	}
	return time.Now().Add(time.Duration(len(b.sent)+5+q.size()) * b.perByte), err
}

// receive returns a unit's next reply, from its function code on.
func (b *bus) receive(from byte, deadline time.Time) ([]byte, error) {
	for {
		for frame := b.cut(); frame != nil; frame = b.cut() {
			if frame[0] == from {
				return frame[1:], nil
			}
			b.units[frame[0]].hear(frame[1:])
		}
		if wait := time.Until(deadline); wait <= 0 {
			return nil, errTimeout
		} else if _, err := b.fill(wait); err != nil {
			return nil, err
		}
	}
}

func (b *bus) fill(wait time.Duration) (bool, error) {
	const longestFrame = 256
	b.received = slices.Grow(b.received[max(0, len(b.received)-longestFrame):], longestFrame)
	_ = b.line.SetReadTimeout(wait) // fails only if negative
	n, err := b.line.Read(b.received[len(b.received):cap(b.received)])
	if b.received = b.received[:len(b.received)+n]; err != nil {
		b.close()
	}
	return n > 0, err
}

// cut takes the first whole frame of a known unit from what was received, and
// returns it without its checksum. USB adapters blur the pauses that part
// frames, so one is known by its form, wherever it begins.
func (b *bus) cut() []byte {
	for rest := b.received; len(rest) >= 5; rest = rest[1:] {
		end := 3
		if rest[1]&refused == 0 {
			end += int(rest[2])
		}
		if b.units[rest[0]] == nil || len(rest) < end+2 || binary.LittleEndian.Uint16(rest[end:]) != checksum(rest[:end]) || bytes.Equal(rest[:end+2], b.sent) {
			continue
		}
		b.received = rest[end+2:]
		return slices.Clone(rest[:end])
	}
	return nil
}

// checksum is Modbus's CRC-16.
func checksum(data []byte) uint16 {
	sum := uint16(0xffff)
	for _, b := range data {
		sum ^= uint16(b)
		for range 8 {
			sum = sum>>1 ^ sum&1*0xa001
		}
	}
	return sum
}
