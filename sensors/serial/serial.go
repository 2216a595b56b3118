// Package serial reads lines of text from a serial port.
package serial

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"
	"unicode"

	"go.bug.st/serial"

	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/lines"
)

// Port is a serial port and its line settings.
type Port struct {
	Path     string
	Baud     int
	DataBits int
	Parity   byte // N, E or O
	StopBits int
	// RS485 has the kernel switch a transceiver's direction with RTS.
	RS485 bool
}

var framings = regexp.MustCompile(`^[5-8][NEO][12]$`)

// NewPort describes a port. The baud rate defaults to 9600 and the framing to 8N1.
func NewPort(path string, baud int, framing string) (Port, error) {
	if framing = cmp.Or(framing, "8N1"); !framings.MatchString(framing) || baud < 0 {
		return Port{}, fmt.Errorf(`baud %d, framing %q: give a positive baud, and data bits, parity (N, E or O) and stop bits as in "8N1"`, baud, framing)
	}
	return Port{Path: path, Baud: cmp.Or(baud, 9600), DataBits: int(framing[0] - '0'), Parity: framing[1], StopBits: int(framing[2] - '0')}, nil
}

// Open opens the port for this process alone.
func (p Port) Open() (serial.Port, error) {
	release, err := p.prepare()
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", p.Path, err)
	}
	defer release()
	port, err := serial.Open(p.Path, &serial.Mode{
		BaudRate: p.Baud, DataBits: p.DataBits,
		Parity:   map[byte]serial.Parity{'N': serial.NoParity, 'E': serial.EvenParity, 'O': serial.OddParity}[p.Parity],
		StopBits: map[int]serial.StopBits{1: serial.OneStopBit, 2: serial.TwoStopBits}[p.StopBits],
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", p.Path, err)
	}
	return port, nil
}

// Read implements sensors.Source. A line cut short by unplugging is dropped.
func (p Port) Read(ctx context.Context, deliver sensors.Deliver) error {
	port, err := p.Open()
	if err != nil {
		return err
	}
	defer port.Close()
	defer context.AfterFunc(ctx, func() { port.Close() })()

	// A device that is already talking may be in mid-line, and the tail of
	// "112.5,3" reads as a good row. Listen for as long as a USB adapter may
	// hold bytes back.
	scanner := lines.NewScanner(port)
	_ = port.SetReadTimeout(20*time.Millisecond + 30*time.Second/time.Duration(p.Baud)) // fails only if negative
	messages, err := scanner.Scan()
	midLine := len(messages) > 0 || scanner.Held() > 0
	_ = port.SetReadTimeout(serial.NoTimeout)
	for ; err == nil; messages, err = scanner.Scan() {
		if midLine && len(messages) > 0 {
			if midLine = false; !startsWhole(messages[0].Text) {
				messages = messages[1:]
			}
		}
		if err := deliver(sensors.Batch{Messages: messages}); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s was unplugged or closed: %w", p.Path, err)
}

// startsWhole reports whether a line begins as an object or a header does. A
// fragment that begins so is unreadable, and never passes for other numbers.
func startsWhole(line []byte) bool {
	return len(line) > 0 && (line[0] == '{' || unicode.IsLetter(rune(line[0])))
}
