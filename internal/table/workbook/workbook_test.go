package workbook_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/internal/table/tabletest"
	_ "github.com/holdfast/holdfast/internal/table/workbook"
)

func TestCellsAreReadAsStoredAndNotAsRounded(t *testing.T) {
	for _, path := range []string{"testdata/1900.xlsx", "testdata/1904.xlsx"} {
		lines, err := tabletest.Lines(table.Open(path, table.Options{}))
		if err != nil || len(lines) != 601 {
			t.Fatal(len(lines), err)
		}
		for i, want := range map[int]string{
			0:   "at|day|clock|temp|rh|on|twice|note",
			1:   "2024-05-01 10:00:00.25|2024-05-01|10:00:00.25|1234.5|64.5%|TRUE|#DIV/0!|door, open",
			600: "2024-05-01 19:59:00.25|2024-05-01|19:59:00.25|1833.5|64.5%|FALSE|3667|",
		} {
			if lines[i] != want {
				t.Errorf("%s:\n got %s\nwant %s", path, lines[i], want)
			}
		}
	}
}

func TestSheets(t *testing.T) {
	for path, expect := range map[string][]string{"testdata/1900.xlsx#lab": nil, "testdata/1900.xlsx": {"ph"}} {
		if lines, err := tabletest.Lines(table.Open(path, table.Options{Expect: expect})); strings.Join(lines, "/") != "ph/7.25/6.5" {
			t.Errorf("%s: %.60q, %v", path, strings.Join(lines, "/"), err)
		}
	}
	if _, err := table.Open("testdata/1900.xlsx#typo", table.Options{}); err == nil || !strings.Contains(err.Error(), "the sheets are About, Readings, Lab") {
		t.Errorf("got %v", err)
	}
}

func TestACutWorkbookIsRefused(t *testing.T) {
	file, err := os.ReadFile("testdata/1900.xlsx")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := table.NewReader(bytes.NewReader(file[:len(file)/2]), table.Options{}); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}
