package mqtt

import "strings"

// Matches reports whether a subscription to filter covers a topic. A dot
// counts as a slash, since RabbitMQ turns one into the other.
func Matches(filter, topic string) bool {
	if filter == topic {
		return true
	}
	if shared, ok := strings.CutPrefix(filter, "$share/"); ok {
		_, filter, _ = strings.Cut(shared, "/")
	}
	filter = strings.TrimPrefix(filter, "$queue/")
	levels := func(name string) []string { return strings.Split(strings.ReplaceAll(name, ".", "/"), "/") }
	match := func(wanted, got []string) bool {
		for i, level := range wanted {
			if level == "#" {
				return true
			}
			if i == len(got) || level != "+" && level != got[i] {
				return false
			}
		}
		return len(wanted) == len(got)
	}
	return match(strings.Split(filter, "/"), strings.Split(topic, "/")) || match(levels(filter), levels(topic))
}

// Covering lists a topic and the filters that match it, or only the topic if those are too many.
func Covering(topic string) (filters []string) {
	levels := strings.Split(topic, "/")
	if len(levels) > 5 || strings.HasPrefix(topic, "$") {
		return []string{topic}
	}
	prefixes := []string{""}
	for _, level := range levels {
		var longer []string
		for _, prefix := range prefixes {
			if filters = append(filters, prefix+"#"); level != "#" {
				longer = append(longer, prefix+level+"/", prefix+"+/")
			}
		}
		prefixes = longer
	}
	for _, prefix := range prefixes {
		filters = append(filters, strings.TrimSuffix(prefix, "/"), prefix+"#")
	}
	return filters
}
