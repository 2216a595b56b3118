package flagged

import (
	"bytes"
	"encoding/csv"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime/schema"
)

// mostColumns bounds a table whose readings keep bringing new ones.
const mostColumns = 512

// cell is a named value of a row.
type cell struct{ name, text string }

// cells lists all that is written of a row. Of two with one name, the first that has text counts.
func (b *batch) cells(cells []cell, r *row, index int) []cell {
	s := b.schema
	if len(s.Features) == 0 {
		cells = append(cells, cell{"index", strconv.Itoa(index)}, cell{"status", string(r.status)})
	}
	for name, text := range r.Others.all() {
		cells = append(cells, cell{name, text})
	}
	cells = append(cells, b.arrival(r)...)
	rest := r.values
	for _, feature := range s.Features {
		text, values := "", rest[:feature.Width()]
		rest = rest[len(values):]
		if len(feature.Categories) == 0 && !math.IsNaN(float64(values[0])) {
			text = strconv.FormatFloat(float64(values[0]), 'g', -1, 32)
			if feature.Offset != 0 {
				part, _ := strconv.ParseFloat(text, 64) // without the digits that widening would add
				text = strconv.FormatFloat(feature.Offset+part, 'f', -1, 64)
			}
		} else if i := slices.Index(values[:len(feature.Categories)], 1); i >= 0 {
			text = feature.Categories[i]
		}
		cells = append(cells, cell{feature.Name, text})
	}
	for _, target := range s.Targets {
		if len(s.Features) > 0 && s.Horizon == 0 {
			cells = append(cells, cell{target, ""})
		}
	}
	return cells
}

func (b *batch) reads(name string) bool {
	same := func(other string) bool { return strings.EqualFold(name, other) }
	return slices.ContainsFunc(b.schema.Targets, same) || slices.ContainsFunc(b.schema.Features, func(f schema.Feature) bool { return same(f.Name) })
}

// partLayouts format the parts of a time that training found in several columns.
var partLayouts = map[string]string{"year": "2006", "month": "1", "day": "2", "hour": "15", "minute": "4", "second": "5.999999", "date": "2006-01-02", "time": "15:04:05.000000"}

// arrival gives a row without a time of its own the one at which it came.
func (b *batch) arrival(r *row) (cells []cell) {
	const exact = time.RFC3339Nano
	at, trained := r.arrived.UTC().Truncate(time.Microsecond), b.schema.Date
	switch {
	case r.dated:
	case !b.ordered && b.reads("time"):
		return []cell{{"datetime", at.Format(exact)}}
	case trained == "" && !b.ordered:
		return []cell{{"time", at.Format(exact)}}
	case trained == "" || trained == schema.NoDate:
		// In words, or training would take the jitter of arrivals for gaps in the series.
		return []cell{{"arrived", at.Format("on 2006-01-02 at 15:04:05.000000 UTC")}}
	case !strings.Contains(trained, ","):
		return []cell{{trained, at.Format(exact)}}
	default:
		for name := range strings.SplitSeq(trained, ",") {
			cells = append(cells, cell{name, at.Format(partLayouts[strings.ToLower(name)])})
		}
	}
	return cells
}

// table returns a batch's rows under the given columns, to which it adds any that they lack.
// Grids are numbered from first.
func (b *batch) table(columns []string, first int) (widened []string, rows [][]string) {
	places, numbered := map[string]int{}, !b.reads("row")
	var cells []cell
	for i := range b.rows {
		if cells = cells[:0]; numbered {
			cells = append(cells, cell{"row", strconv.FormatInt(b.rows[i].number, 10)})
		}
		cells = b.cells(cells, &b.rows[i], first+i)
		line := make([]string, len(columns), len(columns)+1)
		for _, c := range cells {
			place, known := places[c.name]
			if !known {
				place = slices.IndexFunc(columns, func(name string) bool {
					return strings.EqualFold(name, inert(c.name)) && (name == inert(c.name) || !b.hasBoth(name, c.name))
				})
				if place < 0 && (len(columns) < mostColumns || b.reads(c.name)) {
					place, columns, line = len(columns), append(columns, inert(c.name)), append(line, "")
				}
				places[c.name] = place
			}
			if place >= 0 && line[place] == "" {
				line[place] = inert(c.text)
			}
		}
		rows = append(rows, line)
	}
	return columns, rows
}

// hasBoth reports whether two spellings are different columns to the model, as T and t may be.
func (b *batch) hasBoth(name, other string) bool {
	names := slices.Concat(feed.Inputs(b.schema), b.schema.Targets)
	return slices.Contains(names, name) && slices.Contains(names, other)
}

// encode writes rows as lines of that many cells.
func encode(rows [][]string, width int) []byte {
	var text bytes.Buffer
	w := csv.NewWriter(&text)
	for _, line := range rows {
		_ = w.Write(append(line, make([]string, width-len(line))...)) // a buffer takes everything
	}
	w.Flush()
	return text.Bytes()
}

// inert keeps a spreadsheet from running a cell as a formula.
func inert(text string) string {
	if table.IsFormula([]byte(text)) {
		if _, err := strconv.ParseFloat(text, 64); err != nil {
			return "'" + text
		}
	}
	return text
}
