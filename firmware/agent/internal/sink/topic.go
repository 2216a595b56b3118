package sink

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
)

// The parts of a topic that each record fills in.
const modelPart, groupPart = "{model}", "{group}"

// series names the records that belong together.
type series struct {
	Model string `json:"model"`
	Group string `json:"group"`
}

// topicOf fills in a topic for a record.
func topicOf(pattern string, line []byte) string {
	if !strings.Contains(pattern, "{") {
		return pattern
	}
	var of series
	_ = json.Unmarshal(line, &of) // the agent wrote it
	return of.fill(pattern)
}

func (s series) fill(pattern string) string {
	return strings.NewReplacer(modelPart, level(s.Model), groupPart, level(cmp.Or(s.Group, "-"))).Replace(pattern)
}

// level keeps a name within one level of a topic, by percent-encoding what has a meaning there or is forbidden.
func level(name string) string {
	var escaped strings.Builder
	for _, r := range name {
		if !strings.ContainsRune("%/+#$", r) && unicode.IsPrint(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&escaped, "%%%02X", b)
		}
	}
	return escaped.String()
}
