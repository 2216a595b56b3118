package demo

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/export"
	"github.com/holdfast/holdfast/runtime"
)

func TestDemoShowsTheShiftAndLeavesAModel(t *testing.T) {
	var out strings.Builder
	dir := t.TempDir()
	if err := (Demo{Dir: dir, Rows: 120, Steps: 40, Out: &out}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	row := regexp.MustCompile(`90-119 +10 +(\S+) +(\S+) +0 +0 +30\n`).FindStringSubmatch(out.String())
	if row == nil {
		t.Fatalf("the monitor missed the contrast of 10:\n%s", &out)
	}
	plain, _ := strconv.ParseFloat(row[1], 64)
	if energy, err := strconv.ParseFloat(row[2], 64); err != nil || energy > plain/3 {
		t.Errorf("the physics did not help:\n%s", &out)
	}
	if _, err := runtime.Open(filepath.Join(dir, export.Int8File)); err != nil {
		t.Error(err)
	}
}
