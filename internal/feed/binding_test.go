package feed_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime/schema"
)

var mixed = &schema.Schema{Features: []schema.Feature{{Name: "air_temp"}, {Name: "fuel", Categories: []string{"1", "Gás", "oil"}}}}

// encodeMessages returns each message's reading and faults, or "-" if it has no row.
func encodeMessages(t *testing.T, s *schema.Schema, header []string, messages ...string) string {
	t.Helper()
	d := table.NewDecoder(table.Options{Expect: feed.Inputs(s), Header: header})
	e, err := feed.Bind(s, feed.Names{Messages: true}, d.Columns())
	if err != nil {
		t.Fatal(err)
	}
	var results []string
	for _, message := range messages {
		result := "-"
		if row := d.Decode([]byte(message)); row != nil {
			var reading schema.Reading
			faults := e.Read(row, &reading)
			if result = fmt.Sprint(reading.Values); len(faults) > 0 {
				result = fmt.Sprint(faults[0].Feature, " ", faults[0].Problem)
			}
		}
		results = append(results, result)
	}
	return strings.Join(results, "/")
}

func TestMessages(t *testing.T) {
	grid := &schema.Schema{Grid: []int{2, 2}}
	positional := &schema.Schema{Features: []schema.Feature{{Name: "c3"}, {Name: "c2"}}}
	for _, c := range []struct {
		schema   *schema.Schema
		header   []string
		messages []string
		want     string
	}{
		{mixed, nil, []string{"{\n \"Fuel\": \"OIL\",\n \"Air Temp\": 2\n}", `{"air_temp":3,"fuel":"ga\u0301s"}`, `{"air_temp":4,"fuel":1.0}`}, "[2 0 0 1]/[3 0 1 0]/[4 1 0 0]"},
		{mixed, nil, []string{`{"fuel":"oil"}`, `{"air_temp":1,"fuel":"coal"}`, `{"air_temp":1,"fuel":null}`, `{"air_temp":1`}, "0 missing/1 unknown category/1 missing/0 unreadable"},
		{mixed, nil, []string{"boot ok", "1 2 3", "fuel;n;air_temp", "oil;7;2,5", "oil;7", "air_temp;fuel;n", "3;oil;7"}, "0 unreadable/0 unreadable/-/[2.5 0 0 1]/0 unreadable/-/[3 0 0 1]"},
		{mixed, []string{"fuel", "air_temp"}, []string{"5", "oil,2\r\n", "oil,3"}, "0 unreadable/[2 0 0 1]/[3 0 0 1]"},
		{grid, nil, []string{`{"x":[[1,2],[3,4]]}`, "[5,6,7,8]", "1,2,3,4", `{"x":[1,2,3]}`, `{"x":[1,2,3,4,5]}`, `{"x":[1,null,3,4]}`, "[1,,2,3,4]"},
			"[1 2 3 4]/[5 6 7 8]/[1 2 3 4]/0 wrong number of values/0 wrong number of values/0 missing/0 missing"},
		{positional, nil, []string{`{"x":[1,2,3]}`, "[4,5,6]", "7,8,9", "[1,2]", `{"c2":1,"c3":2}`}, "[3 2]/[6 5]/[9 8]/0 missing/[2 1]"},
	} {
		if got := encodeMessages(t, c.schema, c.header, c.messages...); got != c.want {
			t.Errorf("%q:\n got %s\nwant %s", c.messages, got, c.want)
		}
	}
}

func TestBinding(t *testing.T) {
	twins := &schema.Schema{Features: []schema.Feature{{Name: "t"}, {Name: "T"}}}
	for _, c := range []struct {
		schema  *schema.Schema
		columns string
		rename  map[string]string
		want    string
	}{
		{mixed, "fuel T", map[string]string{"air_temp": "t"}, "<nil>"},
		{twins, "T t", nil, "<nil>"},
		{twins, "T", nil, "needs both"},
		{mixed, "fuel T", nil, "no column air_temp, which the model needs: the columns are fuel, T"},
		{mixed, "fuel air_temp", map[string]string{"typo": "t"}, `no input "typo"`},
		{mixed, "fuel fuel air_temp", nil, "several columns"},
		{&schema.Schema{Grid: []int{3}}, "a b", nil, "reads 3 values"},
	} {
		if _, err := feed.Bind(c.schema, feed.Names{Rename: c.rename}, strings.Fields(c.columns)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %s", c.columns, err, c.want)
		}
	}
}

// repeating yields its rows for ever.
type repeating struct{ start, rows []byte }

func (r *repeating) Read(p []byte) (int, error) {
	if len(r.start) == 0 {
		r.start = r.rows
	}
	n := copy(p, r.start)
	r.start = r.start[n:]
	return n, nil
}

var forms = []struct{ name, open, cell, between, end string }{
	{"sensor", "", "%.5[2]g", ",", "\n"},
	{"float32", "", "%.8[2]g", ",", "\n"},
	{"float64", "", "%[2]v", ",", "\r\n"},
	{"exponent", "", "%.18[2]e", " ", "\n"},
	{"quoted", "", `"%.5[2]g"`, ",", "\n"},
	{"json", "{", `"c%d":%.5g`, ",", "}\n"},
}

// rowEncoder returns a function that reads one more row of 11 numbers, and a row's mean size.
func rowEncoder(tb testing.TB, form int) (next func(), size int64) {
	const rows, columns = 20_000, 11
	f, random := forms[form], rand.New(rand.NewPCG(5, 6))
	var text bytes.Buffer
	for range rows {
		cells := make([]string, columns)
		for i := range cells {
			cells[i] = fmt.Sprintf(f.cell, i+1, random.NormFloat64()*100)
		}
		text.WriteString(f.open + strings.Join(cells, f.between) + f.end)
	}
	r, err := table.NewReader(&repeating{rows: text.Bytes()}, table.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	e, err := feed.Bind(&schema.Schema{Grid: []int{columns}}, feed.Names{}, r.Columns())
	if err != nil {
		tb.Fatal(err)
	}
	var reading schema.Reading
	return func() {
		reading.Values = reading.Values[:0]
		if row, err := r.Next(); err != nil || len(e.Read(row, &reading)) > 0 {
			tb.Fatal(err, row.Err)
		}
	}, int64(text.Len() / rows)
}

func TestRowsDoNotAllocate(t *testing.T) {
	for i, form := range forms {
		next, _ := rowEncoder(t, i)
		if n := testing.AllocsPerRun(5000, next); n != 0 {
			t.Errorf("%s: %v allocations for a row", form.name, n)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	for i, form := range forms {
		b.Run(form.name, func(b *testing.B) {
			next, size := rowEncoder(b, i)
			b.SetBytes(size)
			for b.Loop() {
				next()
			}
		})
	}
}
