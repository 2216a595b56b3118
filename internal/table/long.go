package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// NotLong stands in place of Options.Long, to say that a table is read as it is.
const NotLong = "none"

// Clock reads the times of a table's rows. Package feed knows how.
type Clock interface {
	// Time returns a row's time, which is zero if it has none. Open says that
	// later rows may change how it is read.
	Time(row *Row) (t time.Time, open bool)
	// Columns returns the columns of the time, once a row has shown them.
	Columns() []int
}

// These go by loose names. The lists run from the surest name to the least sure.
var (
	nameColumns = patterns(
		`field|(var|variable|tag|metric|measure|parameter|param|signal|channel|point|property|attribute|item|datapoint)(name|key|path)?|quantity|element|(sensor|measurement|reading|data)type`,
		`(entity|sensor|tag|point|item|metric|channel|series|variable|parameter|signal|feed|node)(id|name|key|code)?|topic`,
		`name|key|measurement|measure|type|kind|code|n`)
	valueColumns  = patterns(`value|val|wert|messwert|valeur|valor`, `[a-z]*value.*`, `state|reading|payload|v`, `measurement|result|data`)
	unitColumn    = pattern(`u|uom|.*units?|unitofmeasure(ment)?|einheit`)
	qualityName   = pattern(`.*(quality|status|valid|validity|flag|flags|comment|notes?|description|qualifier|checksum).*|q|qc|table|result`)
	qualityColumn = pattern(`.*quality|status|statuscode`)
	placeColumn   = pattern(`(site|device|dev|host|station|location|node|machine|unit|asset|plant|room|zone|region|logger|sensor|entity|source|instance|meter|gateway|batch|run)(id|name|no|number|code|eui)?|deveui|mac|serial(number)?`)
	sampleColumn  = pattern(`id|index|row|rownames|sample(id|no)?|obs|observation|.*id`)
	otherColumn   = pattern(`.*(time|date|stamp|elevation|altitude).*|ts|t|bt|lat|latitude|lon|lng|longitude`)
	targetColumn  = pattern(`y|target|label|class`)
)

func pattern(words string) *regexp.Regexp { return regexp.MustCompile(`^(` + words + `)$`) }

func patterns(ranks ...string) (all []*regexp.Regexp) {
	for _, words := range ranks {
		all = append(all, pattern(words))
	}
	return all
}

func isNamed(column string, p *regexp.Regexp) bool { return p.MatchString(looseName(LastName(column))) }

// bestNamed returns the column with the surest of some names that suits, or -1.
func bestNamed(columns []string, ranks []*regexp.Regexp, suits func(column int) bool) int {
	for _, p := range ranks {
		for column, name := range columns {
			if suits(column) && isNamed(name, p) {
				return column
			}
		}
	}
	return -1
}

// longShape says where a long table, which has a row for each sensor and time, holds what.
type longShape struct {
	// names are the columns that together name the sensor. With none, each cell
	// is a report of the sensor that its column names.
	names                []int
	value, unit, quality int // or -1
}

// HasLongNames reports whether columns are named as those of a long table are.
func HasLongNames(columns []string, long string) bool {
	if index := NewIndex(columns); long != "" {
		return long != NotLong && !slices.ContainsFunc(index.Split(long), func(name string) bool { return !index.Has(name) })
	}
	value := bestNamed(columns, valueColumns, func(int) bool { return true })
	return value >= 0 && bestNamed(columns, nameColumns, func(column int) bool { return column != value }) >= 0
}

// findLong returns the shape of a table that the caller says is long or that
// plainly is, judging by some rows. It returns nil for any other.
func findLong(columns []string, rows []*Row, opts Options) (*longShape, error) {
	if opts.Long == NotLong || opts.Clock == nil {
		return nil, nil
	}
	filled := func(column int) bool {
		return slices.ContainsFunc(rows, func(row *Row) bool { return len(row.Text(column)) > 0 })
	}
	index, shape := NewIndex(columns), &longShape{}
	var absent []string
	for _, name := range index.Split(strings.Join(opts.Expect, ",")) {
		if column, err := index.Find(name); !index.Has(name) || err == nil && !opts.Whole && !filled(column) {
			absent = append(absent, name)
		}
	}
	switch {
	case opts.Long != "" && (opts.InsistsLong || HasLongNames(columns, opts.Long)):
		for _, name := range index.Split(opts.Long) {
			column, err := index.Find(name)
			if err != nil {
				return nil, err
			}
			shape.names = append(shape.names, column)
		}
		if len(shape.names) < 2 {
			return nil, fmt.Errorf("a long table needs the column of names and the column of values, as in sensor,value, not %q", opts.Long)
		}
		shape.names, shape.value = shape.names[:len(shape.names)-1], shape.names[len(shape.names)-1]
	case len(absent) == 0 && (len(opts.Inputs) > 0 || namesAny(columns, opts.Targets)), !shape.guess(columns, rows, absent, filled):
		return nil, nil
	case slices.ContainsFunc(opts.Expect, func(name string) bool { return names(columns[shape.value], name) }):
		return nil, nil // the caller reads the column of values itself
	}
	shape.unit = bestNamed(columns, []*regexp.Regexp{unitColumn}, func(column int) bool {
		return column != shape.value && !slices.Contains(shape.names, column) && !NewIndex(opts.Expect).Has(columns[column]) &&
			!slices.ContainsFunc(rows, func(row *Row) bool { return isNumbered(row.Text(column)) })
	})
	shape.quality = slices.IndexFunc(columns, func(name string) bool { return isNamed(name, qualityColumn) })
	return shape, nil
}

// isNumbered tells a machine, such as 7 or pump-4, from a unit of measure.
func isNumbered(text []byte) bool {
	return len(text) > 0 && text[len(text)-1]-'0' <= 9 && !IsUsualUnit(string(text)) && !strings.ContainsAny(string(text), " /")
}

// guess finds the columns by a cell that names something absent, or else by their own names.
func (s *longShape) guess(columns []string, rows []*Row, absent []string, filled func(int) bool) bool {
	const mostColumns = 64
	if len(columns) > mostUnexpected+mostColumns {
		return false
	}
	name := -1
	var numeric, fractional []int
	for column, title := range columns {
		var words []string
		numbers, fractions := 0, 0
		for _, row := range rows {
			if value, problem := row.Number(column); problem == OK {
				if numbers++; value != float64(int64(value)) {
					fractions++
				}
			} else if text := row.Text(column); problem == Unreadable && !slices.Contains(words, string(text)) {
				words = append(words, string(text))
			}
		}
		if name < 0 && len(absent) > 0 && namesAny(words, absent) {
			name = column
		}
		if numbers > 0 && !isNamed(title, otherColumn) && !isNamed(title, qualityName) {
			if numeric = append(numeric, column); fractions > 0 {
				fractional = append(fractional, column)
			}
		}
	}
	s.value = bestNamed(columns, valueColumns, func(column int) bool { return column != name && filled(column) })
	if name >= 0 {
		if s.value < 0 && len(fractional) == 1 {
			s.value = fractional[0]
		} else if s.value < 0 && len(numeric) == 1 {
			s.value = numeric[0]
		}
		s.names = []int{name}
		return s.value >= 0 && s.value != name
	}
	name = bestNamed(columns, nameColumns, func(column int) bool {
		return column != s.value && filled(column) && !slices.Contains(fractional, column)
	})
	s.names = []int{name}
	isMeasure := func(column int) bool {
		return column != s.value && column != name && (slices.Contains(fractional, column) || !isNamed(columns[column], sampleColumn) && !isNamed(columns[column], placeColumn))
	}
	return name >= 0 && s.value >= 0 && !slices.ContainsFunc(numeric, isMeasure) &&
		(len(absent) > 0 || !slices.ContainsFunc(columns, func(title string) bool { return isNamed(title, targetColumn) }))
}

// appendName appends the name of the sensor that a row reports.
func (s *longShape) appendName(dst []byte, row *Row) []byte {
	for i, column := range s.names {
		if i > 0 {
			dst = append(dst, '.')
		}
		dst = append(dst, row.Text(column)...)
	}
	return dst
}

// taken returns the columns that hold no time and tell no places apart.
func (s *longShape) taken() []int { return append(slices.Clone(s.names), s.value, s.unit) }

func (s *longShape) describe(columns []string) string {
	if len(s.names) == 0 {
		return "gathering each row from several lines"
	}
	var titles []string
	for _, column := range s.names {
		titles = append(titles, columns[column])
	}
	return fmt.Sprintf("reading a long table, with a column for each %q and its values from %q (--long none reads it as it is)", strings.Join(titles, "."), columns[s.value])
}
