package mqtt

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"maps"
	"sync"
	"time"

	"github.com/holdfast/holdfast/internal/mqtt"
)

// A position is positionMagic, a session as a line of JSON, and marks. The
// first format had only the marks.
const positionMagic = "session2"

// session is what is known of the one that the broker keeps.
type session struct {
	Filter string `json:"filter"`
	// Alone says that it has never had another filter.
	Alone bool `json:"alone,omitempty"`
	// Repetitive says that two readings have had the same payload.
	Repetitive bool `json:"repetitive,omitempty"`
}

// mark identifies a delivery: a broker repeats a message under the same packet ID.
type mark [6]byte

func markOf(id uint16, sum uint32) (k mark) {
	binary.LittleEndian.PutUint16(k[:], id)
	binary.LittleEndian.PutUint32(k[2:], sum)
	return k
}

func (k mark) id() uint16  { return binary.LittleEndian.Uint16(k[:]) }
func (k mark) sum() uint32 { return binary.LittleEndian.Uint32(k[2:]) }

func parsePosition(position []byte) (s session, marks map[mark]bool) {
	if rest, ok := bytes.CutPrefix(position, []byte(positionMagic)); ok {
		var line []byte
		line, position, _ = bytes.Cut(rest, []byte("\n"))
		_ = json.Unmarshal(line, &s) // else nothing is known
	}
	for marks = map[mark]bool{}; len(position) >= len(mark{}); position = position[len(mark{}):] {
		marks[mark(position)] = true
	}
	return s, marks
}

// ledger follows the messages of one connection, numbered from 0, until the
// broker is known to have their acknowledgements.
type ledger struct {
	conn *mqtt.Conn

	mu           sync.Mutex
	session      session
	marks        []mark // from number heard on
	heard, acked int64
	asked        time.Time // when the broker was last asked what it has heard
	recent       [256]uint32
	// renumbered holds the checksums of earlier messages, if this broker repeats them under new IDs.
	renumbered map[uint32]bool

	settled     time.Time // of the latest acknowledgement
	first, last time.Time // of the arrivals
	arrivals    int       // since then
	most        int64     // that the broker has sent ahead of acknowledgements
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
	l, k := r.ledger, markOf(m.ID, crc32.ChecksumIEEE(m.Payload))
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.end == 0 && !l.session.Repetitive {
		l.renumbered = renumbering(k, r.earlier)
	}
	l.marks = append(l.marks, k)
	if r.end++; !m.Redelivered {
		r.earlier, l.renumbered = nil, nil // a broker repeats itself before it says anything new
	}
	seen := &l.recent[k.sum()%uint32(len(l.recent))]
	if *seen == k.sum() && !m.Retain {
		l.session.Repetitive, l.renumbered = true, nil
	}
	*seen = k.sum()
	return !r.earlier[k] && !l.renumbered[k.sum()]
}

// renumbering returns the checksums of earlier messages if a connection's first
// is one of them, numbered afresh, as RabbitMQ does. Then only the payload is
// left to know a message by, which is sound as long as no two have been alike.
func renumbering(first mark, earlier map[mark]bool) map[uint32]bool {
	sums, moved := map[uint32]bool{}, false
	for k := range earlier {
		sums[k.sum()], moved = true, moved || k.sum() == first.sum() && k.id() != first.id()
	}
	if !moved || first.id() != 1 {
		return nil
	}
	return sums
}

// patience counts arrivals, and says how long a silence after them suggests
// that the broker has reached its limit of messages in flight, which it does not
// state. Zero means that it has been seen to allow more.
func (r receipt) patience(arrivals int) time.Duration {
	l, now := r.ledger, time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.arrivals == 0 {
		l.first = now
	}
	if l.last, l.arrivals = now, l.arrivals+arrivals; r.end-l.acked < l.most {
		return 0
	}
	l.most = r.end - l.acked
	pace := min(now.Sub(l.settled), time.Second)
	if l.arrivals > 1 {
		pace = now.Sub(l.first) / time.Duration(l.arrivals-1)
	}
	// A wide window is in less of a hurry, and is seldom the reason for a pause.
	return 2*pace + time.Duration(l.most)*100*time.Microsecond
}

func (r receipt) Position() []byte {
	l := r.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	line, _ := json.Marshal(l.session) // plain fields always encode
	position := append(append([]byte(positionMagic), line...), '\n')
	earlier := maps.Clone(r.earlier)
	for _, k := range l.marks[:max(0, r.end-l.heard)] {
		position = append(position, k[:]...)
		delete(earlier, k)
	}
	for k := range earlier {
		position = append(position, k[:]...)
	}
	return position
}

func (r receipt) Settle() {
	l := r.ledger
	l.mu.Lock()
	var ids []uint16
	for ; l.acked < r.end; l.acked++ {
		ids = append(ids, l.marks[l.acked-l.heard].id())
	}
	if l.settled, l.arrivals = time.Now(), 0; time.Since(l.last) > time.Second {
		l.most = 0 // a long stall: the limit may be lower than it once seemed
	}
	var heard func()
	if acked := l.acked; time.Since(l.asked) > time.Second/4 {
		l.asked, heard = time.Now(), func() { l.forget(acked) }
	}
	l.mu.Unlock()
	_ = l.conn.Ack(ids, heard) // on a dead connection, the messages come again
}
