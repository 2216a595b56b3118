package table_test

import (
	"testing"

	"github.com/holdfast/holdfast/internal/table"
)

func TestTextGuardedForSpreadsheetsReadsBack(t *testing.T) {
	names := []string{"ve", "'tis", "-ve", "+ve"}
	for text, want := range map[string]int{"'-ve": 2, "'+ve": 3, "'tis": 1, "'ve": -1} {
		if got := table.NewLevels(names).Find([]byte(text)); got != want {
			t.Errorf("the category %s is %d, want %d", text, got, want)
		}
		if got, _ := table.Find(names, text); got != want {
			t.Errorf("the column %s is %d, want %d", text, got, want)
		}
	}
}
