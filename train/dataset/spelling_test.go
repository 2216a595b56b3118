package dataset_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/train/dataset"
)

// counted writes twenty rows under a header, each with its number.
func counted(header string, row func(i int) string) string {
	for i := range 20 {
		header += " " + row(i*7%20)
	}
	return header
}

func TestColumnsAsDevicesSpellThem(t *testing.T) {
	for _, c := range []struct {
		file string
		opts options
		want string
	}{
		{"k,y ON,2 false,3 1,4 Off,5 unavailable,6", options{}, "k > y | a: [1][2] [0][3] [1][4] [0][5]"},
		{"k,y on,2 off,3 auto,4 on,5", options{}, "k[auto off on] > y | a: [0 0 1][2] [0 1 0][3] [1 0 0][4] [0 0 1][5]"},
		{"k,y F,2 N,3 F,4", options{}, "k[F N] > y | a: [1 0][2] [0 1][3] [1 0][4]"},
		{"x,y 5,True 3,OFF 4,on 2,False", options{}, "x > y[False True] | a: [5][1] [3][0] [4][1] [2][0]"},
		{"x,y 21.5,2 off,3 20,4 19,5", options{}, "x > y | a: [21.5][2] [20][4] [19][5]"},
		{"x,y 21.5°C,$2.50 3℃,$3 ERR,$4 7°C,$5", options{}, "x > y | a: [21.5][2.5] [3][3] [7][5]"},
		{"x,y 2A,2 3B,3 2A,4", options{}, "x[2A 3B] > y | a: [1 0][2] [0 1][3] [1 0][4]"},
		{"x,y 5,12V 3,24V 4,12V", options{}, "x > y[12V 24V] | a: [5][0] [3][1] [4][0]"},
		{`"t,max",t,max,"y,1" 5,2,3,4 1,6,7,8`, options{Targets: []string{"y,1"}, Features: []string{"t,max,t", "max"}}, "t,max t max > y,1 | a: [5 2 3][4] [1 6 7][8]"},
		{`{"a":{"v":[5,2]},"y":3} {"a":{"v":[4,1]},"y":6}`, options{}, "a.v.0 a.v.1 > y | a: [5 2][3] [4 1][6]"},
		{"time,tag,value 10:00,s.x,5 10:01,s.x,3 10:02,s.x,4 10:00,s.y,7 10:02,s.y,9", options{Targets: []string{"y"}}, "s.x > y | a: [5][7] [4][9]"},
		{"time,site,tag,value 10:00,N,x,5 10:00,S,x,3 10:00,N,y,7 10:00,S,y,9", options{Env: "site"}, "x > y | N: [5][7] | S: [3][9]"},
		{"time,name,value 10:00,p,5 10:00,q,3 10:01,p,7", options{Targets: []string{"value"}}, "name[p q] > value | a: [1 0][5] [0 1][3] [1 0][7]"},
	} {
		if set, err := dataset.Load(save(t, c.file), c.opts); err != nil {
			t.Errorf("%s: %v", c.file, err)
		} else if got := show(t, set); got != c.want {
			t.Errorf("%s:\n got %s %q\nwant %s", c.file, got, set.Notes, c.want)
		}
	}
}

func TestAUnitThatChangesIsAnError(t *testing.T) {
	in := func(units ...string) string {
		return counted("x,y", func(i int) string { return fmt.Sprintf("%d.5%s,%d", i, units[i%len(units)], i) })
	}
	for want, files := range map[string][]string{
		`from W to kW, at "7.5kW" on line 3`:      {in("W", "kW")},
		"from °C to °F in":                        {in("°C"), in("°F")},
		"between %, in 10 cells, and none, in 10": {in("%", "")},
	} {
		if _, err := dataset.Load(save(t, files...), options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	set, err := dataset.Load(save(t, in(""), in("°C")), options{})
	if err != nil || set.Rows() != 40 || set.Features[0].Unit != "°C" {
		t.Errorf("a file without the unit beside one with it: %v, %v", set, err)
	}
}
