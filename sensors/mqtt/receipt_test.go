package mqtt

import (
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/mqtt"
)

func TestWhatABrokerRepeatsIsKnown(t *testing.T) {
	// deliver gives messages of one letter, numbered from first, and returns those that are new.
	deliver := func(position []byte, first uint16, letters string) (fresh string, after []byte) {
		before, earlier := parsePosition(position)
		r := receipt{ledger: &ledger{session: before}, earlier: earlier}
		for i, letter := range strings.Split(letters, "") {
			if r.add(mqtt.Message{ID: first + uint16(i), Payload: []byte(letter), Redelivered: position != nil}) {
				fresh += letter
			}
		}
		return fresh, r.Position()
	}
	for _, c := range []struct {
		name, handled string
		first         uint16
		again, want   string
	}{
		{"same IDs", "abc", 41, "bcd", "d"},
		{"same IDs, equal readings", "aaa", 41, "aaa", "a"},
		{"new IDs", "abc", 1, "bcd", "d"},
		{"new IDs, equal readings: twice rather than never", "aba", 1, "aba", "aba"},
	} {
		_, position := deliver(nil, 40, c.handled)
		if got, _ := deliver(position, c.first, c.again); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
	_, position := deliver(nil, 40, "abc")
	if got, _ := deliver(position[len(position)-3*len(mark{}):], 42, "cd"); got != "d" {
		t.Errorf("after a position of the first format: got %q", got)
	}
}
