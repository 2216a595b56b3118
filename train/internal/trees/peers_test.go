//go:build unix

package trees

import (
	"encoding/json"
	"os"
	"syscall"
	"testing"

	"github.com/holdfast/holdfast/internal/onnx"
)

// BenchmarkRequest fits what bench/trees/compare.py asks for, binning included,
// and writes its answers for the rows after Train.
func BenchmarkRequest(b *testing.B) {
	var request struct {
		Folder              string
		Rows, Train, Labels int
		Boosting            *Boosting
		Forest              *Forest
	}
	text := os.Getenv("HOLDFAST_TREES_REQUEST")
	if text == "" {
		b.Skip("run by make bench-trees-training")
	}
	if err := json.Unmarshal([]byte(text), &request); err != nil {
		b.Fatal(err)
	}
	data, err := os.ReadFile(request.Folder + "/columns")
	if err != nil {
		b.Fatal(err)
	}
	cells := (&onnx.Tensor{Type: onnx.Float, Dims: []int{len(data) / 4}, Data: data}).Floats()
	from := func(row int) Fill { return func(c int, dst []float32) { copy(dst, cells[c*request.Rows+row:]) } }
	columns := len(cells)/request.Rows - 1
	task := Task{Outputs: 1, Targets: cells[columns*request.Rows:][:request.Train]}
	if request.Labels > 0 {
		for _, y := range task.Targets {
			task.Labels = append(task.Labels, int32(y))
		}
		task.Outputs, task.Targets = request.Labels, nil
	}
	var e *Ensemble
	start := cpuSeconds(b)
	for b.Loop() {
		task.X = Bin(request.Train, columns, MaxBins, from(0))
		if request.Forest != nil {
			e = forest(b, *request.Forest, task)
		} else {
			e = boost(b, *request.Boosting, task).Ensemble
		}
	}
	b.ReportMetric((cpuSeconds(b)-start)/float64(b.N), "cpu-s")
	answers := e.Predict(task.X.Rebin(request.Rows-request.Train, from(request.Train)), nil)
	if err := os.WriteFile(request.Folder+"/answers", onnx.FloatTensor("", []int{len(answers)}, answers).Data, 0o600); err != nil {
		b.Fatal(err)
	}
}

func cpuSeconds(b testing.TB) float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}
