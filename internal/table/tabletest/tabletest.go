// Package tabletest shows tables to tests.
package tabletest

import (
	"errors"
	"io"
	"strings"

	"github.com/holdfast/holdfast/internal/table"
)

// Lines takes what opening a table returns, and gives its header and rows with bars between the cells.
func Lines(r *table.Reader, err error) ([]string, error) {
	if err != nil {
		return nil, err
	}
	defer r.Close()
	lines, cells := []string{strings.Join(r.Columns(), "|")}, make([]string, len(r.Columns()))
	for {
		row, err := r.Next()
		if errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return lines, err
		}
		for i := range cells {
			cells[i] = string(row.Text(i))
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
}
