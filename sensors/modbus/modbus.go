// Package modbus polls registers over Modbus TCP or RTU. It only ever reads.
package modbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/serial"
)

// mostWords is the protocol's limit for one request.
const mostWords = 125

// Source polls one server, or the units on one serial bus.
type Source struct {
	// Timeout is how long a device may take to answer. Zero means a second.
	Timeout time.Duration

	every     time.Duration
	registers []Register
	// groups index neighbouring registers, which are read at once so that they
	// are of one moment. None spans a gap: many devices refuse an address that they lack.
	groups [][]int
	link   link
}

// link carries requests, and connects when it has to.
type link interface {
	// ask returns the data of the reply to this very request, or an error.
	ask(ctx context.Context, q request, timeout time.Duration) ([]byte, error)
	close()
}

// TCP returns a source for a server at host or host:port.
func TCP(address string, every time.Duration, registers []Register) (*Source, error) {
	address = strings.TrimSuffix(address, "/")
	if _, _, err := net.SplitHostPort(address); err != nil {
		address += ":502"
	}
	return newSource(&tcp{address: address}, every, registers)
}

// RTU returns a source for a serial bus.
func RTU(port serial.Port, every time.Duration, registers []Register) (*Source, error) {
	return newSource(newBus(port.Baud, func() (line, error) { return port.Open() }), every, registers)
}

func newSource(link link, every time.Duration, registers []Register) (*Source, error) {
	s := &Source{every: every, registers: slices.Clone(registers), link: link}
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
		if n := len(s.groups); n > 0 && s.requestFor(s.groups[n-1]).reaches(s.registers[i]) {
			s.groups[n-1] = append(s.groups[n-1], i)
		} else {
			s.groups = append(s.groups, []int{i})
		}
	}
	return s, nil
}

func (s *Source) requestFor(group []int) request {
	first := s.registers[group[0]]
	q := request{unit: first.Unit, function: functions[first.Table], address: first.Address}
	for _, i := range group {
		q.count = max(q.count, s.registers[i].end()-int(q.address))
	}
	return q
}

// Read implements sensors.Source.
func (s *Source) Read(ctx context.Context, deliver sensors.Deliver) error {
	defer s.link.close()
	channels := make([]sensors.Channel, len(s.registers))
	for i, r := range s.registers {
		channels[i].Name = r.Name
	}
	return sensors.Poll(ctx, s.every, channels, func(values []float64) error { return s.sample(ctx, values) }, deliver)
}

// sample gives up on a unit at its first silence. What met that is asked last
// from then on, so that an address that is never answered costs only itself.
func (s *Source) sample(ctx context.Context, values []float64) (first error) {
	silent := map[uint8]bool{}
	var answered, unanswered [][]int
	for _, group := range s.groups {
		unit := s.registers[group[0]].Unit
		if !silent[unit] && ctx.Err() == nil {
			err := s.read(ctx, group, values)
			if first, silent[unit] = cmp.Or(first, err), isSilence(err); silent[unit] {
				unanswered = append(unanswered, group)
				continue
			}
		}
		answered = append(answered, group)
	}
	s.groups = append(answered, unanswered...)
	return first
}

// read halves a group that is refused, since one bad register spoils a whole request.
func (s *Source) read(ctx context.Context, group []int, values []float64) error {
	q := s.requestFor(group)
	data, err := s.link.ask(ctx, q, cmp.Or(s.Timeout, time.Second))
	if refusal, ok := errors.AsType[exception](err); ok && refusal.mayConcernPart() && len(group) > 1 {
		if err = s.read(ctx, group[:len(group)/2], values); isSilence(err) {
			return err
		}
		return cmp.Or(err, s.read(ctx, group[len(group)/2:], values))
	} else if err != nil {
		r := s.registers[group[0]]
		return fmt.Errorf("channel %s (unit %d, %s address %d): %w", r.Name, r.Unit, r.Table, r.Address, err)
	}
	words := q.words(data)
	for _, i := range group {
		values[i] = s.registers[i].decode(words[s.registers[i].Address-q.address:])
	}
	return nil
}
