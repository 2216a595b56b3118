package lines

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/sensors"
)

func texts(messages []sensors.Message) (all []string) {
	for _, m := range messages {
		if all = append(all, string(m.Text)); m.TooLong {
			all[len(all)-1] = "(too long)"
		}
	}
	return all
}

func readAll(t rapid.TB, stream io.Reader) (all []string) {
	err := Source{stream}.Read(context.Background(), func(b sensors.Batch) error {
		all = append(all, texts(b.Messages)...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestLinesDoNotDependOnHowReadsFall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(rapid.StringMatching(`[ab,\r\n]{1,9}`)).Draw(t, "pieces")
		var readers []io.Reader
		for _, piece := range pieces {
			readers = append(readers, strings.NewReader(piece))
		}
		want := strings.FieldsFunc(strings.Join(pieces, ""), func(r rune) bool { return r == '\r' || r == '\n' })
		if got := readAll(t, io.MultiReader(readers...)); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestAnOverlongLineCostsOnlyItself(t *testing.T) {
	got := readAll(t, strings.NewReader("a\n"+strings.Repeat("x", 5*table.MaxLine)+"\nb\n"))
	if want := []string{"a", "(too long)", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %.20q, want %q", got, want)
	}
}

func TestSplit(t *testing.T) {
	for body, want := range map[string][]string{
		`{"a":1}`:                 {`{"a":1}`},
		"{\n \"a\": 1\n}\n":       {"{\n \"a\": 1\n}"},
		"{\"a\":1}\n{\"a\":2}\n":  {`{"a":1}`, `{"a":2}`},
		`[ {"a":1}, {"a":2} ]`:    {`{"a":1}`, `{"a":2}`},
		"[[1,2],\n[3,4]]":         {"[[1,2],\n[3,4]]"},
		"a,b\r\n1,2\r\n\r\n3,4\n": {"a,b", "1,2", "3,4"},
		"":                        nil,
	} {
		if got := texts(Split(nil, []byte(body))); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", body, got, want)
		}
	}
}
