package table_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/table"
)

// cellReader returns a function that reads text as a cell of a table with decimal points.
func cellReader(missing ...string) func(string) (float64, table.Problem) {
	d := table.NewDecoder(table.Options{Expect: []string{"a", "b"}, Missing: missing})
	d.Decode([]byte("a|b|c"))
	d.Decode([]byte("0.5|0.5|0.5"))
	return func(text string) (float64, table.Problem) {
		row := d.Decode([]byte("0|" + text + "|1234567"[:1+len(text)%7]))
		// Numbers has its own fast path, which only lines of some lengths reach.
		if value := make([]float64, 1); row.Numbers(value, []int{1}) {
			return value[0], table.OK
		}
		return row.Number(1)
	}
}

func TestNumbersEqualStrconv(t *testing.T) {
	read, random := cellReader(), rand.New(rand.NewPCG(1, 2))
	for range 200_000 {
		value := random.NormFloat64() * math.Pow(10, float64(random.IntN(30)-12))
		text := strconv.FormatFloat(value, "fffeg"[random.IntN(5)], random.IntN(20)-1, 64)
		want, _ := strconv.ParseFloat(text, 64)
		if got, problem := read(text); problem != table.OK || math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%s read as %v, %v", text, got, problem)
		}
	}
}

func TestDamagedNumbersAreRefusedAsStrconvDoes(t *testing.T) {
	read, random := cellReader(), rand.New(rand.NewPCG(3, 4))
	const alphabet = "0123456789012345.-+e/:\xb1x"
	for range 200_000 {
		text := make([]byte, 1+random.IntN(18))
		points := 0
		for i := range text {
			if text[i] = alphabet[random.IntN(len(alphabet))]; text[i] == '.' {
				points++
			}
		}
		want, err := strconv.ParseFloat(string(text), 64)
		got, problem := read(string(text))
		if ok := err == nil && math.Abs(want) <= math.MaxFloat32; points < 2 && (ok != (problem == table.OK) || ok && got != want) {
			t.Fatalf("%s read as %v, %v", text, got, problem)
		}
	}
}

func TestBadCellsAreNeverNumbers(t *testing.T) {
	read := cellReader("MM", "-200")
	for want, cells := range map[table.Problem][]string{
		table.Missing:    {"", " ", "NA", "n/a", "NaN", "null", "-", ".", "?", "MM", "-200", "-200.0", "-2e2"},
		table.NonFinite:  {"inf", "-Infinity", "1e39", "1e999"},
		table.Unreadable: {"about 5", "5 kg", "5%", "(5)", "5-", "0x10", "1_0", "1e1_0", "1.2.3", "1..2", "1 2", "--5", "1e", "true", "１", "1,23,4", "2024-01-31"},
	} {
		for _, cell := range cells {
			if value, got := read(cell); got != want || !math.IsNaN(value) {
				t.Errorf("%q read as %v, %v", cell, value, got)
			}
		}
	}
	for _, cell := range []string{"1,234.5", "1.234,5", "1 234,5", "1\u00a0234,5", "1'234.5", " 1234.5 ", "1234.5\x00"} {
		if got, _ := read(cell); got != 1234.5 {
			t.Errorf("%q read as %v", cell, got)
		}
	}
}

func TestDates(t *testing.T) {
	for want, cells := range map[string][]string{
		"2024-01-31T00:00:00Z": {
			"2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "1/31/24", "31.01.2024", "31 Jan 2024", "31-JAN-24",
			"January 31, 2024", "20240131", "45322", "1706659200", "1706659200000", "1/31/2024 12:00 AM",
			"1706659200000000", "1706659200000000000", "2024-W05-3", "202401310000",
		},
		"2024-02-01T14:05:00Z": {
			"2024-02-01T14:05:00Z", "2024-02-01 14:05", "01.02.2024 14:05:00", "2024-02-01T19:35:00+05:30",
			"2024-02-01T09:05:00.000-0500", "2024-02-01 14:05:00 UTC", "Feb 1, 2024 2:05 pm",
			"20240201T140500Z", "20240201140500", "2024-02-01 14:05:00 CEST",
		},
		"2024-02-01T00:00:00Z":           {"2024-02", "Feb 2024"},
		"2024-01-31T00:00:00.000000123Z": {"1706659200000000123"},
		"2020-12-28T00:00:00Z":           {"2020-W53", "2020W53"},
		"2024-12-30T00:00:00Z":           {"2025-W01"},
		"2014-12-28T00:00:00Z":           {"2014-W53"}, // only MMWR has it
		"2024-02-01T14:05:00.25Z":        {"2024-02-01T14:05:00.25"},
	} {
		for _, cell := range cells {
			if got, err := new(table.Dates).Parse([]byte(cell)); err != nil || got.Format(time.RFC3339Nano) != want {
				t.Errorf("%q read as %v, %v", cell, got, err)
			}
		}
	}
	for _, cell := range []string{"", "7", "2023-02-29", "2024-13-01", "31/31/2024", "2024-01-31 25:00", "2024-01-31x", "1.2.3", "2021-W54", "2023-W53"} {
		if got, err := new(table.Dates).Parse([]byte(cell)); err == nil {
			t.Errorf("%q read as %v", cell, got)
		}
	}
}

func TestTheColumnSettlesDayAndMonth(t *testing.T) {
	if _, err := new(table.Dates).Parse([]byte("01/02/2024")); !errors.Is(err, table.ErrAmbiguousDate) {
		t.Errorf("got %v", err)
	}
	for other, want := range map[string]time.Month{"13/02/2024": time.February, "01/13/2024": time.January} {
		var dates table.Dates
		_, _ = dates.Parse([]byte("01/01/2024"))
		_, _ = dates.Parse([]byte(other))
		if got, err := dates.Parse([]byte("01/02/2024")); err != nil || got.Month() != want {
			t.Errorf("after %s: %v, %v", other, got, err)
		}
	}
}

func TestISOTimesEqualTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 50_000 {
		zone := time.FixedZone("", 900*(random.IntN(49)-24)*random.IntN(2))
		text := []byte(time.Unix(random.Int64N(2e10)-1e10, random.Int64N(1e9)*random.Int64N(2)).In(zone).Format(time.RFC3339Nano))
		if random.IntN(2) == 0 {
			text[5+3*random.IntN(2)+random.IntN(2)] = byte('0' + random.IntN(10))
		}
		want, wantErr := time.Parse(time.RFC3339Nano, string(text))
		if got, err := new(table.Dates).Parse(text); (err == nil) != (wantErr == nil) || err == nil && !got.Equal(want) {
			t.Fatalf("%s read as %v, %v", text, got, err)
		}
	}
}
