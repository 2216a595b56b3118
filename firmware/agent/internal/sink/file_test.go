package sink

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFileLosesOnlyHalfARecord(t *testing.T) {
	const first, next = "{\"row\":0}\n", "{\"row\":1}\n"
	for before, want := range map[string]string{
		"":                          next,
		first:                       first + next,
		first + `{"r`:               first + next,
		first + `{"row":1,"predict`: first + next,
		"someone's notes":           "someone's notes\n" + next,
	} {
		s := &File{Path: filepath.Join(t.TempDir(), "records.jsonl"), Durable: true}
		if err := os.WriteFile(s.Path, []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		err := s.Send(t.Context(), []byte(next))
		if got, _ := os.ReadFile(s.Path); err != nil || string(got) != want {
			t.Errorf("after %q: got %q (%v), want %q", before, got, err, want)
		}
	}
}
