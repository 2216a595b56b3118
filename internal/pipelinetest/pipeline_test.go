// Package pipelinetest takes tables through training, export and a stream, as a user would.
package pipelinetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/export"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/stream"
	"github.com/holdfast/holdfast/train"
	"github.com/holdfast/holdfast/train/dataset"
)

// table has the target in its last column. NaN is an empty cell.
type table struct {
	header string
	rows   [][]float64
}

func draw(header string, seed uint64, rows int, row func(random *rand.Rand, i int) []float64) table {
	t, random := table{header: header}, rand.New(rand.NewPCG(seed, 7))
	for i := range rows {
		t.rows = append(t.rows, row(random, i))
	}
	return t
}

// with returns a copy in which each row has been changed.
func (t table) with(change func(i int, row []float64)) table {
	changed := table{header: t.header}
	for i, row := range t.rows {
		changed.rows = append(changed.rows, slices.Clone(row))
		change(i, changed.rows[i])
	}
	return changed
}

func (t table) save(tb testing.TB) string {
	tb.Helper()
	text := []byte(t.header)
	for _, row := range t.rows {
		for j, value := range row {
			if text = append(text, "\n,"[min(j, 1)]); !math.IsNaN(value) {
				text = fmt.Appendf(text, "%.14g", value)
			}
		}
	}
	path := filepath.Join(tb.TempDir(), "rows.csv")
	check(tb, os.WriteFile(path, text, 0o600))
	return path
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// quick is a whole search, with short descents.
var quick = train.Options{Recipe: train.Recipe{Steps: 150}}

// product is a trained and exported model.
type product struct {
	*train.Run
	*export.Result
	model *runtime.Model
}

func build(tb testing.TB, data dataset.Options, o train.Options, sites ...table) product {
	tb.Helper()
	var paths []string
	for _, site := range sites {
		paths = append(paths, site.save(tb))
	}
	return buildFrom(tb, data, o, paths...)
}

func buildFrom(tb testing.TB, data dataset.Options, o train.Options, paths ...string) product {
	tb.Helper()
	if data.Task != dataset.Anomaly {
		data.Targets = []string{"y"}
	}
	set, err := dataset.Load(paths, data)
	check(tb, err)
	o.Dir = tb.TempDir()
	_, err = train.Fit(tb.Context(), set, o)
	check(tb, err)
	var p product
	p.Run, err = train.Open(o.Dir)
	check(tb, err)
	p.Result, err = export.Export(tb.Context(), export.FromRun(p.Run), export.Options{})
	check(tb, err)
	p.model, err = runtime.Load(p.Int8)
	check(tb, err)
	return p
}

func (p product) says(tb testing.TB, want string) {
	tb.Helper()
	if said := strings.Join(slices.Concat(p.Summary.Notes, p.Summary.Reasons), "\n"); !strings.Contains(said, want) {
		tb.Errorf("%q is not in:\n%s", want, said)
	}
}

func (p product) stream(tb testing.TB) *stream.Stream {
	tb.Helper()
	s, err := stream.New(p.model, stream.Options{})
	check(tb, err)
	return s
}

func (p product) replay(tb testing.TB, t table) []stream.Record {
	tb.Helper()
	return p.replayPath(tb, t.save(tb))
}

func (p product) replayPath(tb testing.TB, path string) (records []stream.Record) {
	tb.Helper()
	s := p.stream(tb)
	source, err := s.Open(stream.File{Path: path})
	check(tb, err)
	defer source.Close()
	check(tb, s.Replay(tb.Context(), source, func(r *stream.Record) error {
		records = append(records, stream.Record{})
		r.CopyTo(&records[len(records)-1])
		return nil
	}, nil))
	return records
}

func (p product) evaluate(tb testing.TB, t table, labels ...string) *stream.Evaluation {
	tb.Helper()
	e, err := p.stream(tb).Evaluate(tb.Context(), stream.File{Path: t.save(tb), Labels: labels})
	check(tb, err)
	return e
}

// plain has a target of a + 2b, with a noise of 0.1.
func plain(seed uint64, rows int) table {
	return draw("a,b,y", seed, rows, func(random *rand.Rand, _ int) []float64 {
		a, b := random.NormFloat64(), random.NormFloat64()
		return []float64{a, b, a + 2*b + random.NormFloat64()/10}
	})
}

// lagging has a target that follows its input slowly.
func lagging(seed uint64, rows int) table {
	var x, y float64
	return draw("x,y", seed, rows, func(random *rand.Rand, _ int) []float64 {
		x = 0.95*x + 0.3*random.NormFloat64()
		y += (x - y) / 8
		return []float64{x, y + random.NormFloat64()/20}
	})
}

func width(r stream.Record) float64 { return float64(r.Upper[0] - r.Lower[0]) }

func meanWidth(records []stream.Record) (mean float64) {
	for _, r := range records {
		mean += width(r) / float64(len(records))
	}
	return mean
}
