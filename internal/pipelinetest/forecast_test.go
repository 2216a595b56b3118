package pipelinetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/holdfast/holdfast/runtime/stream"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
)

// heated has a target that is 0.8 of what it was three rows before, plus the heating then, plus a bias.
func heated(seed uint64, rows int, bias float64) table {
	var heat, y [3]float64
	return draw("heat,y", seed, rows, func(random *rand.Rand, i int) []float64 {
		y[i%3] = 0.8*y[i%3] + heat[i%3] + bias + random.NormFloat64()/10
		heat[i%3] = random.NormFloat64()
		return []float64{heat[i%3], y[i%3]}
	})
}

func TestForecast(t *testing.T) {
	p := build(t, dataset.Options{Horizon: 3}, train.Options{Net: train.Linear(), Method: train.ERM}, heated(1, 600, 0), heated(2, 600, 0))
	if compared := p.Summary.Compared(); compared[1].Name != "no change" || compared[0].Mean(0) > 0.12 || math.Abs(compared[1].Mean(0)-1.06) > 0.1 {
		t.Errorf("training reports %+v", compared)
	}
	if e := p.evaluate(t, heated(3, 1000, 0)); e.Scored != 997 || *e.RMSE > 0.12 || math.Abs(*e.NoChange-1.06) > 0.1 || *e.Coverage < 0.85 {
		t.Errorf("%d rows have the RMSE %.3f and the coverage %.2f; no change has %.3f", e.Scored, *e.RMSE, *e.Coverage, *e.NoChange)
	}
	biased := heated(4, 1000, 0.5)
	if alone, taught := p.evaluate(t, biased), p.evaluate(t, biased, "y"); *alone.RMSE < 0.45 || *taught.RMSE > 0.15 {
		t.Errorf("under a bias the RMSE is %.3f, and with labels %.3f", *alone.RMSE, *taught.RMSE)
	}

	s, err := stream.New(p.model, stream.Options{LabelRows: 10})
	check(t, err)
	var last *stream.Record
	for i, row := range biased.rows[:300] {
		last, err = s.Predict(stream.Number("heat", row[0]), stream.Number("y", row[1]))
		check(t, err)
		if err := s.Label(int64(i), row[1:]); (err == nil) != (i >= 3) || s.Origin(int64(i)) != int64(max(i-3, -1)) {
			t.Fatalf("row %d was forecast at row %d, and its label gives %v", i, s.Origin(int64(i)), err)
		}
	}
	if miss := float64(last.Prediction[0]) - biased.rows[302][1]; math.Abs(miss) > 0.3 {
		t.Errorf("after late labels a forecast is off by %.2f", miss)
	}
}

func TestForecastsStayWithinGroupsAndGaps(t *testing.T) {
	// Two rooms take turns, and each lacks the hours 40 and 70 to 79. The target tells the room and the hour.
	text := []byte("time,room,y\n")
	for hour := range 120 {
		for room := 0; room < 2 && hour != 40 && hour/10 != 7; room++ {
			text = fmt.Appendf(text, "%s,r%d,%d\n", time.Date(2024, 1, 1, hour, 0, 0, 0, time.UTC).Format(time.RFC3339), room, 150*room+hour)
		}
	}
	path := filepath.Join(t.TempDir(), "rooms.csv")
	check(t, os.WriteFile(path, text, 0o600))
	const pairs = 2 * (109 - 3*5)
	for _, window := range []int{0, 2} {
		set, err := dataset.Load([]string{path}, dataset.Options{Targets: []string{"y"}, Group: "room", Horizon: 5, Window: window})
		check(t, err)
		e := &set.Environments[0]
		for i := range e.Rows {
			if now := slices.Max(e.Input(i)); e.Y[i] != now+5 || e.Present[i] != now {
				t.Fatalf("the input %v has the target %v", e.Input(i), e.Y[i])
			}
		}
		if want := pairs - 3*window; e.Rows != want {
			t.Errorf("there are %d examples, not %d", e.Rows, want)
		}
	}
	p := buildFrom(t, dataset.Options{Group: "room", Horizon: 5}, train.Options{Net: train.Linear(), Method: train.ERM}, path)
	e, err := p.stream(t).Evaluate(t.Context(), stream.File{Path: path, Columns: map[string]string{"y": "y"}})
	if check(t, err); e.Scored != pairs || *e.NoChange != 5 || *e.RMSE > 1 {
		t.Errorf("%d rows have the RMSE %.3f; no change has %.3f", e.Scored, *e.RMSE, *e.NoChange)
	}
}
