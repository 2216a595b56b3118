package dataset_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/train/dataset"
)

type options = dataset.Options

// save writes files named a, b... In their text a space is a line end.
func save(tb testing.TB, texts ...string) []string {
	tb.Helper()
	folder := tb.TempDir()
	var paths []string
	for i, text := range texts {
		if !strings.HasPrefix(text, "PK") {
			text = strings.ReplaceAll(text, " ", "\n")
		}
		paths = append(paths, filepath.Join(folder, string(rune('a'+i))+".csv"))
		if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	return paths
}

// show writes a set as its inputs, its targets, and each environment's examples.
func show(t *testing.T, set *dataset.Set) string {
	t.Helper()
	if err := set.Check(); err != nil {
		t.Error(err)
	}
	var b strings.Builder
	for _, f := range set.Features {
		b.WriteString(strings.TrimSuffix(fmt.Sprint(f.Name, f.Categories), "[]") + " ")
	}
	if set.Grid != nil {
		fmt.Fprint(&b, set.Grid, " ")
	}
	b.WriteString(strings.TrimSuffix(fmt.Sprint("> ", strings.Join(set.Targets, " "), set.Classes), "[]"))
	for _, e := range set.Environments {
		fmt.Fprint(&b, " | ", e.Name, ":")
		for i := range e.Rows {
			fmt.Fprintf(&b, " %v%v", e.Input(i), e.Target(i))
		}
	}
	return b.String()
}

func npz(t *testing.T, xShape []int, x []float32, y ...float32) string {
	t.Helper()
	var b bytes.Buffer
	arrays := map[string]*array.Array{"x": {Shape: xShape, Data: x}}
	if y != nil {
		arrays["y"] = &array.Array{Shape: []int{xShape[0], len(y) / xShape[0]}, Data: y}
	}
	if err := array.WriteNPZ(&b, arrays); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestLoad(t *testing.T) {
	nan := float32(math.NaN())
	type files = []string
	for _, c := range []struct {
		name       string
		files      files
		opts       options
		want, note string
	}{
		{"files are environments, matched by name", files{"u,v,y 1,2,3", "Y;V;U;extra 6,5;5;4;9"}, options{},
			"u v > y | a: [1 2][3] | b: [4 5][6.5]", "does not have it: extra"},
		{"environments across files", files{"e,x,y p,1,2 q,3,4 p,5,6", "e,x,y Q1,7,8 q,9,10 ,1,1"}, options{Env: "e"},
			"x > y | p: [1][2] [5][6] | q: [3][4] [9][10] | Q1: [7][8]", `1 row for the column "e"`},
		{"several targets, features in the order given", files{"a,b,c,d 1,2,3,4 5,6,7,8"}, options{Targets: []string{"D", "a"}, Features: []string{"c", "b"}},
			"c b > d a | a: [3 2][4 1] [7 6][8 5]", ""},
		{"text", files{"k,y oil,Hot gas,cold Oil,hot"}, options{},
			"k[gas oil] > y[cold Hot] | a: [0 1][1] [1 0][0] [0 1][1]", ""},
		{"text that is not UTF-8", files{"x,y 1,\xe4\xe0 2,\xed\xe5"}, options{}, `x > y[\xe4\xe0 \xed\xe5] | a: [1][0] [2][1]`, ""},
		{"words without a header", files{"p,x q,z"}, options{Targets: []string{"c2"}}, "c1[p q] > c2[x z] | a: [1 0][0] [0 1][1]", ""},
		{"details that mention the target", files{"Target,y, Rows,2, u,at,y 1,18.00.00,2 3,19.30.00,4"}, options{Targets: []string{"y"}},
			"u > y | a: [1][2] [3][4]", "dates or times: at"},
		{"0 and 1 are classes", files{"x,y 5,1.0 6,0 7,oops 8,1"}, options{},
			"x > y[0 1] | a: [5][1] [6][0] [8][1]", `line 4: "oops"`},
		{"0 and 1 regressed", files{"x,y 5,1 6,0"}, options{Task: dataset.Regress}, "x > y | a: [5][1] [6][0]", ""},
		{"numbered classes", files{"x,y 5,10 6,9"}, options{Task: dataset.Classify}, "x > y[9 10] | a: [5][1] [6][0]", ""},
		{"no features", files{"id,when,k,site,x,y 7,2024-01-01,3,p,1,2 9,2024-01-02,3,p,3,4", "id,when,k,site,x,y 1,2024-01-01,3,q,5,6"}, options{},
			"x > y | a: [1][2] [3][4] | b: [5][6]", "names the environment: site"},
		{"a lone counter is a feature", files{"time,y 1,5 2,7"}, options{}, "time > y | a: [1][5] [2][7]", ""},
		{"a counter beside others is not", files{"time,u,y 1,4,5 2,3,7"}, options{}, "u > y | a: [4][5] [3][7]", "counts rows or time (--features can keep it): time"},
		{"bad cells", files{"x,y 1,2 about3,4 5,-99 7 8,9 2,3"}, options{Missing: []string{"-99"}},
			"x > y | a: [1][2] [8][9] [2][3]", "1 unreadable line"},
		{"sorted by date", files{"d,x,y 02/01/2024,2,5 13/01/2024,3,6 01/01/2024,1,4"}, options{Date: "d"},
			"x > y | a: [1][4] [2][5] [3][6]", ""},
		{"windows stop at bad rows, not at missing labels", files{"x,y 1,5 2, 3,6 ,7 4,8 5,9 bad 6,2 7,3"}, options{Window: 2},
			"x > y | a: [2 3][6] [4 5][9] [6 7][3]", ""},
		{"windows stop at files", files{"e,x,y p,1,5 p,2,6", "e,x,y p,3,7 p,4,8"}, options{Window: 2, Env: "e"},
			"x > y | p: [1 2][6] [3 4][8]", ""},
		{"windows keep to a group", files{"g,x,y p,1,5 q,2,6 p,3,7 q,4,8 p,5,9"}, options{Window: 2, Group: "g"},
			"x > y | a: [1 3][7] [3 5][9] [2 4][8]", ""},
		{"changes that float32 loses", files{"x,y 1000000001,5 1000000000,6"}, options{}, "x > y | a: [0][5] [-1][6]", ""},
		{"common long steps are no gaps", files{"d,x,y 2024-01-01,1,5 2024-01-02,2,6 2024-01-05,3,7 2024-01-08,4,8"}, options{Window: 3},
			"x > y | a: [1 2 3][7] [2 3 4][8]", "dates"},
		{"windows are oldest first unasked", files{"d,x,y 2024-01-03,3,7 2024-01-02,2,6 2024-01-01,1,5"}, options{Window: 2},
			"x > y | a: [1 2][6] [2 3][7]", `sorted by "d"`},
		{"windows stop at gaps in dates", files{"d,x,y 2024-01-01,1,5 2024-01-02,2,6 2024-01-05,3,7 2024-01-06,4,8"}, options{Window: 2},
			"x > y | a: [1 2][6] [3 4][8]", "1 gap"},
		{"a grid in JSON", files{`{"x":[[1,2,3],[4,5,6]],"y":7} {"x":[[1]],"y":8}`}, options{},
			"[2 3] > y | a: [1 2 3 4 5 6][7]", "wrong number of values"},
		{"a grid in arrays", files{npz(t, []int{3, 1, 2}, []float32{1, 2, nan, 4, 5, 6}, 1, 1, 0)}, options{},
			"[1 2] > y[0 1] | a: [1 2][1] [5 6][0]", "left out 1 row"},
		{"columns in arrays", files{npz(t, []int{2, 3}, []float32{1, 2, 3, 4, 5, 6}, 7, 8, 9, 10)}, options{Features: []string{"c3", "c1"}},
			"c3 c1 > y1 y2 | a: [3 1][7 8] [6 4][9 10]", ""},
	} {
		set, err := dataset.Load(save(t, c.files...), c.opts)
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if got := show(t, set); got != c.want || !strings.Contains(strings.Join(set.Notes, "\n"), c.note) {
			t.Errorf("%s:\n got %s %q\nwant %s %q", c.name, got, set.Notes, c.want, c.note)
		}
	}
}

func TestLoadAs(t *testing.T) {
	trained := dataset.Schema{
		Features: []dataset.Feature{{Name: "k", Categories: []string{"gas", "oil"}}, {Name: "x"}},
		Targets:  []string{"y"}, Classes: []string{"cold", "hot"}, Missing: []string{"-1"},
	}
	foreign := dataset.Schema{Grid: []int{1, 2}}
	for _, c := range []struct {
		schema     dataset.Schema
		file, want string
	}{
		{trained, "y,X,k HOT,1,oil hot,-1,oil warm,2,oil hot,3,coal", "k[gas oil] x > y[cold hot] | a: [0 1 1][1]"},
		{foreign, "p,q 1,2", "[1 2] >  | a: [1 2][]"},
		{foreign, npz(t, []int{1, 2}, []float32{1, 2}), "[1 2] >  | a: [1 2][]"},
	} {
		set, err := dataset.LoadAs(c.schema, save(t, c.file), options{})
		if err != nil {
			t.Error(err)
		} else if got := show(t, set); got != c.want {
			t.Errorf(" got %s\nwant %s", got, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	var many strings.Builder
	for i := range 1001 {
		fmt.Fprintf(&many, " v%d,%d,%d", i, i*i, i)
	}
	for _, c := range []struct {
		file, want string
		opts       options
	}{
		{"a,b 1,2", "--target: the columns are a, b", options{}},
		{"d,x,y 2024-01-02,3,7 2024-01-02,2,6 2024-01-01,1,5 2024-01-01,4,5", "--group", options{Window: 2}},
		{"x,y 1,2", `no column "z"`, options{Targets: []string{"z"}}},
		{"x,y 1,2", `no column "z"`, options{Ignore: []string{"z"}}},
		{"x,y 1,2", "both a feature and a target", options{Features: []string{"y"}}},
		{"x,x,y 1,2,3 4,5,6", "several columns", options{}},
		{"x,y", "no data rows", options{}},
		{"x,y 1,2 1,3", "never changes: x", options{}},
		{"x,y 1,p 2,p", "only the class p", options{}},
		{"x,y 1,p 2,q", "holds text", options{Task: dataset.Regress}},
		{"x\ty 1,234\t5 2\t6", "1,234 on line 2", options{}},
		{"d,x,y 01/02/2024,1,2 02/02/2024,3,4", "day or the month", options{Date: "d"}},
		{"x,y 1,2 3,4", "no 3 usable rows in succession", options{Window: 3}},
		{"e,x,y" + many.String(), "1,000 environments", options{Env: "e"}},
		{"e,x,y" + many.String(), "1,000 different texts", options{Features: []string{"e"}}},
		{"e,x,y" + many.String(), "1,000 classes", options{Task: dataset.Classify}},
		{npz(t, []int{1, 2}, []float32{1, 2}), `no array "y"`, options{}},
	} {
		if _, err := dataset.Load(save(t, c.file), c.opts); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func numericTable(rows, columns int) string {
	random := rand.New(rand.NewPCG(1, 2))
	text := []byte("y")
	for i := range columns - 1 {
		text = fmt.Append(text, ",x", i)
	}
	for i := range rows * columns {
		text = strconv.AppendFloat(append(text, " ,"[min(i%columns, 1)]), random.NormFloat64(), 'f', 4, 64)
	}
	return string(text)
}

func TestWindowsTakeNoMoreMemoryThanRows(t *testing.T) {
	const rows, columns = 50_000, 50
	paths := save(t, numericTable(rows, columns))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	set, err := dataset.Load(paths, options{Window: 100})
	runtime.ReadMemStats(&after)
	if err != nil || set.Rows() != rows-99 {
		t.Fatal(err)
	}
	if ratio := float64(after.TotalAlloc-before.TotalAlloc) / (rows * columns * 4); ratio > 1.6 {
		t.Errorf("allocated %.2f times the size of the values", ratio)
	}
}

func BenchmarkLoad(b *testing.B) {
	text := numericTable(100_000, 50)
	paths := save(b, text)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := dataset.Load(paths, options{}); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAWindowedSchemaRemembersItsSeries(t *testing.T) {
	const inTurns = "d,u,x,y 2024-01-01,A,1,5 2024-01-01,B,2,6 2024-01-02,A,3,7 2024-01-02,B,4,8"
	const inBlocks = "d,u,x,y 2024-01-01,A,1,5 2024-01-02,A,3,7 2024-01-01,B,2,6 2024-01-02,B,4,8"
	for _, c := range []struct {
		text string
		opts options
		want string
	}{
		{inTurns, options{Window: 2, Date: "d", Group: "u"}, "d,u,[{57600 86400 129600}]"},
		{"d,x,y 2024-01-02,3,7 2024-01-01,1,5", options{Window: 2}, "d,,[{57600 86400 129600}]"},
		{inTurns, options{Window: 2, Env: "u"}, "d,u,[{57600 86400 129600}]"},
		{inBlocks, options{Window: 2, Env: "u"}, "d,,[{57600 86400 129600}]"},
		{inTurns, options{Date: "d", Group: "u"}, ",,[]"},
		{inTurns, options{Window: 2, Date: "none", Group: "u"}, "none,u,[]"},
		{"month,hour,y 2024-03,23,5 2024-03,0,6 2024-03,1,7 2024-03,2,8", options{Window: 2}, "none,,[]"},
		{"hours,x,y 3,1,5 1,2,6 4,3,7 2,4,8", options{Window: 2, Ignore: []string{"hours"}}, "none,,[]"},
	} {
		set, err := dataset.Load(save(t, c.text), c.opts)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%s,%s,%g", set.Date, set.Group, set.Paces); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.opts, got, c.want)
		}
	}
}
