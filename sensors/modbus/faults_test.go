package modbus

import (
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var seeds = flag.Uint64("seeds", 400, "how many buses the test of faults tries")

type fault int

const (
	none fault = iota
	late
	doubled
	cutShort
	refusal
	lost
	faults
)

// device answers reads in order. Each register holds a value that names its unit, table and address.
type device struct {
	fault  func(request) fault
	value  func(request) uint16 // if not that
	random *rand.Rand
	asked  int
}

func held(unit, function byte, address uint16) uint16 {
	return uint16(unit)<<12 | uint16(function)<<9 | address
}

// piece is some bytes, and the pause before them.
type piece struct {
	after time.Duration
	data  []byte
}

// answer takes a request from its unit on, and frames the reply.
func (d *device) answer(asked []byte, timeout time.Duration, frame func([]byte) []byte) []piece {
	q := request{asked[0], asked[1], binary.BigEndian.Uint16(asked[2:]), int(binary.BigEndian.Uint16(asked[4:]))}
	reply, fault := []byte{q.unit, q.function, byte(q.size())}, d.fault(q)
	for i := range uint16(q.count) {
		value := held(q.unit, q.function, q.address+i)
		if d.value != nil {
			value = d.value(q)
		}
		reply = binary.BigEndian.AppendUint16(reply, value)
	}
	if d.asked++; fault == refusal || fault != none && d.random.IntN(5) == 0 {
		reply = []byte{q.unit, q.function | refused, byte(deviceFailure)}
	}
	upTo := func(most time.Duration) time.Duration { return time.Duration(d.random.Int64N(int64(most))) }
	whole := piece{upTo(timeout / 20), frame(reply)}
	switch fault {
	case late:
		whole.after = timeout + upTo(timeout<<d.random.IntN(3))
	case doubled:
		return []piece{whole, {upTo(timeout >> d.random.IntN(10)), whole.data}}
	case cutShort:
		whole.data = whole.data[:d.random.IntN(len(whole.data))]
	case lost:
		return nil
	}
	return []piece{whole}
}

// wire is a serial line to a device, on the test's clock.
type wire struct {
	*device
	timeout time.Duration
	due     []time.Time
	data    [][]byte
}

func (w *wire) Close() error { return nil }

func (w *wire) SetReadTimeout(timeout time.Duration) error { w.timeout = timeout; return nil }

func (w *wire) Write(asked []byte) (int, error) {
	for _, p := range w.answer(asked, time.Second, func(reply []byte) []byte { return binary.LittleEndian.AppendUint16(reply, checksum(reply)) }) {
		at := slices.MaxFunc(append([]time.Time{time.Now()}, w.due...), time.Time.Compare).Add(p.after)
		half := len(p.data) / 2
		w.due, w.data = append(w.due, at, at.Add(time.Duration(w.random.IntN(16))*time.Millisecond)), append(w.data, p.data[:half], p.data[half:])
	}
	return len(asked), nil
}

func (w *wire) Read(into []byte) (int, error) {
	if len(w.due) == 0 || time.Until(w.due[0]) > w.timeout {
		time.Sleep(w.timeout)
		return 0, nil
	}
	time.Sleep(time.Until(w.due[0]))
	n := copy(into, w.data[0])
	w.due, w.data = w.due[1:], w.data[1:]
	return n, nil
}

func onBus(t *testing.T, d *device, registers []Register) *Source {
	w := &wire{device: d}
	s, err := newSource(newBus(9600, func() (line, error) { return w, nil }), time.Second, registers)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// poll returns the names of the channels without a value, and fails on one with another's.
func poll(t *testing.T, s *Source) (missing []string) {
	t.Helper()
	values := slices.Repeat([]float64{math.NaN()}, len(s.registers))
	err := s.sample(t.Context(), values)
	for i, r := range s.registers {
		if want := float64(held(r.Unit, functions[r.Table], r.Address)); math.IsNaN(values[i]) {
			missing = append(missing, r.Name)
		} else if values[i] != want {
			t.Fatalf("channel %s has %#x, want %#x", r.Name, int(values[i]), int(want))
		}
	}
	if (err != nil) != (len(missing) > 0) {
		t.Fatalf("%v are missing, and the trouble is %v", missing, err)
	}
	return missing
}

func scattered(random *rand.Rand) (registers []Register) {
	for _, address := range random.Perm(14)[:2+random.IntN(7)] {
		registers = append(registers, Register{
			Name: fmt.Sprint(address), Unit: uint8(1 + random.IntN(5)/4), Table: []string{"holding", "input"}[random.IntN(4)/3], Address: uint16(address),
		})
	}
	return registers
}

// endure polls a device through random faults, and then expects every value once they end.
func endure(t *testing.T, d *device, s *Source, polls int, pause time.Duration) {
	odds := 2 + d.random.IntN(10)
	d.fault = func(request) fault {
		if d.random.IntN(odds) == 0 {
			return fault(d.random.IntN(int(faults)))
		}
		return none
	}
	for range polls {
		poll(t, s)
		time.Sleep(pause * time.Duration(d.random.IntN(3)) / 2)
	}
}

func TestNoValueLandsInAnotherChannelOnABus(t *testing.T) {
	for seed := range *seeds {
		synctest.Test(t, func(t *testing.T) {
			defer func() {
				if t.Failed() {
					t.Log("seed", seed)
				}
			}()
			d := &device{random: rand.New(rand.NewPCG(seed, 0))}
			s := onBus(t, d, scattered(d.random))
			endure(t, d, s, 50, time.Second)
			d.fault = func(request) fault { return none }
			time.Sleep(20 * time.Second)
			if missing := poll(t, s); missing != nil {
				t.Fatalf("%v stay missing", missing)
			}
		})
	}
}

func TestNoValueLandsInAnotherChannelOverTCP(t *testing.T) {
	t.Parallel()
	const timeout = 5 * time.Millisecond
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	serve := func(conn net.Conn, seed uint64) {
		defer conn.Close()
		d := &device{random: rand.New(rand.NewPCG(seed, 1))}
		d.fault = func(request) fault { return fault(d.random.IntN(4 * int(faults))) }
		for asked := make([]byte, 12); ; {
			if _, err := io.ReadFull(conn, asked); err != nil {
				return
			}
			for _, p := range d.answer(asked[6:], timeout, func(reply []byte) []byte {
				return append([]byte{asked[0], asked[1], 0, 0, 0, byte(len(reply))}, reply...)
			}) {
				time.Sleep(p.after)
				_, _ = conn.Write(p.data)
			}
		}
	}
	go func() {
		for seed := uint64(0); ; seed++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go serve(conn, seed)
		}
	}()
	got := 0
	for seed := range uint64(10) {
		s, _ := TCP(listener.Addr().String(), time.Second, scattered(rand.New(rand.NewPCG(seed, 2))))
		s.Timeout = timeout
		for range 20 {
			got += len(s.registers) - len(poll(t, s))
		}
		s.link.close()
	}
	if got == 0 {
		t.Error("no value was ever read")
	}
}

func TestAFaultCostsOnlyItsOwn(t *testing.T) {
	at := func(addresses ...uint16) (registers []Register) {
		for _, address := range addresses {
			registers = append(registers, Register{Name: fmt.Sprint(address), Unit: 1, Address: address})
		}
		return registers
	}
	covering := func(address uint16, f fault) func(request) fault {
		return func(q request) fault {
			if q.address <= address && int(address-q.address) < q.count {
				return f
			}
			return none
		}
	}
	first := true
	for name, c := range map[string]struct {
		registers []Register
		fault     func(request) fault
		missing   []string // from the second poll on
	}{
		"one late reply": {at(0, 10, 20), func(request) (f fault) {
			if first {
				f, first = late, false
			}
			return f
		}, nil},
		"a refused address":   {at(0, 10, 20), covering(0, refusal), []string{"0"}},
		"a refused neighbour": {at(0, 1, 2, 3, 4), covering(2, refusal), []string{"2"}},
		"an ignored address":  {at(0, 10, 20), covering(0, lost), []string{"0"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := onBus(t, &device{fault: c.fault, random: rand.New(rand.NewPCG(1, 3))}, c.registers)
			poll(t, s)
			for range 30 {
				time.Sleep(4 * time.Second)
				if missing := poll(t, s); !slices.Equal(missing, c.missing) {
					t.Fatalf("%s: %v are missing, want %v", name, missing, c.missing)
				}
			}
		})
	}
}

func TestEqualValuesCostNoMoreRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &device{fault: func(request) fault { return none }, value: func(request) uint16 { return 0 }, random: rand.New(rand.NewPCG(1, 4))}
		s := onBus(t, d, []Register{{Address: 0}, {Address: 10}, {Address: 20}})
		for poll := range 5 {
			values, before := []float64{1, 1, 1}, d.asked
			if err := s.sample(t.Context(), values); err != nil || slices.Max(values) != 0 || poll > 0 && d.asked-before != 3 {
				t.Fatalf("poll %d gave %v (%v) in %d requests", poll, values, err, d.asked-before)
			}
		}
	})
}

func TestAUnitThatIgnoresProbesRecoversEvenWithEqualValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &device{value: func(request) uint16 { return 0 }, random: rand.New(rand.NewPCG(1, 5))}
		d.fault = func(q request) fault { return map[bool]fault{true: lost}[q.count != 1 || q.function != 3] }
		s, failures := onBus(t, d, []Register{{Address: 0}, {Address: 10}}), 0
		for start := time.Now(); time.Since(start) < 10*time.Minute; time.Sleep(time.Second) {
			if s.sample(t.Context(), make([]float64, 2)) != nil && time.Since(start) > 5*time.Minute {
				failures++
			}
		}
		if failures > 0 {
			t.Errorf("%d polls still fail", failures)
		}
	})
}
