package modbus

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"
)

// A reply on a serial bus does not name its request, so a late or doubled one
// passes for the answer to any other of its length. But a unit answers in
// order. So each unit's unanswered requests are remembered, and before one that
// could be confused with them, the unit is probed with a read of another form.
// Once that is answered, nothing from before it can come.

const (
	// A reply that is this many timeouts late is taken never to come.
	latest = 20
	// mostProbes is enough to work through all that a unit can owe.
	mostProbes = 2 * latest
)

var errUnsure = errors.New("its answers cannot be told apart, as they come late or twice")

// unit is what is known of one device on a bus.
type unit struct {
	owed  []sent             // requests that it may yet answer, oldest first
	last  []byte             // its latest reply
	usual map[request][]byte // the reply that each request last had
	// unconfirmed counts the polls in a row in which a request had only a possible double.
	unconfirmed map[request]int
	heldUp      bool // its latest probe went unanswered
	probed      bool // it has answered a probe
	probes      int  // sent so far
	mute        bool // it has already timed out
}

type sent struct {
	request
	at time.Time
}

// hear takes note of a reply. It reports whether that only repeats the last,
// and so may be a double, which answers nothing.
func (u *unit) hear(reply []byte) (repeated bool) {
	if repeated, u.last, u.mute = bytes.Equal(reply, u.last), reply, false; !repeated {
		u.strike(reply)
	}
	return repeated
}

// strike forgets the oldest request that a reply could be to, and all before it.
func (u *unit) strike(reply []byte) {
	u.owed = u.owed[slices.IndexFunc(u.owed, func(s sent) bool { return s.fits(reply) })+1:]
}

// owesLike reports whether another request's data could yet come and pass for q's.
func (u *unit) owesLike(q request, timeout time.Duration) bool {
	u.owed = slices.DeleteFunc(u.owed, func(s sent) bool { return time.Since(s.at) > latest*timeout })
	return slices.ContainsFunc(u.owed, func(s sent) bool {
		// Asking again would renew the debt that holds the others up.
		return (s.request != q || u.heldUp) && s.function == q.function && s.size() == q.size()
	})
}

// probe returns a read whose reply is unlike q's: by turns of another length
// and of the sister table. A refusal serves as well as data.
func (u *unit) probe(q request) request {
	switch u.probes++; {
	case u.probes%2 == 0:
		q.function = (q.function - 1) ^ 1 + 1
	case q.ofBits() && q.count <= 8:
		q.count = 9
	case q.count == 1:
		q.count = 2
	default:
		q.count = 1
	}
	return q
}

// noteUnconfirmed comes to believe a unit that ignores probes, if it keeps
// giving a request the same reply as another, and nothing after it.
func (u *unit) noteUnconfirmed(q request, reply []byte) {
	if u.unconfirmed[q]++; u.unconfirmed[q] >= 3 && !u.probed {
		u.usual[q] = reply
	}
}

func (b *bus) ask(ctx context.Context, q request, timeout time.Duration) ([]byte, error) {
	if b.units[q.unit] == nil {
		b.units[q.unit] = &unit{usual: map[request][]byte{}, unconfirmed: map[request]int{}}
	}
	u := b.units[q.unit]
	var doubtful []byte // a reply to q that may have been a double
	for range mostProbes {
		if err := errors.Join(ctx.Err(), b.settle(timeout)); err != nil {
			return nil, err
		}
		if u.owesLike(q, timeout) || doubtful != nil && bytes.Equal(doubtful, u.last) {
			_, _, err := b.exchange(u, u.probe(q), timeout)
			if u.probed, u.heldUp = u.probed || err == nil, err != nil; err != nil {
				if bytes.Equal(doubtful, u.last) {
					u.noteUnconfirmed(q, doubtful)
				}
				return nil, err
			}
			continue
		}
		reply, sure, err := b.exchange(u, q, timeout)
		if err != nil {
			return nil, err
		}
		if doubtful = reply; sure || reply[0]&refused != 0 {
			u.usual[q] = reply
			delete(u.unconfirmed, q)
			return dataOf(reply)
		}
	}
	return nil, errUnsure
}

// exchange sends a request and returns a reply that fits it. If that may be a
// double or another's refusal, it listens a little longer for a better one.
func (b *bus) exchange(u *unit, q request, timeout time.Duration) (reply []byte, sure bool, err error) {
	start := time.Now()
	earliest, err := b.send(q)
	u.owed = append(u.owed, sent{q, start})
	for deadline := earliest.Add(timeout); err == nil; {
		var heard []byte
		if heard, err = b.receive(q.unit, deadline); err != nil {
			break
		}
		repeated := u.hear(heard)
		if !q.fits(heard) {
			continue
		}
		isData := heard[0]&refused == 0
		// Two registers may well hold the same value, and then go on doing so.
		if repeated && isData && bytes.Equal(heard, u.usual[q]) {
			u.strike(heard)
			repeated = false
		}
		if !repeated && (isData || len(u.owed) == 0) {
			return heard, true, nil
		}
		if reply = heard; time.Until(deadline) > timeout/10+time.Since(start) {
			deadline = time.Now().Add(timeout/10 + time.Since(start))
		}
	}
	if !errors.Is(err, errTimeout) {
		return nil, false, err
	} else if reply != nil {
		return reply, false, nil
	}
	if !u.mute {
		// Keep off the line while a slow unit finishes: two cannot talk at once.
		if late, err := b.receive(q.unit, time.Now().Add(timeout)); err == nil {
			u.hear(late)
		} else {
			u.mute = true
		}
	}
	return nil, false, errTimeout
}
