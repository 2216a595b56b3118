package state

import (
	"os"
	"path/filepath"
	"testing"
)

func saved(t *testing.T) string {
	dir := t.TempDir()
	s, _, _ := Open(dir)
	for i, text := range []string{"durable and long", "older", "newest"} {
		if err := s.Save([]byte(text)); err != nil || i == 0 && s.Sync() != nil {
			t.Fatal("cannot save", text)
		}
	}
	return dir
}

func TestDamageAtAnyOffsetLeavesTheNewestWholeCopy(t *testing.T) {
	dir := saved(t)
	if _, got, intact := Open(dir); string(got) != "newest" || !intact {
		t.Fatalf("got %q, intact %v", got, intact)
	}
	for _, step := range []struct{ file, holds, fallback string }{
		{"checkpoint.b", "newest", "older"}, {"checkpoint.a", "older", "durable and long"}, {"checkpoint", "durable and long", ""},
	} {
		path := filepath.Join(dir, step.file)
		whole, _ := os.ReadFile(path)
		for at := range headerSize + len(step.holds) {
			flipped := append([]byte{}, whole...)
			flipped[at] ^= 0x80
			for _, damaged := range [][]byte{whole[:at], flipped} {
				if err := os.WriteFile(path, damaged, 0o600); err != nil {
					t.Fatal(err)
				}
				if _, got, intact := Open(dir); string(got) != step.fallback || intact {
					t.Fatalf("%s damaged at %d: got %q, intact %v", step.file, at, got, intact)
				}
			}
		}
	}
}

func TestSavingGoesOnAfterOpening(t *testing.T) {
	dir := saved(t)
	s, _, _ := Open(dir)
	if err := s.Save([]byte("next")); err != nil {
		t.Fatal(err)
	}
	if _, got, _ := Open(dir); string(got) != "next" {
		t.Errorf("got %q", got)
	}
}
