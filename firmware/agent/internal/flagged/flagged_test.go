package flagged

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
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

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func note(pairs ...string) *Note {
	n := new(Note)
	for pair := range slices.Chunk(pairs, 2) {
		n.Others = n.Others.Append(pair[0], []byte(pair[1]))
	}
	return n
}

func TestWindowsComeWithTheirPastAndTextStaysText(t *testing.T) {
	dir := t.TempDir()
	k := New(dir, "m", 1<<20)
	k.Bind(&schema.Schema{Features: []schema.Feature{{Name: "n"}, {Name: "@kind", Categories: []string{"x", "y,z"}}}, Targets: []string{"y"}, Window: 3}, false)
	want := "row,site,n,'@kind,y\n"
	for row := range 45 {
		r := &stream.Record{Row: int64(row), Date: time.Now(), Status: stream.OK, Values: []float32{float32(row), 0, 1}}
		if row == 0 || row == 40 || row == 42 {
			r.Status = stream.Novel
		}
		if k.Add(r, note("site", "=1+1"), time.Now()); row == 23 {
			want += "23,'=1+1,,,\n"
		} else if row == 0 || row > 23 && row <= 42 {
			want += fmt.Sprintf("%d,'=1+1,%[1]d,\"y,z\",\n", row)
		}
	}
	save(t, k)
	if got := read(t, filepath.Join(dir, "m.csv")); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestAHistoryComesWithItsPast(t *testing.T) {
	dir := t.TempDir()
	k := New(dir, "m", 1<<20)
	k.Bind(&schema.Schema{Features: []schema.Feature{{Name: "n"}}, History: []float32{8, 64}, Date: "when"}, false)
	for row := range 1001 {
		k.Add(&stream.Record{Row: int64(row), Status: map[bool]stream.Status{true: stream.Novel}[row == 1000], Values: []float32{1}}, note(), time.Unix(int64(row), 0))
	}
	save(t, k)
	got := read(t, filepath.Join(dir, "m.csv"))
	if !strings.HasPrefix(got, "row,when,n\n749,") || !strings.Contains(got, "Z,\n750,1970-01-01T00:12:30Z,1\n") || strings.Count(got, "\n") != 3+historyRows {
		t.Errorf("got:\n%.200s", got)
	}
}

func TestAColumnGetsItsOffsetBack(t *testing.T) {
	dir := t.TempDir()
	k := New(dir, "m", 1<<20)
	k.Bind(&schema.Schema{Features: []schema.Feature{{Name: "hertz", Offset: 1e9}}}, false)
	k.Add(&stream.Record{Status: stream.Novel, Values: []float32{0.1}}, note(), time.Now())
	save(t, k)
	if got := read(t, filepath.Join(dir, "m.csv")); !strings.HasSuffix(got, ",1000000000.1\n") {
		t.Errorf("got:\n%s", got)
	}
}

func TestNewColumnsWidenAFileThatIsBeingFilledIn(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "m.csv")
	// The first release wrote this, and the user has added a label.
	if err := os.WriteFile(path, []byte("time,kind,y\r\n1970-01-01T00:00:00.000Z,x,7\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	k := New(dir, "m", 1<<20)
	k.Bind(&schema.Schema{Features: []schema.Feature{{Name: "kind", Categories: []string{"x"}}}, Targets: []string{"y"}}, false)
	k.Add(&stream.Record{Row: 5, Status: stream.Novel, Values: []float32{0}}, note("id", "-1e-3", "kind", "unseen"), time.Unix(1, 0))
	save(t, k)
	want := "time,kind,y,row,id\n1970-01-01T00:00:00.000Z,x,7,,\n1970-01-01T00:00:01Z,unseen,,5,-1e-3\n"
	if got := read(t, path); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestDevicesHaveFilesOfTheirOwnWithinTheBound(t *testing.T) {
	const limit = 20_000
	dir := t.TempDir()
	k := New(dir, "m", limit)
	k.Bind(&schema.Schema{Features: []schema.Feature{{Name: "n"}}, Window: 2}, false)
	for device := range 20 {
		for range 30 {
			k.Add(&stream.Record{Group: fmt.Sprint(device), Status: stream.Shift, Values: []float32{1}}, &Note{Device: fmt.Sprint("../", device)}, time.Now())
		}
		save(t, k)
	}
	if lines := strings.Count(read(t, filepath.Join(dir, "m@%2E%2E%2F19.csv")), "\n"); lines != 32 || sizeOf(dir) > limit {
		t.Errorf("the last device has %d lines, and all have %d bytes", lines, sizeOf(dir))
	}
}

func sizeOf(dir string) (size int64) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		info, _ := file.Info()
		size += info.Size()
	}
	return size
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
			k.Add(&stream.Record{Status: stream.Shift, Values: values}, note(), time.Now())
		}
		save(t, k)
		size := sizeOf(dir)
		grids, err := array.Load(filepath.Join(dir, "m.npy"), "x")
		if err != nil || size > limit || grids.Row(grids.Rows() - 1)[0] != values[0] {
			t.Fatalf("round %d: %d bytes, %v", round, size, err)
		}
	}
	if kept, skipped := k.Counts(); kept == 0 || kept+skipped != 100*rounds {
		t.Errorf("kept %d and skipped %d", kept, skipped)
	}
}
