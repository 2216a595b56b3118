package modbus

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
)

// functions has the code that reads each table.
var functions = map[string]byte{"coil": 1, "discrete": 2, "holding": 3, "input": 4}

// refused is added to a function's code in an exception.
const refused = 0x80

var errTimeout = errors.New("no answer in time: check the wiring and the unit, or raise timeout")

// request reads count registers or bits.
type request struct {
	unit, function byte
	address        uint16
	count          int
}

func (q request) reaches(r Register) bool {
	return r.Unit == q.unit && functions[r.Table] == q.function && int(r.Address) <= int(q.address)+q.count && r.end()-int(q.address) <= mostWords
}

func (q request) ofBits() bool { return q.function <= functions["discrete"] }

// size is the number of bytes of data in the reply.
func (q request) size() int {
	if q.ofBits() {
		return (q.count + 7) / 8
	}
	return 2 * q.count
}

func (q request) appendTo(frame []byte) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(append(frame, q.unit, q.function), q.address), uint16(q.count))
}

// fits reports whether a reply, from its function code on, could be to this request.
func (q request) fits(reply []byte) bool {
	return len(reply) == 2 && reply[0] == q.function|refused || len(reply) == 2+q.size() && reply[0] == q.function && int(reply[1]) == q.size()
}

// dataOf unpacks a reply that fits.
func dataOf(reply []byte) ([]byte, error) {
	if reply[0]&refused != 0 {
		return nil, exception(reply[1])
	}
	return reply[2:], nil
}

// words gives each register or bit of a reply's data.
func (q request) words(data []byte) []uint16 {
	words := make([]uint16, q.count)
	for i := range words {
		if q.ofBits() {
			words[i] = uint16(data[i/8] >> (i % 8) & 1)
		} else {
			words[i] = binary.BigEndian.Uint16(data[2*i:])
		}
	}
	return words
}

// exception is a device's refusal of a request.
type exception byte

const (
	illegalAddress exception = 2
	deviceFailure  exception = 4
	noPath         exception = 10
	noTarget       exception = 11
)

func (e exception) Error() string {
	names := map[exception]string{
		1: "illegal function", illegalAddress: "illegal data address", 3: "illegal data value", deviceFailure: "server device failure",
		5: "still working", 6: "server device busy", noPath: "the gateway has no path to it", noTarget: "it does not answer the gateway",
	}
	return fmt.Sprintf("exception %02X, %s", byte(e), cmp.Or(names[e], "of the device's own"))
}

func (e exception) mayConcernPart() bool { return e >= illegalAddress && e <= deviceFailure }

// isSilence reports whether an error says that the unit itself was not heard.
func isSilence(err error) bool {
	refusal, ok := errors.AsType[exception](err)
	return err != nil && (!ok || refusal == noPath || refusal == noTarget)
}
