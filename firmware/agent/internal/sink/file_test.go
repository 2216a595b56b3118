package sink

import (
	"fmt"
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

func TestABoundedFileKeepsTheNewestRecords(t *testing.T) {
	dir, deleted := t.TempDir(), int64(0)
	s := &File{Path: filepath.Join(dir, "records.jsonl"), MaxBytes: 1000, Rotated: func(bytes int64) { deleted += bytes }}
	var all []byte
	for row := range 500 {
		line := fmt.Appendf(nil, "{\"row\":%d}\n", row)
		if all = append(all, line...); s.Send(t.Context(), line) != nil {
			t.Fatal("cannot write")
		}
	}
	older, _ := os.ReadFile(filepath.Join(dir, "records.1.jsonl"))
	newer, _ := os.ReadFile(s.Path)
	if kept := string(older) + string(newer); len(kept) > 1000 || len(kept) < 480 || kept != string(all[deleted:]) {
		t.Errorf("after deleting %d bytes it has %q", deleted, kept)
	}
}
