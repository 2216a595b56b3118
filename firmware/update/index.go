package update

import (
	"fmt"
	"strings"
)

// Some brokers send a retained message only to a subscriber who names its exact
// topic. So the fleet keeps an index of its devices and tasks, in parts that
// stay small and are seldom written by two at once.
const indexParts = 16

// Index holds the parts of the index. Each has a topic on every line, without the prefix.
func (t Topics) Index() (parts []string) {
	for n := range indexParts {
		parts = append(parts, fmt.Sprintf("%s/index/%d", t, n))
	}
	return parts
}

// Entry returns a topic's line in the index, and the part that holds it.
func (t Topics) Entry(topic string) (part, line string) {
	line = strings.TrimPrefix(topic, string(t)+"/")
	return t.Index()[int(Rank(line)*indexParts)], line
}
