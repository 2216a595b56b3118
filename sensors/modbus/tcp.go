package modbus

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/holdfast/holdfast/internal/dial"
)

// A frame begins with a transaction number, two zeros, the length of the rest and the unit.
const headerBytes = 7

var errGarbled = errors.New("its answer is not Modbus TCP, or not to this request")

// tcp is a link on which each reply carries its request's number.
type tcp struct {
	address     string
	conn        net.Conn
	transaction uint16
}

func (t *tcp) close() {
	if t.conn != nil {
		t.conn.Close()
		t.conn = nil
	}
}

func (t *tcp) ask(ctx context.Context, q request, timeout time.Duration) ([]byte, error) {
	wasConnected := t.conn != nil
	if !wasConnected {
		// Finding a .local name can take longer than an answer.
		connecting, cancel := context.WithTimeout(ctx, max(timeout, 2*time.Second))
		defer cancel()
		var err error
		if t.conn, err = dial.Context(connecting, "tcp", t.address); err != nil {
			return nil, err
		}
	}
	reply, err := t.exchange(q, timeout)
	if err == nil {
		return dataOf(reply)
	}
	t.close() // what is left of a frame must not begin the next
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, errTimeout
	} else if wasConnected { // a server may hang up on an idle connection
		return t.ask(ctx, q, timeout)
	}
	return nil, err
}

func (t *tcp) exchange(q request, timeout time.Duration) ([]byte, error) {
	t.transaction++
	_ = t.conn.SetDeadline(time.Now().Add(timeout)) // the write reports a closed connection
	if _, err := t.conn.Write(q.appendTo(append(binary.BigEndian.AppendUint16(nil, t.transaction), 0, 0, 0, 6))); err != nil {
		return nil, err
	}
	for header := make([]byte, headerBytes); ; {
		if _, err := io.ReadFull(t.conn, header); err != nil {
			return nil, err
		}
		length := binary.BigEndian.Uint32(header[2:])
		if length < 3 || length > 254 {
			return nil, errGarbled
		}
		reply := make([]byte, length-1)
		if _, err := io.ReadFull(t.conn, reply); err != nil {
			return nil, err
		}
		if binary.BigEndian.Uint16(header) != t.transaction {
			continue
		}
		// Some gateways refuse in their own name.
		if !q.fits(reply) || header[6] != q.unit && reply[0]&refused == 0 {
			return nil, errGarbled
		}
		return reply, nil
	}
}
