package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/agenttest"
)

// process is a plant with two lines, read each minute. From a change on it runs
// hotter, on a new grade, and its y is 8 higher than the old law says.
type process struct {
	random *rand.Rand
	// lag makes y follow the temperature of the reading before.
	lag   bool
	last  [2]float64
	truth []float64 // by id
}

func (p *process) rows(n int, changed bool) (rows [][]string) {
	for range n {
		id := len(p.truth)
		line, temp, hum, grade := id%2, 20+p.random.NormFloat64(), 50+5*p.random.NormFloat64(), []string{"coarse", "fine"}[p.random.IntN(2)]
		y := hum/2 + p.random.NormFloat64()/5
		if changed {
			temp, grade, y = temp+10, "-special", y+8
		}
		if p.lag {
			y += 2 * p.last[line]
		} else {
			y += 2 * temp
		}
		p.last[line], p.truth = temp, append(p.truth, y)
		at := time.Date(2026, 2, 11, 0, id/2, 0, 0, time.UTC)
		rows = append(rows, []string{at.Format("02/01/2006 15:04"), []string{"east", "west"}[line], fmt.Sprint(id), fmt.Sprintf("%.3f", temp), fmt.Sprintf("%.3f", hum), grade, fmt.Sprintf("%.3f", y)})
	}
	return rows
}

func writeTable(t *testing.T, path string, rows [][]string) {
	var text bytes.Buffer
	must(t, csv.NewWriter(&text).WriteAll(rows))
	must(t, os.WriteFile(path, text.Bytes(), 0o600))
}

func TestFromAnAlarmToAnInstalledModel(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "holdfast")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "../holdfast").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for name, flags := range map[string]string{"columns": "--env line --date stamp", "windows": "--group line --date stamp --window 3"} {
		t.Run(name, func(t *testing.T) {
			dir, p := t.TempDir(), &process{random: rand.New(rand.NewPCG(7, 8)), lag: name == "windows", last: [2]float64{20, 20}}
			holdfast := func(line string) string {
				t.Helper()
				command := exec.Command(program, strings.Fields(line)...)
				command.Dir, command.Stderr = dir, t.Output()
				out, err := command.Output()
				must(t, err)
				return string(out)
			}
			train := " --target y --net linear --method erm " + flags
			writeTable(t, dir+"/old.csv", append([][]string{{"stamp", "line", "id", "temp", "hum", "grade", "y"}}, p.rows(6000, false)...))
			holdfast("train old.csv --out first" + train)
			holdfast("export first")
			keys := holdfast("firmware keygen")

			// The device has its own name for the temperature, and for the groups of a model that knows them.
			unit := map[bool]string{false: "line", true: "unit"}[p.lag]
			a := agenttest.New(t, "column.temp = 't'\ngroup = '%s'\nkeep = ['id']\n"+oneSource+"%sprobation_time = '0s'", unit, dir+"/first/model.onnx", "stdin:", keys)
			send := func(n int, changed bool) []agenttest.Record {
				before := len(a.Records(0))
				for _, row := range p.rows(n, changed) {
					fmt.Fprintf(a.Stdin, `{"stamp":%q,%q:%q,"id":%s,"t":%s,"hum":%s,"grade":%q}`+"\n", row[0], unit, row[1], row[2], row[3], row[4], row[5])
				}
				return a.Records(before + n)[before:]
			}
			meanError := func(records []agenttest.Record) (sum float64) {
				for _, r := range records {
					prediction, err := r.Prediction.Float64()
					must(t, err)
					sum += math.Abs(prediction - p.truth[r.ID])
				}
				return sum / float64(len(records))
			}
			a.Start()
			send(400, false)
			shifted := send(1500, true)[100:]
			if episodes := report(t, a).Pipelines[0].Episodes; episodes[0].Cause != "shift" || episodes[0].End != "" {
				t.Fatalf("the alarms are %+v", episodes)
			}
			a.Stop()

			text, err := os.ReadFile(filepath.Join(a.State, "flagged/model.csv"))
			must(t, err)
			flagged, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
			must(t, err)
			for _, row := range flagged[1:] {
				id, err := strconv.Atoi(row[slices.Index(flagged[0], "id")])
				if must(t, err); row[slices.Index(flagged[0], "row")] != fmt.Sprint(id-6000) {
					t.Fatalf("%q has the wrong row", row)
				}
				row[slices.Index(flagged[0], "y")] = fmt.Sprint(p.truth[id])
			}
			writeTable(t, dir+"/flagged.csv", flagged)
			holdfast("train flagged.csv --out alone" + train)
			holdfast("export alone")
			holdfast("predict alone/model.onnx old.csv") // so it reads no column of the agent's
			holdfast("train old.csv flagged.csv --out second" + train)
			holdfast("export second")
			must(t, os.MkdirAll(filepath.Join(a.State, "inbox"), 0o750))
			holdfast("firmware sign second/model.onnx --renew --out " + filepath.Join(a.State, "inbox/model.onnx"))

			awaitLog(t, a.Start(), "update on trial")
			for range 5 {
				send(60, true)
			}
			awaitLog(t, a, "passed probation")
			after := send(100, true)
			t.Logf("the mean error was %.2f, and is now %.2f", meanError(shifted), meanError(after))
			if meanError(shifted) < 3 || meanError(after) > 0.6 || after[0].Version <= shifted[0].Version {
				t.Errorf("got %+v", after[0])
			}

			holdfast(fmt.Sprintf("firmware rollback %d --task y --out %s/inbox/recall", after[0].Version, a.State))
			awaitLog(t, a, "update recalled")
			if back := send(10, true); back[0].Version != shifted[0].Version {
				t.Errorf("after the rollback: %+v", back[0])
			}
		})
	}
}
