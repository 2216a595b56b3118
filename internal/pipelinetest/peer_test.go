package pipelinetest

import (
	"encoding/json"
	"math"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/export"
	"github.com/holdfast/holdfast/internal/testenv"
	"github.com/holdfast/holdfast/train/dataset"
)

func TestONNXRuntimeGivesTheSameAnswersWithHistoryAndWithGaps(t *testing.T) {
	pair := func(seed uint64, rows int) table {
		both, other := lagging(seed, rows), lagging(seed+100, rows)
		for i, row := range both.rows {
			both.rows[i] = []float64{row[0], row[0] + other.rows[i][0], row[1] + math.Abs(other.rows[i][1])}
		}
		both.header = "a,b,y"
		return both
	}
	dir, test := t.TempDir(), pair(3, 200)
	python := testenv.Python(t, "testdata/peer.py", "../../docs/export.md", filepath.Join(dir, export.Int8File), test.save(t))
	p := build(t, dataset.Options{Series: true}, quick, pair(1, 600), pair(2, 600))
	check(t, p.Write(dir))
	out, err := python.Output()
	check(t, err)
	var answers [2][]float32
	check(t, json.Unmarshal(out, &answers))
	session, alone := p.model.NewSession(), make([]float32, 1)
	for i, r := range p.replay(t, test) {
		for j := range r.Values {
			if (2*i+j)%5 == 0 {
				r.Values[j] = float32(math.NaN())
			}
		}
		check(t, session.Run(alone, r.Values))
		if max(math.Abs(float64(r.Prediction[0]-answers[0][i])), math.Abs(float64(alone[0]-answers[1][i]))) > 1e-3 {
			t.Fatalf("row %d: we answer %v and %v, and ONNX Runtime %v and %v", i, r.Prediction, alone, answers[0][i], answers[1][i])
		}
	}
}
