package table_test

import (
	"errors"
	"io"
	"testing"

	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/internal/testenv"
)

// The sizes are those that pandas reads.
func TestPublicTables(t *testing.T) {
	for _, c := range []struct {
		path, last    string
		rows, columns int
	}{
		{"sensors/gas_turbine/gt_2011.csv", "NOX", 7411, 11},
		{"sensors/occupancy/datatraining.txt", "Occupancy", 8143, 8},
		{"sensors/occupancy/datatest2.txt", "Occupancy", 9752, 8},
		{"sensors/airfoil/airfoil_self_noise.dat", "c6", 1503, 6},
		{"mechanics/mnist_img_test_first20.txt", "c784", 20, 784},
		{"mechanics/summary_psi_test_all.txt", "c13", 10000, 13},
		{"epidemic/boarding-school-1978.csv", "convalescent", 14, 3},
	} {
		r, err := table.Open(testenv.Data(t, c.path), table.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		columns, rows := r.Columns(), 0
		for ; ; rows++ {
			row, err := r.Next()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatal(err)
			}
			if _, problem := row.Number(len(columns) - 1); problem != table.OK {
				t.Fatalf("%s line %d: %v %v", c.path, row.Line, problem, row.Err)
			}
		}
		if rows != c.rows || len(columns) != c.columns || columns[len(columns)-1] != c.last {
			t.Errorf("%s: %d rows of %s", c.path, rows, table.List(columns))
		}
	}
}
