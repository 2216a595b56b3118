package table_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/feed"
)

// long writes reports such as "a@60=5" as a table. Without a value, a report holds its own time.
func long(reports string) string {
	text := "sensor,value,time\n"
	for report := range strings.FieldsSeq(reports) {
		name, rest, _ := strings.Cut(report, "@")
		at, value, valued := strings.Cut(rest, "=")
		if !valued {
			value = at
		}
		seconds, _ := strconv.ParseFloat(at, 64)
		text += fmt.Sprintf("%s,%s,%s\n", name, value, time.UnixMilli(1714557600000+int64(1000*seconds)).UTC().Format(time.RFC3339Nano))
	}
	return text
}

func TestAlignment(t *testing.T) {
	for _, c := range []struct {
		name, reports, want string
		maxAge              time.Duration
	}{
		{"in turns", "a@0 b@20 a@60 b@80 a@120 b@140", "0 20/60 80/120 140", 0},
		{"a slow sensor", "a@0 b@1 a@60 a@120 b@121 a@180 a@240 b@241 a@300", "0 1/60 1/120 121/180 121/240 241/300 241", 0},
		{"a lost report", "a@0 b@1 a@60 b@61 b@121 a@180 b@181 a@240 b@241", "0 1/60 61/60 121/180 181/240 241", 0},
		{"a sensor stops", "a@0 b@1 a@60 b@61 a@120 a@180 a@240 a@300 b@301 a@360 b@361", "0 1/60 61/120 61/180 61/missing/missing/300 301/360 361", 0},
		{"all stop", "a@0 b@1 a@60 b@61 a@9000 b@9001 a@9060 b@9061", "0 1/60 61/9000 9001/9060 9061", 0},
		{"a limit on age", "a@0 b@1 a@60 b@61 a@120 a@180 b@181", "0 1/60 61/missing/180 181", 30 * time.Second},
		{"a switch reports only changes", "a@0 b@0=on a@10 b@10=off a@20 a@30 a@40 a@50 a@60", "0 1/10 0/20 0/30 0/40 0/50 0/60 0", 0},
		{"sent twice", "a@0 a@0 b@1 a@60 b@61", "0 1/60 61", 0},
	} {
		s := served{schema: model("a", "b"), names: feed.Names{MaxAge: c.maxAge}}
		text := long(c.reports)
		for way, got := range map[string]string{"file": s.stream(text, true), "pipe": s.stream(text, false), "messages": s.messages(text)} {
			if got != c.want {
				t.Errorf("%s, as a %s:\n got %s\nwant %s", c.name, way, got, c.want)
			}
		}
	}
}

func TestATargetIsUsedOnceAndWithEarlierInputs(t *testing.T) {
	s := served{schema: model("a", "b"), names: feed.Names{Truth: true}}
	s.schema.Targets = []string{"y"}
	for reports, want := range map[string]string{
		"a@0 b@1 y@2 a@60 b@61 a@120 b@121 y@150": "0 1 2/60 61 NaN/120 121 150",
		"a@0 b@1 a@60 y@62 b@65":                  "0 1 NaN/60 1 62/60 65 NaN",
		"y@0 b@0.25 a@0.5 y@60 a@60.5 b@60.75":    "0.5 0.25 0/60.5 60.75 60",
	} {
		if got := s.stream(long(reports), true); got != want {
			t.Errorf("%s:\n got %s\nwant %s", reports, got, want)
		}
	}
}

// Each report holds its own time, so a row shows how old each of its values is.
func TestRowsHoldTheLatestPastInAnyOrderOfLines(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	s := served{schema: model("a", "b", "c")}
	for range 100 {
		var reports []string
		var times [3][]int
		for i, name := range []string{"a", "b", "c"} {
			for at, step := 3*random.IntN(20)+i, 3*(1+random.IntN(30)); at < 1500; at += step * (1 + random.IntN(8)/7) {
				reports, times[i] = append(reports, fmt.Sprint(name, "@", at)), append(times[i], at)
			}
		}
		want := s.stream(long(strings.Join(reports, " ")), true)
		answered := 0
		for row := range strings.SplitSeq(want, "/") {
			var at [3]int
			if n, _ := fmt.Sscan(row, &at[0], &at[1], &at[2]); n < 3 {
				continue
			}
			answered++
			for i := range at {
				if next, _ := slices.BinarySearch(times[i], slices.Max(at[:])+1); times[i][next-1] != at[i] {
					t.Fatalf("the row %s passes over the report at %d", row, times[i][next-1])
				}
			}
		}
		random.Shuffle(len(reports), func(i, j int) { reports[i], reports[j] = reports[j], reports[i] })
		if got := s.stream(long(strings.Join(reports, " ")), true); got != want || answered < 10 {
			t.Fatalf("%d rows:\n%s\nand from shuffled lines:\n%s", answered, want, got)
		}
	}
}

func TestLongTablesKeepPlacesApart(t *testing.T) {
	s := served{schema: model("a", "b")}
	const sites = "time,site,name,value\n10:00,N,a,1\n10:00,S,a,2\n10:00,S,b,3\n10:00,N,b,4\n10:01,S,a,5\n10:01,N,a,6\n10:01,N,b,7\n10:01,S,b,8\n"
	if got := s.stream(sites, true) + "|" + s.messages(sites); got != "2 3/1 4/6 7/5 8|2 3/1 4/6 7/5 8" {
		t.Errorf("sites with the same sensors: %s", got)
	}
	const devices = "time,device,name,value\n10:00,N,a,1\n10:00,S,b,2\n10:01,N,a,3\n10:01,S,b,4\n"
	if got := s.stream(devices, true) + "|" + s.messages(devices); got != "1 2/3 4|1 2/3 4" {
		t.Errorf("a device for each sensor: %s", got)
	}
}

func TestSayingWhatIsLong(t *testing.T) {
	const text = "time,box,what,low,high,unit,quality\n10:00,p,a,1.5,2.5,V,Good\n10:00,q,a,3.5,4.5,V,Good\n10:01,p,a,5.5,6.5,V,Bad\n10:01,q,a,7.5,8.5,V,Good\n"
	for _, c := range []struct{ inputs, long, text, want string }{
		{"p.a q.a", "box,what,high", text, "2.5 4.5/missing"},
		{"low", "", text, "1.5/3.5/5.5/7.5"},
		{"value", "", long("a@1 b@2"), "1/2"},
		{"a b", "none", long("a@1 b@2"), "no column a, b, which the model needs: the columns are sensor, value, time"},
		{"a", "sensor,typo", long("a@1"), `no column "typo": the columns are sensor, value, time`},
		{"p.a", "box,what,low", strings.Replace(text, "V,Bad", "mV,Good", 1), `line 4: the unit of "p.a" changes from "V" to "mV": convert its values to one unit`},
		{"a", "", long("a@1=1 a@1=2 a@2=3 a@2=4"), `line 3: as a long table, it has several values of "a" at one time: name the column that tells them apart with --group, or pass --long none`},
	} {
		s := served{schema: model(strings.Fields(c.inputs)...), names: feed.Names{Long: c.long}}
		if got := s.stream(c.text, true); got != c.want {
			t.Errorf("%s with %q:\n got %s\nwant %s", c.inputs, c.long, got, c.want)
		}
	}
}
