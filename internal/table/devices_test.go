package table_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/internal/table/tabletest"
	"github.com/holdfast/holdfast/runtime/schema"
)

func model(inputs ...string) *schema.Schema {
	s := &schema.Schema{}
	for _, name := range inputs {
		s.Features = append(s.Features, schema.Feature{Name: name})
	}
	return s
}

// served reads text for a model, in each of the ways that it may come, and shows the readings.
type served struct {
	schema *schema.Schema
	names  feed.Names
	header []string
}

func (s served) show(b *feed.Binding, row *table.Row) string {
	var r schema.Reading
	if faults := b.Read(row, &r); len(faults) > 0 {
		return faults[0].Problem.String()
	}
	return strings.Trim(fmt.Sprint(b.AppendTruth(r.Values, row)[:len(r.Values)+len(s.schema.Targets)]), "[]")
}

func (s served) stream(text string, whole bool) string {
	opts := s.names.Options(s.schema)
	opts.Whole = whole
	r, err := table.NewReader(iotest.OneByteReader(strings.NewReader(text)), opts)
	if err != nil {
		return err.Error()
	}
	b, err := feed.Bind(s.schema, s.names, r.Columns())
	if err != nil {
		return err.Error()
	}
	var shown []string
	for row, err := r.Next(); err == nil; row, err = r.Next() {
		shown = append(shown, s.show(b, row))
	}
	return strings.Join(shown, "/")
}

func (s served) messages(text string) string {
	s.names.Messages = true
	opts := s.names.Options(s.schema)
	opts.Header = s.header
	d := table.NewDecoder(opts)
	b, _ := feed.Bind(s.schema, s.names, d.Columns())
	var shown []string
	for line := range strings.Lines(text) {
		for row := d.Decode([]byte(line)); row != nil; row = d.More() {
			if err := b.Grow(d.Columns()); err != nil {
				return err.Error()
			}
			shown = append(shown, s.show(b, row))
		}
	}
	return strings.Join(shown, "/")
}

// rows writes a format for three readings, with their minute as the third argument.
func rows(format string) (text string) {
	for i, r := range [][2]string{{"21.5", "40"}, {"-3.25", "41"}, {"7.75", "42"}} {
		text += strings.NewReplacer("$t", r[0], "$,", strings.Replace(r[0], ".", ",", 1), "$h", r[1], "$m", fmt.Sprint(i), "$d", fmt.Sprintf("2024-05-01T10:0%d", i)).Replace(format)
	}
	return text
}

const threeRows = "21.5 40/-3.25 41/7.75 42"

// deviceLines hold the same readings, and can be read line by line.
func deviceLines() map[string]string {
	return map[string]string{
		"nested":                 rows(`{"at":"$d:00","probe":{"air":{"temp":$t},"rh":"$h"},"links":[{"rssi":-70}]}` + "\n"),
		"the name beside a path": rows(`{"cpu":{"temp":99},"temp":$t,"rh":$h}` + "\n"),
		"an array of objects":    "[" + strings.TrimSuffix(rows(`{"temp":$t,"rh":$h},`), ",") + "]\n",
		"batches":                rows(`{"unit":"a","batch":[{"temp":$t,"rh":$h}]}` + "\n"),
		"lists side by side":     `{"units":{"temp":"C","rh":"%"},"data":{"temp":[21.5,-3.25,7.75],"rh":[40,41,42]}}` + "\n",
		"lists below names":      `{"columns":["rh","temp"],"data":[[40,21.5],[41,-3.25],[42,7.75]]}` + "\n",
		"as Python prints":       rows("{'probe': {'temp': $t}, 'rh': '$h', 'ok': True}\n"),
		"keys without quotes":    rows("{temp:$t, rh:$h}\n"),
		"after a topic":          rows(`10:0$m:00 tele/shed/SENSOR = {"a":{"temp":$t},"rh":$h}` + "\n"),
		"rows that start empty":  "temp,rh\n" + rows(",$t,$h\n"),
		"a list for each sensor": `{"temp":[` + strings.TrimSuffix(rows(`{"ts":171455$m000,"value":"$t"},`), ",") + `],"rh":[` + strings.TrimSuffix(rows(`{"ts":171455$m000,"value":"$h"},`), ",") + "]}\n",
		"colons":                 rows("temp:$t,rh:$h\r\n"),
		"spaces and units":       rows("RH: $h %  Temp: $t°C 70.1°F  Dew point: 3 °C\n"),
		"equals":                 rows("temp = $t *C, rh = $h %\n"),
		"decimal commas":         rows("temp=$,;rh=$h;\n"),
		"a query":                rows("rh=$h&temp=$t\n"),
		"a tag and a time":       rows("air,room=a temp=$t,rh=$hi 171455760$m000000000\n"),
		"a log":                  rows("\x1b[0;32mI (12$m) probe: temp=$t note=\"a b=c\" rh=$h\x1b[0m\n"),
		"a time first":           rows("[10:0$m:00.120] temp:$t\trh:$h\n"),
		"a line for each":        rows("Temp = $t C\nPressure = 1013 hPa\nRH = $h %\n\n"),
		"units in cells":         "temp,rh\n" + rows("$t °C,$h%\n"),
		"units of Windows":       "temp;rh\n" + rows("$, \xb0C;$h %\n"),
		"a space after the sign": "temp,rh\n+ 21.5,+  40\n- 3.25,+ 41\n+ 7.75,+ 42\n",
		"short rows":             "n\ttemp\trh\tComment\n" + rows("\t$,\t$h\n"),
		"a row of totals":        "temp,rh\n" + rows("$t,$h\n") + "Total,123\n",
		"long rows":              "temp,rh\n" + rows("$t,$h,,,\n"),
		"long":                   "time,tag,value\n" + rows("$d:00,temp,$t\n$d:01,other,5\n$d:02,rh,$h\n"),
		"long without time":      "name;value\n" + rows("temp;$,\nrh;$h\n"),
		"long messages":          rows(`{"topic":"shed/rh","payload":$h,"ts":171455$m000}` + "\n" + `{"topic":"shed/temp","payload":"$t","ts":171455$m001}` + "\n"),
		"long within a message":  rows(`{"time":"$d:00","all":[{"k":"temp","value":$t},{"k":"rh","value":$h}],"name":"x"}` + "\n"),
		"long pairs":             rows("sensor=temp value=$t\nsensor=rh value=$h\n"),
	}
}

// deviceFiles need more than one line at a time.
func deviceFiles() map[string]string {
	indented := "[\r\n" + strings.TrimSuffix(rows("  {\r\n    \"temp\": $t,\r\n    \"s\": \"}\\\"{\",\r\n    \"rh\": $h\r\n  },\r\n"), ",\r\n") + "\r\n]"
	return map[string]string{
		"an indented array":  indented,
		"with CR":            "// export\r" + strings.ReplaceAll(indented, "\n", ""),
		"indented objects":   rows("{\n \"a\": {\n  \"temp\": $t\n },\n \"rh\": $h\n}\n"),
		"a wrapped array":    "{\n\"station\": {\"temp\": \"air\"},\n\"feeds\": " + indented + "\n}\n",
		"columns by index":   `{"temp":{"0":21.5,"1":-3.25,"2":7.75},"rh":{"0":40,"1":41,"2":42}}`,
		"a banner and JSON":  "boot ok\nrst:0x1\n" + rows(`{"temp":$t,"rh":$h}`+"\n"),
		"a banner and pairs": "Probe v2\nbaud: 9600\n" + rows("temp:$t rh:$h\n"),
		"details around the names": "\"LOG\",\"shed\",\"1031\",\"7\"\n\"at\",\"n\",\"temp\",\"rh\"\n\"TS\",\"RN\",\"Deg C\",\"%\"\n\"\",\"\",\"Avg\",\"Avg\"\nRange,9,100,100\n" +
			rows("$d:00,$m,$t,$h\n"),
		"types below the names": "# a survey\nsite\tat\ttemp\trh\n5s\t20d\t14n\t14n\n" + rows("A\t$d:00\t$t\t$h\n"),
		"joined recordings":     "Samples\t9\t9\t\nX\ttemp\trh\tComment\n\t21.5\t40\n\t-3.25\t41\nSamples\t9\t9\t\nX\ttemp\trh\tComment\n\t7.75\t42\n",
		"a summary below":       "at,temp,rh\n" + rows("$d:00,$t,$h\n") + "\nMin,-3.25,40\nAverage:,8.67,41\n",
		"a deep block":          strings.Repeat("Setting,12\n", 700) + strings.Repeat("CH1,100,-100,5\n", 300) + "at,temp,rh\n" + rows("$d:00,$t,$h\n"),
		"channels by name":      "CH,Name,Range\nCH1,temp,50V\nCH2,rh,1V\nData\nNo,temp,rh\n" + rows("$m,$t,$h\n"),
		"long, by sensor":       "entity,state,changed\n" + rows("sensor.rh,$h,$d:01Z\n") + rows("sensor.temp,$t,$d:00Z\n"),
		"long, newest first":    "day;clock;tag;wert\n13/05/2024;10:00;rh;42\n13/05/2024;10:00;temp;7,75\n12/05/2024;10:00;rh;41\n12/05/2024;10:00;Temp;-3,25\n11/05/2024;10:00;rh;40\n11/05/2024;10:00;temp;21,5\n",
		"long, by a number":     "id,variable,value\n" + rows("$m,temp,$t\n") + rows("$m,rh,$h\n"),
		"long, in odd columns":  "wann,was,wieviel\n" + rows("$d:00,temp,$t\n$d:00,rh,$h\n"),
	}
}

func TestWhatDevicesWrite(t *testing.T) {
	s := served{schema: model("temp", "rh")}
	for name, text := range deviceLines() {
		for way, got := range map[string]string{"file": s.stream(text, true), "pipe": s.stream(text, false), "messages": s.messages(text)} {
			if got != threeRows {
				t.Errorf("%s, as a %s: %s", name, way, got)
			}
		}
	}
	for name, text := range deviceFiles() {
		if got := s.stream(text, true); got != threeRows {
			t.Errorf("%s: %s", name, got)
		}
	}
	// A pipe that brings a long table sensor by sensor is read to its end.
	r, err := table.NewReader(strings.NewReader(deviceFiles()["long, by sensor"]), s.names.Options(s.schema))
	if lines, err := tabletest.Lines(r, err); len(lines) != 4 || lines[3] != "2024-05-01T10:02:01Z|42|7.75" {
		t.Errorf("got %q, %v", lines, err)
	}
}

func TestPaths(t *testing.T) {
	const text = `{"a":{"b":[1,{"c":2}],"t":3},"z":{"t":4},"v":[5,6],"x":[7,8]}` + "\n"
	for names, want := range map[string]string{
		"a.b.0 a.b[1].c v[1]": "1 2 6", "A.T z.t": "3 4", "x.1": "8", "v.2": "missing",
	} {
		s := served{schema: model(strings.Fields(names)...)}
		for _, got := range []string{s.stream(text+text, true), s.stream(text+text, false), s.messages(text + text)} {
			if got != want+"/"+want {
				t.Errorf("%s: got %s, want %s", names, got, want)
			}
		}
	}
	s := served{schema: model("t")}
	if got := s.stream(text, true); !strings.Contains(got, `could be "a.t" or "z.t"`) {
		t.Errorf("a name that ends two paths gave %s", got)
	}
	if got := s.messages(`{"a":{"t":1}}` + "\n" + `{"z":{"t":2}}` + "\n" + `{"t":3}` + "\n" + `{"a":{"t":4}}`); got != "1/unreadable/3/missing" {
		t.Errorf("a name changed its path: %s", got)
	}
	// A whole array keeps its own path.
	grid := served{schema: &schema.Schema{Grid: []int{2}}, names: feed.Names{Rename: map[string]string{"x": "s.v"}}}
	const nested = `{"s":{"v":[5,6]},"n":1}` + "\n"
	if got := grid.stream(nested, true) + "/" + grid.messages(nested); got != "5 6/5 6" {
		t.Errorf("an array under a path gave %s", got)
	}
}

func TestNamesInLinesOfPairs(t *testing.T) {
	const text = "Temp (C): 1  Sensor 2: 2 V | PM2.5=3, CO2 [ppm]:4\t5V=5 Heat index: 6\n"
	s := served{schema: model("Temp (C)", "Sensor 2", "PM2.5", "CO2 [ppm]", "5V", "Heat index")}
	if got := s.stream(text, true) + "/" + s.messages(text); got != "1 2 3 4 5 6/1 2 3 4 5 6" {
		t.Errorf("got %s", got)
	}
}

func TestTextThatOnlyLooksLikeAnotherFormat(t *testing.T) {
	s := served{schema: model("temp", "rh")}
	for name, text := range map[string]string{
		"titles with colons":   "Station: 12\nHeight: 3 m\ntemp,rh\n" + rows("$t,$h\n"),
		"a column of pairs":    "note,temp,rh\n" + rows("mode=3,$t,$h\n"),
		"names and values too": "name,value,temp,rh\n" + rows("temp,5,$t,$h\n"),
		"a list in a message":  rows(`{"temp":$t,"rh":$h,"all":[{"name":"temp","value":1},{"name":"rh","value":2}]}` + "\n"),
	} {
		if got := s.stream(text, true) + "|" + s.stream(text, false); got != threeRows+"|"+threeRows {
			t.Errorf("%s: %s", name, got)
		}
	}
	for text, want := range map[string]string{
		"temp:1,rh:2\ntemp:3\nread failed\ntemp:nan,rh:4\ntemp:5 6,rh:7\ntemp:8,rh:9\n": "1 2/missing/unreadable/missing/unreadable/8 9",
		"time,temp,rh,n\n" + rows("$t,$h,$m\n"):                                         "unreadable/unreadable/unreadable",
		"n,temp,rh\n" + rows("$t,$h\n"):                                                 "unreadable/unreadable/unreadable",
	} {
		if got := s.stream(text, true); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestABannerCostsOneRow(t *testing.T) {
	s := served{schema: model("temp", "rh"), header: []string{"temp", "rh"}}
	for _, banner := range []string{"Logger firmware 2", "Version 2", "v1.2;3", "2 1,5", "rst:0x1,boot:19", "temp probe 4", "ready"} {
		for _, format := range []string{"$t,$h\n", "$t, $h\n", "$t $h\n", "$,;$h\n"} {
			got := s.messages(banner + "\n" + rows(format))
			if first, _ := strings.CutSuffix(got, threeRows); first == got || strings.Count(first, "/") > 1 {
				t.Errorf("%q and then %q: %s", banner, format, got)
			}
		}
	}
	if got := (served{schema: model("c1", "c2")}).stream("Logger firmware 2\n"+rows("$t,$h\n"), false); got != threeRows {
		t.Errorf("on a pipe: %s", got)
	}
}

func TestBooleans(t *testing.T) {
	const text = "k\ntrue\nFALSE\nOn\noff\n1\n0\nYes\nn\nmaybe\n"
	for categories, want := range map[string]string{
		"":           "1/0/1/0/1/0/1/0/unreadable",
		"False True": "0 1/1 0/0 1/1 0/0 1/1 0/0 1/1 0/unknown category",
		"OFF ON":     "0 1/1 0/0 1/1 0/0 1/1 0/0 1/1 0/unknown category",
		"BC ON":      "unknown category/unknown category/0 1/" + strings.Repeat("unknown category/", 5) + "unknown category",
	} {
		s := served{schema: &schema.Schema{Features: []schema.Feature{{Name: "k", Categories: strings.Fields(categories)}}}}
		if got := s.stream(text, true); got != want {
			t.Errorf("%q: %s", categories, got)
		}
	}
	// A quantity's "off" is no zero, whether training or the table shows that it is one.
	if got := (served{schema: model("k")}).stream("k\n21.5\noff\n", true); got != "21.5/unreadable" {
		t.Errorf("got %s", got)
	}
	if got := (served{schema: &schema.Schema{Features: []schema.Feature{{Name: "k", Quantity: true}}}}).stream("k,n\noff,1\n1,2\n", true); got != "unreadable/1" {
		t.Errorf("got %s", got)
	}
}

func TestUnits(t *testing.T) {
	for _, c := range []struct{ trained, cells, want string }{
		{"", "5 W|6W|1.2 kW|0|7|8 W", "5/6/another unit/0/another unit/8"},
		{"", "5|6 kg|7", "5/another unit/7"},
		{"", "5x|5 errors|3rd|1.2k|10 AM|6 °C", "unreadable/unreadable/unreadable/unreadable/unreadable/6"},
		{"", "5q|6 °C|7 ℃|8 degC|9C", "5/6/7/8/9"},
		{"", "$1,200.50|-$3|€4", "1200.5/-3/another unit"},
		{"", "1.5e-3 m/s2|−2 m/s²", "0.0015/-2"},
		{"°C", "70 °F|21|22 °C", "another unit/21/22"},
	} {
		s := served{schema: &schema.Schema{Features: []schema.Feature{{Name: "v", Unit: c.trained}}}}
		if got := s.stream("n\tv\n1\t"+strings.ReplaceAll(c.cells, "|", "\n1\t")+"\n", true); got != c.want {
			t.Errorf("%s: got %s, want %s", c.cells, got, c.want)
		}
	}
}

func TestCountsAreWhole(t *testing.T) {
	counts := served{schema: &schema.Schema{Features: []schema.Feature{{Name: "n"}}, Counts: true}}
	for _, text := range []string{"d,n\na,\"2,166\"\nb,503\n", "d;n\na;2,166\nb;503\n", "d;n\na;2.166\nb;503\n", "d\tn\na\t2,166\nb\t503\n"} {
		if got := counts.stream(text, true) + "/" + counts.stream(text, false) + "/" + counts.messages(text); got != "2166/503/2166/503/2166/503" {
			t.Errorf("%q: %s", text, got)
		}
	}
	for text, want := range map[string]string{
		"d\tn\na\t2,160\nb\t503\n": "2160/503", "d\tn\na\t2,166\nb\t503\n": "ambiguous number/503", "d\tn\na\t2,160\nb\t0,503\n": "2.16/0.503",
	} {
		if got := (served{schema: model("n")}).stream(text, true); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestACutLastLine(t *testing.T) {
	const fixed, varied = "1,13.886\n2,14.125\n3,12.001\n4,11.250\n5,10.500\n", "1,13.886\n2,14.125\n3,12.001\n4,11.25\n5,10\n"
	for _, c := range []struct{ rows, last, want, note string }{
		{fixed, "6,13", "6 ?", "taken as missing"},
		{fixed, "6,13.88", "6 ?", "taken as missing"},
		{fixed, "6,9.886", "6 9.886", ""},
		{fixed, "6,13\n", "6 13", ""},
		{varied, "6,13", "6 13", "looks cut"},
		{varied, "6,13.25", "6 13.25", ""},
		{strings.Repeat("1,1013\n", 5), "6,10", "6 ?", "taken as missing"},
	} {
		r, err := table.NewReader(strings.NewReader("n,v\n"+c.rows+c.last), table.Options{Whole: true})
		if err != nil {
			t.Fatal(err)
		}
		last := ""
		for row, err := r.Next(); err == nil; row, err = r.Next() {
			last = show(row, 2)
		}
		if notes := strings.Join(r.Notes(), ""); last != c.want || !strings.Contains(notes, c.note) || (notes == "") != (c.note == "") {
			t.Errorf("%q: got %s, with the note %q", c.last, last, notes)
		}
	}
}

func TestADocumentOfAnySize(t *testing.T) {
	objects := strings.Repeat(`{"temp":1.5,"rh":2},`, 2*table.MaxLine/20) + `{"temp":3,"rh":4}`
	for _, text := range []string{"[" + objects + "]", `{"rows":[` + objects + "]}"} {
		got, err := readAll(strings.NewReader(text), table.Options{})
		if err != nil || strings.Count(got, "/") != 2*table.MaxLine/20+1 || !strings.HasSuffix(got, "/3 4") {
			t.Errorf("got %.30q, %v", got, err)
		}
	}
	if _, err := readAll(strings.NewReader(`[{"a":1},{"a":2},{"a"`), table.Options{Whole: true}); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("a cut array gave %v", err)
	}
}

func FuzzDevices(f *testing.F) {
	for _, texts := range []map[string]string{deviceLines(), deviceFiles(), sameTables()} {
		for _, text := range texts {
			f.Add(text[:min(len(text), 600)])
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := served{schema: model("temp", "rh"), names: feed.Names{Labels: []string{"other"}}}
		s.stream(text, false)
		s.messages(text)
		s.names, s.header = feed.Names{}, []string{"name", "value"}
		s.messages(text)
		// As for training, where no column is expected.
		for _, opts := range []table.Options{s.names.Options(s.schema), {Clock: s.names.Options(s.schema).Clock}} {
			opts.Whole = true
			want, wantErr := readAll(strings.NewReader(text), opts)
			if got, err := readAll(iotest.OneByteReader(strings.NewReader(text)), opts); (err == nil) != (wantErr == nil) || strings.Count(got, "/") != strings.Count(want, "/") {
				t.Errorf("byte by byte: %q, %v; at once: %q, %v", got, err, want, wantErr)
			}
		}
	})
}
