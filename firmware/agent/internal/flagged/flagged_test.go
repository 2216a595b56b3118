package flagged

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
)

func save(t *testing.T, k *Keeper) {
	t.Helper()
	if err := k.Take()(); err != nil {
		t.Fatal(err)
	}
}

func TestWindowsComeWithTheirPastAndTextStaysText(t *testing.T) {
	dir := t.TempDir()
	k := New(dir, "m", 1<<20)
	k.Bind(&schema.Schema{Features: []schema.Feature{{Name: "n"}, {Name: "@kind", Categories: []string{"x", "y,z"}}}, Targets: []string{"y"}, Window: 3}, true)
	for row, mark := range "!.........!.!" {
		r := &stream.Record{Row: int64(row), Group: "=1+1", Status: stream.OK, Values: []float32{float32(row), 0, 1}}
		if mark == '!' {
			r.Status = stream.Novel
		}
		k.Add(r, time.Unix(int64(row), 0))
	}
	save(t, k)
	text, _ := os.ReadFile(filepath.Join(dir, "m.csv"))
	got := strings.NewReplacer("1970-01-01T00:00:", "", ",'=1+1,", " ", `,"y,z",`, "").Replace(string(text))
	if want := "time,group,n,'@kind,y\n00.000Z 0\n07.999Z ,,\n08.000Z 8\n09.000Z 9\n10.000Z 10\n11.000Z 11\n12.000Z 12\n"; got != want {
		t.Errorf("got:\n%s", text)
	}
}

func TestTheBoundHoldsAndTheNewestStay(t *testing.T) {
	const limit, rounds = 40_000, 30
	dir := t.TempDir()
	k := New(dir, "m", limit)
	k.Bind(&schema.Schema{Grid: []int{10, 10}}, false)
	for round := range rounds {
		values := make([]float32, 100)
		values[0] = float32(round)
		for range 100 {
			k.Add(&stream.Record{Status: stream.Shift, Values: values}, time.Now())
		}
		save(t, k)
		files, _ := os.ReadDir(dir)
		var size int64
		for _, file := range files {
			info, _ := file.Info()
			size += info.Size()
		}
		grids, err := array.Load(filepath.Join(dir, "m.npy"), "x")
		if err != nil || size > limit || grids.Row(grids.Rows() - 1)[0] != values[0] {
			t.Fatalf("round %d: %d bytes, %v", round, size, err)
		}
	}
	if kept, skipped := k.Counts(); kept == 0 || kept+skipped != 100*rounds {
		t.Errorf("kept %d and skipped %d", kept, skipped)
	}
}
