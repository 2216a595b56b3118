package mqtt

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/holdfast/holdfast/internal/mqtt"
)

// mark identifies a delivery: a broker repeats a message under the same packet ID.
type mark [6]byte

func markOf(m mqtt.Message) (k mark) {
	binary.LittleEndian.PutUint16(k[:], m.ID)
	binary.LittleEndian.PutUint32(k[2:], crc32.ChecksumIEEE(m.Payload))
	return k
}

func parsePosition(position []byte) map[mark]bool {
	marks := map[mark]bool{}
	for ; len(position) >= len(mark{}); position = position[len(mark{}):] {
		marks[mark(position)] = true
	}
	return marks
}

// ledger follows the messages of one connection, numbered from 0, until the
// broker is known to have their acknowledgements.
type ledger struct {
	conn *mqtt.Conn

	mu           sync.Mutex
	marks        []mark // from number heard on
	heard, acked int64
	asked        time.Time // when the broker was last asked what it has heard
}

func (l *ledger) forget(end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.marks, l.heard = l.marks[end-l.heard:], end
}

type receipt struct {
	ledger  *ledger
	end     int64         // the number after its last message
	earlier map[mark]bool // of earlier connections, and liable to come again
}

// add extends the receipt to a message, and reports whether that is new.
func (r *receipt) add(m mqtt.Message) bool {
	l, k := r.ledger, markOf(m)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.marks = append(l.marks, k)
	if r.end++; !m.Redelivered {
		r.earlier = nil // a broker repeats itself before it says anything new
	}
	return !r.earlier[k]
}

func (r receipt) Position() []byte {
	l := r.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	var position []byte
	for _, k := range slices.AppendSeq(slices.Clip(l.marks[:max(0, r.end-l.heard)]), maps.Keys(r.earlier)) {
		position = append(position, k[:]...)
	}
	return position
}

func (r receipt) Settle() {
	l := r.ledger
	l.mu.Lock()
	var ids []uint16
	for ; l.acked < r.end; l.acked++ {
		ids = append(ids, binary.LittleEndian.Uint16(l.marks[l.acked-l.heard][:]))
	}
	var heard func()
	if acked := l.acked; time.Since(l.asked) > time.Second/4 {
		l.asked, heard = time.Now(), func() { l.forget(acked) }
	}
	l.mu.Unlock()
	_ = l.conn.Ack(ids, heard) // on a dead connection, the messages come again
}
