// Package releasetest holds what the programs of earlier releases stored, and
// the records that they went on to give. Later programs must give the same.
package releasetest

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
)

//go:embed testdata/release1
var stored embed.FS

// Copy writes the first release's files into dir. See testdata/make.py.
func Copy(dir string) error {
	files, err := fs.Sub(stored, "testdata/release1")
	if err != nil {
		return err
	}
	return os.CopyFS(dir, files)
}

// tolerance allows for other processors' rounding.
const tolerance = 1e-3

// Compare checks that JSON Lines have every field of the records in want, except
// those named. They may have more, and may word a reason differently.
// Times are not compared.
func Compare(got, want []byte, except ...string) error {
	gotLines, wantLines := slices.Collect(bytes.Lines(got)), slices.Collect(bytes.Lines(want))
	if len(gotLines) != len(wantLines) || len(wantLines) == 0 {
		return fmt.Errorf("got %d records, want %d", len(gotLines), len(wantLines))
	}
	for i := range wantLines {
		var g, w map[string]json.RawMessage
		if err := errors.Join(json.Unmarshal(gotLines[i], &g), json.Unmarshal(wantLines[i], &w)); err != nil {
			return err
		}
		for _, key := range except {
			delete(w, key)
		}
		for key, value := range w {
			if g[key] == nil || key != "time" && key != "reason" && !same(g[key], value) {
				return fmt.Errorf("%s differs:\n got %swant %s", key, gotLines[i], wantLines[i])
			}
		}
	}
	return nil
}

func same(got, want []byte) bool {
	if g, w := numbers(got), numbers(want); w != nil {
		return slices.EqualFunc(g, w, func(g, w float64) bool { return math.Abs(g-w) <= tolerance*max(1, math.Abs(w)) })
	}
	// Midnight may be written as its day.
	midnight := []byte("T00:00:00Z")
	return bytes.Equal(bytes.TrimSuffix(bytes.Trim(got, `"`), midnight), bytes.TrimSuffix(bytes.Trim(want, `"`), midnight))
}

// numbers reads a number or a list of them, and is nil for anything else.
func numbers(value []byte) (list []float64) {
	if json.Unmarshal(fmt.Appendf(nil, "[%s]", bytes.Trim(value, "[]")), &list) != nil {
		return nil
	}
	return list
}
