package dataset_test

import (
	"fmt"
	"log"

	"github.com/holdfast/holdfast/train/dataset"
)

func ExampleLoad() {
	set, err := dataset.Load([]string{"testdata/pumps.csv"}, dataset.Options{Targets: []string{"flow"}, Env: "site"})
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range set.Environments {
		fmt.Println(e.Name, e.Rows, e.Input(0), e.Target(0))
	}
	for _, note := range set.Notes {
		fmt.Println(note)
	}
	// Output:
	// north 2 [1450 2.5] [11.2]
	// south 2 [1380 2.2] [10.4]
	// not a feature, since it holds dates or times: Date
	// testdata/pumps.csv: skipped line 1, above the data: "Pump trials"
	// testdata/pumps.csv: estimating the column "Pressure" in 1 row, the first at line 6: "n/a" (missing)
}

func ExampleSet() {
	set := &dataset.Set{
		Schema: dataset.Schema{Features: []dataset.Feature{{Name: "load"}, {Name: "heat"}}, Targets: []string{"wear"}},
		Environments: []dataset.Environment{
			{Name: "summer", Rows: 2, X: []float32{1, 30, 2, 35}, Y: []float32{0.1, 0.3}},
			{Name: "winter", Rows: 1, X: []float32{2, 5}, Y: []float32{0.2}},
		},
	}
	fmt.Println(set.Check(), set.Rows(), set.Environments[0].Input(1))
	// Output: <nil> 3 [2 35]
}
