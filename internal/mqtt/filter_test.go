package mqtt

import (
	"slices"
	"testing"
)

func TestFilters(t *testing.T) {
	const topic = "plant/a/t"
	covering := Covering(topic)
	for filter, want := range map[string]bool{
		topic: true, "#": true, "plant/#": true, "+/a/+": true, "plant/a/t/#": true, "+/+/#": true,
		"plant/+": false, "plant/a": false, "plant/a/t/+": false, "plant/b/#": false,
	} {
		if Matches(filter, topic) != want || Matches("$share/group/"+filter, topic) != want || slices.Contains(covering, filter) != want {
			t.Errorf("%s: want %v", filter, want)
		}
	}
	if !Matches("plant/a.t", topic) {
		t.Error("a topic as RabbitMQ respells it is not known")
	}
}
