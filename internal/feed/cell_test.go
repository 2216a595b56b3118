package feed_test

import (
	"testing"

	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime/schema"
)

func TestAnotherSpellingOfAConstantIsNoChange(t *testing.T) {
	s := &schema.Schema{Features: []schema.Feature{{Name: "a"}}, Constants: []schema.Constant{{Name: "supply", Value: "12"}, {Name: "fan", Value: "ON"}}}
	b, err := feed.Bind(s, feed.Names{}, []string{"a", "supply", "fan"})
	if err != nil {
		t.Fatal(err)
	}
	for cells, want := range map[[2]string]string{{"12.0 V", "true"}: "", {"12", "1"}: "", {"24 V", "ON"}: "supply", {"12", "false"}: "fan"} {
		var row table.Row
		var r schema.Reading
		row.Set([][]byte{[]byte("1"), []byte(cells[0]), []byte(cells[1])}, nil)
		if b.Read(&row, &r); r.Changed != want {
			t.Errorf("%q: %q changed", cells, r.Changed)
		}
	}
}
