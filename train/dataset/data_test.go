package dataset_test

import (
	"testing"

	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/train/dataset"
)

// The row counts are those that pandas and NumPy give.
func TestPublicData(t *testing.T) {
	for _, c := range []struct {
		path, target                        string
		opts                                options
		environments, rows, inputs, classes int
	}{
		{"sensors/gas_turbine/gt_2011.csv", "nox", options{Ignore: []string{"CO"}}, 1, 7411, 9, 0},
		{"sensors/occupancy/datatraining.txt", "Occupancy", options{}, 1, 8143, 5, 2},
		{"sensors/occupancy/datatest2.txt", "Occupancy", options{Window: 10}, 1, 9743, 50, 2},
		{"sensors/airfoil/airfoil_self_noise.dat", "c6", options{Env: "c3"}, 6, 1503, 4, 0},
		{"mechanics/uniaxial-test.npz", "y", options{}, 1, 2000, 784, 0},
		{"mechanics/summary_psi_test_all.txt", "c13", options{}, 1, 10000, 10, 0},
		{"mechanics/fenics.csv", "energy", options{}, 1, 42, 6, 0},
		{"mechanics/mnist_img_test_first20.txt", "c400", options{}, 1, 20, 420, 0},
		{"epidemic/boarding-school-1978.csv", "in_bed", options{}, 1, 14, 1, 0},
		{"epidemic/italy-regions.csv", "deceduti", options{Env: "denominazione_regione", Date: "data"}, 21, 37401, 5, 0},
		{"epidemic/target-hospital-admissions.csv", "value", options{Env: "location"}, 53, 12154, 1, 0},
		{"epidemic/dpc-covid19-ita-andamento-nazionale.csv", "nuovi_positivi", options{}, 1, 1781, 16, 0},
	} {
		c.opts.Targets = []string{c.target}
		set, err := dataset.Load([]string{testenv.Data(t, c.path)}, c.opts)
		if err == nil {
			err = set.Check()
		}
		if err != nil {
			t.Errorf("%s: %v", c.path, err)
		} else if len(set.Environments) != c.environments || set.Rows() != c.rows || set.InputSize() != c.inputs || len(set.Classes) != c.classes {
			t.Errorf("%s: %d environments, %d rows, %d inputs, classes %q, notes %q", c.path, len(set.Environments), set.Rows(), set.InputSize(), set.Classes, set.Notes)
		}
	}
}
