package table

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// nameColumns settles how many columns the table has, and their names.
func (l *layout) nameColumns(g *guess, rows []sampled, expected map[string]bool, opts Options) error {
	used := 0 // cells up to the last that some regular row fills
	for _, s := range rows {
		if len(s.cells) == g.width {
			used = max(used, len(trimEmpty(s.cells)))
		}
	}
	var names []string
	switch {
	case g.header >= 0:
		header := g.lines[g.header].cells
		if g.width == len(header)+1 && hasRowNames(rows, g.width, used > len(trimEmpty(header))) {
			header = slices.Concat([]string{""}, header)
		}
		if lead := used - len(header); lead > 0 && !slices.ContainsFunc(rows, func(s sampled) bool { return len(trimEmpty(s.cells[:min(lead, len(s.cells))])) > 0 }) {
			header = slices.Concat(make([]string, lead), header) // the rows start with empty cells
		}
		names = slices.Clone(header[:max(len(trimEmpty(header)), min(used, len(header)))])
		l.padded = len(header) > len(names) || g.width > len(names) && used <= len(names)
		if l.short = g.shortRows(names, expected, rows); l.short > 0 {
			l.shortProven = len(rows) > enoughProof
			l.notes = append(l.notes, fmt.Sprintf("most rows stop before %s, which is then empty", List(names[l.short:])))
		}
		l.headerLine = g.lines[g.header].number
		l.header = &headerNames{exact: map[string]int{}, folded: map[string]int{}}
		for column, name := range names {
			if name != "" && l.header.add(name, column) {
				column = -1
			}
			l.unnamed = append(l.unnamed, column)
		}
		if len(names) > 1 && names[0] == "" {
			names[0] = RowNames
		}
	case len(opts.Header) > 0:
		names, l.padded = slices.Clone(opts.Header), g.width > used
	default:
		// One empty last cell is a trailing separator, unless a caller expects it.
		width := max(used, g.width-1)
		if slices.Contains(opts.Expect, Positional(g.width-1)) {
			width = g.width
		}
		names, l.padded = make([]string, width), width < g.width
	}
	if len(names) > MaxColumns {
		return fmt.Errorf("the table has %w", errManyColumns)
	}
	for column, name := range names {
		if names[column] = ValidText(name); name == "" {
			names[column] = Positional(column)
		}
	}
	l.columns = names
	return nil
}

// Positional is the name of a column that has none: c1 for column 0.
func Positional(column int) string { return "c" + strconv.Itoa(column+1) }

// positionOf undoes Positional, and gives -1 for any other name.
func positionOf(name string) int {
	n, err := strconv.Atoi(strings.TrimPrefix(name, "c"))
	if err != nil || n < 1 || n > MaxColumns || name != Positional(n-1) {
		return -1
	}
	return n - 1
}

// hasRowNames reports whether the first cells are what R writes before each
// row: all different, and either text or whole numbers that count upwards. Unless
// the rows overflow the header, their extra cell may be a trailing separator, and
// only R's own habit of quoting the row's number and no other tells.
func hasRowNames(rows []sampled, width int, overflow bool) bool {
	if len(rows) == 0 {
		return false
	}
	if first := rows[0]; !overflow {
		return len(first.cells) == width && first.text[0] == '"' && allDigits([]byte(first.cells[0])) &&
			bytes.Count(first.text, []byte{'"'}) < 2*(first.values+first.words)
	}
	seen := map[string]bool{}
	previous := -1.0
	for _, s := range rows {
		if len(s.cells) != width {
			continue
		}
		name := s.cells[0]
		if seen[name] {
			return false
		}
		seen[name] = true
		if n, _, isNumber := spelledNumber([]byte(name), '.'); isNumber && s.text[0] != '"' {
			if n != math.Trunc(n) || n <= previous || len(rows) == 1 && n > 1 {
				return false
			}
			previous = n
		}
	}
	return true
}

// learnRows notes what the first rows show about the rest.
func (l *layout) learnRows(rows []sampled) {
	first := rows[0]
	l.firstRow, l.hashed = first.index, first.comment
	l.valuesFirst = len(first.cells) > 0 && isValue([]byte(first.cells[0]))

	points, commas := 0, 0
	for _, s := range rows {
		for column, cell := range s.cells {
			number := []byte(cell)
			if s.kinds[column] == numberCell && cell[len(cell)-1]-'0' > 9 || s.kinds[column] == numberCell && cell[0] > '9' || strings.HasPrefix(cell, "$") {
				number, _, _ = cutUnit(number)
			}
			switch _, shown, _ := spelledNumber(number, '.'); shown {
			case '.':
				points++
			case ',':
				commas++
			case eitherPoint:
				// Semicolons separate cells where the comma is the decimal mark.
				if l.separator == ';' && strings.Contains(cell, ",") {
					l.dialect.point = ','
				}
			}
		}
	}
	if commas == 0 && l.separator != ';' && l.showsThousands(rows) {
		points++
	}
	l.dialect.whole = l.dialect.whole && commas == 0
	l.dialect.sawPoint, l.dialect.sawComma = points > 0, commas > 0
	switch {
	case points > 0 && (points >= commas || l.separator == ','):
		l.dialect.point = '.'
	case commas > 0:
		l.dialect.point = ','
	}
}

var countName = regexp.MustCompile(`(?i)(^|[ _.-])(counts?|cases|deaths|admissions|anzahl)$|^(number|num|no\.?)[ _]of[ _]`)

// showsThousands reports whether a column has 2,166 and is of whole numbers: by
// its name, or by holding both 503 and 2,000, which no format with decimals writes.
func (l *layout) showsThousands(rows []sampled) bool {
	for column, name := range l.columns {
		marked, padded, bare := false, false, false
		for _, s := range rows {
			if len(s.cells) <= column || s.kinds[column] != numberCell {
				continue
			}
			if cell := s.cells[column]; strings.Contains(cell, ",") {
				marked, padded = true, padded || strings.HasSuffix(cell, "0")
			} else {
				bare = bare || len(cell) == 3 && allDigits([]byte(cell))
			}
		}
		if padded && bare || marked && countName.MatchString(name) {
			return true
		}
	}
	return false
}

// isCertain reports whether the rows so far are surely data, and not titles or
// the end of a line that was joined late.
func (l *layout) isCertain(hasHeader bool, rows []sampled, expected map[string]bool, named int) bool {
	first, last := rows[0], rows[len(rows)-1]
	found := slices.ContainsFunc(l.columns, func(name string) bool { return expected[looseName(name)] })
	if hasHeader {
		return found || HasLongNames(l.columns, "") || first.values > 0 && first.values >= first.words
	}
	whole := len(last.cells) >= len(l.columns)
	for name := range expected {
		whole = whole && positionOf(name) < len(l.columns)
	}
	// A banner such as "Logger firmware 2" has a value too.
	isBanner := l.separator == spaces && last.words > 0 && len(rows) == 1 && len(last.cells) != named
	return whole && !isBanner && (2*last.values > len(last.cells) || found && last.values > 0) || len(rows) > 3 && (found && whole || last.values > 1)
}
