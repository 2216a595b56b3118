// Package modbus polls registers over Modbus TCP or RTU. It only ever reads.
package modbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/simonvetter/modbus"

	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/serial"
)

// mostWords is the protocol's limit for one request.
const mostWords = 125

// Source polls one server, or the units on one serial bus.
type Source struct {
	every     time.Duration
	registers []Register
	requests  []request
	client    *modbus.ModbusClient
	connected bool
}

// request reads neighbouring registers at once, so that they are of one moment.
// It spans no gap, since many devices refuse an address that they lack.
type request struct {
	Register       // the first
	words    int   // how many to read
	serves   []int // indexes of registers
}

// TCP returns a source for a server at host or host:port.
func TCP(address string, every time.Duration, registers []Register) (*Source, error) {
	address = strings.TrimSuffix(address, "/")
	if _, _, err := net.SplitHostPort(address); err != nil {
		address += ":502"
	}
	return newSource(modbus.ClientConfiguration{URL: "tcp://" + address}, every, registers)
}

// RTU returns a source for a serial bus.
func RTU(port serial.Port, every time.Duration, registers []Register) (*Source, error) {
	return newSource(modbus.ClientConfiguration{
		URL: "rtu://" + port.Path, Speed: uint(port.Baud), DataBits: uint(port.DataBits), StopBits: uint(port.StopBits),
		Parity: map[byte]uint{'N': modbus.PARITY_NONE, 'E': modbus.PARITY_EVEN, 'O': modbus.PARITY_ODD}[port.Parity],
	}, every, registers)
}

func newSource(link modbus.ClientConfiguration, every time.Duration, registers []Register) (*Source, error) {
	link.Timeout, link.Logger = time.Second, log.New(io.Discard, "", 0)
	client, err := modbus.NewClient(&link)
	if err != nil {
		return nil, err
	}
	s := &Source{every: every, registers: slices.Clone(registers), client: client}
	order := make([]int, len(registers))
	for i := range s.registers {
		if err := s.registers[i].complete(); err != nil {
			return nil, fmt.Errorf("channel %s: %w", registers[i].Name, err)
		}
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		a, b := s.registers[i], s.registers[j]
		return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(a.Table, b.Table), cmp.Compare(a.Address, b.Address))
	})
	for _, i := range order {
		r := s.registers[i]
		if n := len(s.requests); n == 0 || !s.requests[n-1].reaches(r) {
			s.requests = append(s.requests, request{Register: r})
		}
		last := &s.requests[len(s.requests)-1]
		last.words, last.serves = max(last.words, r.end()-int(last.Address)), append(last.serves, i)
	}
	return s, nil
}

func (q *request) reaches(r Register) bool {
	return r.Unit == q.Unit && r.Table == q.Table && int(r.Address) <= int(q.Address)+q.words && r.end()-int(q.Address) <= mostWords
}

// Read implements sensors.Source.
func (s *Source) Read(ctx context.Context, deliver sensors.Deliver) error {
	defer s.disconnect()
	channels := make([]sensors.Channel, len(s.registers))
	for i, r := range s.registers {
		channels[i].Name = r.Name
	}
	return sensors.Poll(ctx, s.every, channels, s.sample, deliver)
}

func (s *Source) disconnect() {
	if s.connected {
		s.client.Close()
		s.connected = false
	}
}

func (s *Source) sample(values []float64) (first error) {
	silent := map[uint8]bool{} // one timeout for each unit is enough
	for _, q := range s.requests {
		if silent[q.Unit] {
			continue
		}
		words, err := s.ask(q)
		if err != nil {
			silent[q.Unit] = !s.connected
			first = cmp.Or(first, fmt.Errorf("channel %s (unit %d, %s address %d): %w", q.Name, q.Unit, q.Table, q.Address, err))
			continue
		}
		for _, i := range q.serves {
			values[i] = s.registers[i].decode(words[s.registers[i].Address-q.Address:])
		}
	}
	return first
}

// ask connects if need be. A server may have hung up on an idle connection, so
// that earns a second try.
func (s *Source) ask(q request) ([]uint16, error) {
	wasConnected := s.connected
	if !wasConnected {
		if err := s.client.Open(); err != nil {
			return nil, err
		}
		s.connected = true
	}
	words, err := s.read(q)
	if err == nil || errors.Is(err, modbus.ErrIllegalDataAddress) || errors.Is(err, modbus.ErrIllegalFunction) {
		return words, err
	}
	s.disconnect() // a late answer must not be taken for the next request's
	if wasConnected && !errors.Is(err, modbus.ErrRequestTimedOut) {
		return s.ask(q)
	}
	return nil, err
}

func (s *Source) read(q request) ([]uint16, error) {
	if err := s.client.SetUnitId(q.Unit); err != nil {
		return nil, err
	}
	readBits := s.client.ReadCoils
	switch q.Table {
	case "holding":
		return s.client.ReadRegisters(q.Address, uint16(q.words), modbus.HOLDING_REGISTER)
	case "input":
		return s.client.ReadRegisters(q.Address, uint16(q.words), modbus.INPUT_REGISTER)
	case "discrete":
		readBits = s.client.ReadDiscreteInputs
	}
	bits, err := readBits(q.Address, uint16(q.words))
	words := make([]uint16, len(bits))
	for i, set := range bits {
		if set {
			words[i] = 1
		}
	}
	return words, err
}
