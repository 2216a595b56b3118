package main

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/holdfast/holdfast/internal/agenttest"
	"github.com/holdfast/holdfast/internal/updatetest"
	"github.com/holdfast/holdfast/train/dataset"
)

// messyFeed is a header and rows in the order of their arrival. A row's y is its place.
type messyFeed struct {
	header string
	rows   []string
	// whole gives the answer to each row whose window has no gap, missing value or wrong date.
	whole map[int]float32
}

func newMessyFeed(t *testing.T, random *rand.Rand, window int) messyFeed {
	change := []struct{ zone, at string }{
		{"Europe/Berlin", "2023-10-29T01:00:00Z"}, {"Europe/Berlin", "2024-03-31T01:00:00Z"},
		{"America/New_York", "2023-11-05T06:00:00Z"}, {"America/New_York", "2024-03-10T07:00:00Z"}, {"Australia/Sydney", "2024-04-06T16:00:00Z"},
	}[random.IntN(5)]
	zone, err := time.LoadLocation(change.zone)
	must(t, err)
	at, err := time.Parse(time.RFC3339, change.at)
	must(t, err)
	spelling := []struct{ header, layout string }{{"when", time.DateTime}, {"Date,Time", "2 Jan 2006,15:04"}, {"stamp", time.RFC3339}, {"year,month,day,hour,minute", "2006,1,2,15,4"}}[random.IntN(4)]
	type row struct {
		at     time.Time
		text   string
		answer float32 // or 0
	}
	var rows []row
	for g, group := range []string{"north,1", "north,2", "south,1"} {
		step := []time.Duration{10 * time.Minute, time.Hour}[random.IntN(2)]
		var inputs []float32
		// Mishaps keep clear of each other and of the change, where nobody could tell them apart.
		for i, calm := -40, 0; i < 40; i, calm = i+1, calm+1 {
			now := at.Add(time.Duration(i) * step).In(zone)
			shown, a, b := now, 1+random.IntN(99), 1+random.IntN(99)
			cell := fmt.Sprint(b)
			inputs = append(inputs, float32(a), float32(b))
			switch mishap := random.IntN(25); {
			case calm < 2 || i > -14 && i < 8 || i > 30 || mishap > 3:
			case mishap == 0:
				i, inputs, calm = i+1+random.IntN(3), nil, -1
				continue
			case mishap == 1:
				cell, inputs, calm = []string{"-200", "NA", ""}[random.IntN(3)], nil, -1
			default:
				shown, inputs, calm = now.AddDate(2*mishap-5, 0, 0), nil, -1
			}
			r := row{at: now.Add(time.Duration(g)), text: fmt.Sprintf("%s,%s,%d,%s", shown.Format(spelling.layout), group, a, cell)}
			for j := 0; len(inputs) >= 2*window && j < 2*window; j++ {
				r.answer += float32(j+1) * inputs[len(inputs)-2*window+j]
			}
			rows = append(rows, r)
		}
	}
	slices.SortFunc(rows, func(a, b row) int { return a.at.Compare(b.at) })
	feed := messyFeed{header: spelling.header + ",site,unit,a,b,y", whole: map[int]float32{}}
	for i, r := range rows {
		if feed.rows = append(feed.rows, fmt.Sprintf("%s,%d", r.text, i)); r.answer > 0 {
			feed.whole[i] = r.answer
		}
	}
	return feed
}

func TestTrainingPredictAndTheAgentAgree(t *testing.T) {
	t.Parallel()
	holdfast := filepath.Join(t.TempDir(), "holdfast")
	if out, err := exec.Command("go", "build", "-o", holdfast, "../holdfast").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for seed := range uint64(*agreeSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			window := 2 + random.IntN(4)
			feed := newMessyFeed(t, random, window)
			saved, place := slices.Clone(feed.rows), func(row int64) int { return int(row) }
			if random.IntN(2) == 0 {
				slices.Reverse(saved)
				place = func(row int64) int { return len(saved) - 1 - int(row) }
			}
			file := agenttest.File(t, "feed.csv", feed.header+"\n"+lines(saved))
			set, err := dataset.Load([]string{file}, dataset.Options{Features: []string{"a", "b"}, Window: window, Group: "site,unit", Missing: []string{"-200"}})
			must(t, err)
			trained, env := map[int]float32{}, set.Environments[0]
			for i := range env.Rows {
				for j, value := range env.Input(i) {
					trained[int(env.Target(i)[0])] += float32(j+1) * value
				}
			}
			for row, want := range feed.whole {
				if trained[row] != want {
					t.Fatalf("training has %v for %s, want %v", trained[row], feed.rows[row], want)
				}
			}
			expect := func(who string, row int, r agenttest.Record) {
				t.Helper()
				want := ""
				// This model passes a missing value on, and so has no answer.
				if answer, ok := trained[row]; ok && !math.IsNaN(float64(answer)) {
					want = fmt.Sprint(answer + float32(max(r.Version-1, 0)))
				}
				if r.Prediction.String() != want {
					t.Fatalf("%s gave %+v for %s, and training %q", who, r, feed.rows[row], want)
				}
			}

			model := agenttest.File(t, "model.onnx", string(updatetest.Model{Version: 1, Schema: &set.Schema}.Encode(t)))
			out, err := exec.Command(holdfast, "predict", model, file, "--format", "jsonl").Output()
			must(t, err)
			predicted := make([]agenttest.Record, len(saved))
			for line := range bytes.Lines(out) {
				r := agenttest.Parse(t, line)
				expect("predict", place(r.Row), r)
				predicted[place(r.Row)] = r
			}

			signer := updatetest.NewSigner(t)
			a := agenttest.New(t, oneSource+"[update]\nkeys = [%q]\nshadow_readings = 5", model, "stdin:", signer.Public).Start()
			cut := 20 + random.IntN(len(saved)/2)
			fmt.Fprint(a.Stdin, feed.header+"\n"+lines(feed.rows[:cut]))
			a.Records(cut)
			deliver(t, a, "next.onnx")(signer.Sign(updatetest.Model{Version: 2, Bias: 1, Schema: &set.Schema}))
			awaitLog(t, a, "update on trial")
			fmt.Fprint(a.Stdin, lines(feed.rows[cut:cut+40]))
			a.Records(cut + 40)
			fmt.Fprint(a.Stdin, lines(feed.rows[cut+40:]))
			records := a.Records(len(saved))
			for row, r := range records {
				expect("the agent", row, r)
				if p := predicted[row]; r.Status != p.Status || r.Reason != p.Reason || r.Date != p.Date || r.Group != p.Group || !strings.Contains(r.Group, "/") {
					t.Fatalf("the agent gave %+v and predict %+v", r, p)
				}
			}
			if records[len(records)-1].Version != 2 {
				t.Error("the update never answered")
			}
		})
	}
}

var agreeSeeds = flag.Int("agree-seeds", 12, "how many messy feeds go through training, predict and the agent")
