package table

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// This file tells the rows of data from the block of details around the header.

// cellKind is what a sampled cell holds.
type cellKind uint8

const (
	emptyCell cellKind = iota
	wordCell
	numberCell
	dateCell
)

var (
	// unitCell matches what a row of units holds.
	unitCell = regexp.MustCompile(`(?i)^([(\[].*[)\]]|[-=_+: ]+|%.*|°.*|deg.*|[a-zµ]+/[a-zµ]+[23²³]?|[kmµhcM]?(m|g|s|pa|bar|v|a|w|wh|hz|n|l)|[cfk]|ppm|ppb|rpm|psi|db|lux|min|h|usd|eur|ts|rn)?$`)
	// detailName matches the label of a row that describes the channels.
	detailName = regexp.MustCompile(`(?i)^[#"(\[]?(.*units?\b|min|max|mean|average|range|gain|offset|scal|span|low|high|upper|lower|limit|type|channel|serial|sensor|address|interval|samples?\b|resolution|height|depth)`)
	remarkName = regexp.MustCompile(`(?i)^(comments?|notes?|remarks?|events?)$`)
	timeName   = regexp.MustCompile(`(?i)^(date|time)`)
)

// learnUsual finds what each column usually holds, from the last regular lines.
func (g *guess) learnUsual() {
	const mostLines = 40
	counts := make([][dateCell + 1]int, g.width)
	var regular []sampled
	for _, s := range g.lines {
		if !s.comment && len(s.cells) == g.width && s.values > 0 {
			regular = append(regular, s)
		}
	}
	g.usual, g.used = make([]cellKind, g.width), g.width
	if len(regular) == 0 {
		return
	}
	g.used = 0
	for _, s := range regular[max(len(regular)/2, len(regular)-mostLines):] {
		for column, kind := range s.kinds {
			counts[column][kind]++
		}
		g.used = max(g.used, len(trimEmpty(s.cells)))
	}
	for column, count := range counts {
		if g.usual[column] = cellKind(slices.Index(count[:], slices.Max(count[:]))); g.usual[column] == emptyCell && count[wordCell] > 0 {
			g.usual[column] = wordCell
		}
	}
}

// isLikeData reports whether a line has values where the rows usually do.
func (g *guess) isLikeData(s sampled) bool {
	if s.comment || s.values == 0 || len(s.cells) < g.used || len(trimEmpty(s.cells)) > g.width || s.kinds[0] == wordCell && g.usual[0] != wordCell {
		return false
	}
	usual := 0
	for _, kind := range g.usual[:min(g.width, len(s.kinds))] {
		if kind >= numberCell {
			usual++
		}
	}
	return 2*g.usualValues(s) > usual
}

// usualValues counts a line's numbers and dates that stand where the rows have theirs.
func (g *guess) usualValues(s sampled) (found int) {
	for column, kind := range g.usual[:min(g.width, len(s.kinds))] {
		if kind >= numberCell && s.kinds[column] == kind {
			found++
		}
	}
	return found
}

// headsData reports whether a line stands above the data, with only lines of its own length between.
func (g *guess) headsData(i int) bool {
	const mostBetween = 4
	for _, s := range g.lines[i+1 : min(len(g.lines), i+2+mostBetween)] {
		if g.isLikeData(s) {
			return true
		} else if s.words > 0 && len(s.cells) != len(g.lines[i].cells) {
			break
		}
	}
	return false
}

// dataRows returns the sample's lines from the first row of data on.
func (g *guess) dataRows() []sampled {
	var rows []sampled
	below := g.lines[g.header+1:]
	start := g.detailsEnd(below)
	for i, s := range below {
		hashed := g.header >= 0 && !g.lines[g.header].comment && len(s.cells) == g.width && g.width > 1 &&
			s.values > 0 && s.text[0] == '#' && s.text[1] != ' '
		switch {
		case i < start, s.comment && !hashed, len(s.cells) > 0 && len(trimEmpty(s.cells)) == 0 && !s.long:
		case len(rows) > 0:
			rows = append(rows, s)
		case g.header < 0 && g.width > 1 && s.words > 0 && (s.values == 0 && (s.words == 1 || len(s.cells) != g.width) || 2*len(s.cells) <= g.width): // a title
		default:
			rows = append(rows, s)
		}
	}
	return rows
}

// detailsEnd returns how many of the lines below the header describe the
// columns: their units, types or ranges. A bad first row is none of those.
func (g *guess) detailsEnd(below []sampled) (end int) {
	data := slices.IndexFunc(below, g.isLikeData)
	if g.header < 0 {
		// Without a header, details are told by their width.
		if data > 1 && !slices.ContainsFunc(below[:data], func(s sampled) bool { return len(s.cells) == g.width && s.values > 0 }) {
			return data
		}
		return 0
	}
	for i, s := range below {
		switch {
		case i == data:
			return end
		case s.comment || len(trimEmpty(s.cells)) == 0 && len(s.cells) > 0:
		case g.isUnits(s), end == i && end > 0 && s.values == 0 && s.words > 0, data >= 0 && g.isDetail(s):
			end = i + 1
		case data < 0:
			return end
		}
	}
	return end
}

func (g *guess) isUnits(s sampled) bool {
	isOther := func(cell string) bool {
		return !unitCell.MatchString(cell) || strings.EqualFold(cell, "n/a") || cell == "MM"
	}
	hasValues := func(s sampled) bool { return s.values > 0 }
	isLast := s.index == g.lines[len(g.lines)-1].index
	return s.values == 0 && (len(s.cells) > 1 || strings.HasPrefix(string(s.text), "---")) && !slices.ContainsFunc(s.cells, isOther) &&
		slices.ContainsFunc(s.cells, func(cell string) bool { return cell != "" }) && (isLast || slices.ContainsFunc(g.lines, hasValues))
}

// isDetail judges a line between the header and the first row that is like the others.
func (g *guess) isDetail(s sampled) bool {
	if s.words == 0 || len(s.cells) == 0 {
		return false
	}
	if date := slices.Index(g.usual, dateCell); date >= 0 {
		return !slices.Contains(s.kinds, dateCell) && (s.values == 0 || s.kinds[0] == wordCell && g.usual[0] != wordCell) || detailName.MatchString(s.cells[0]) && g.usual[0] != wordCell
	}
	if s.kinds[0] == wordCell && g.usual[0] != wordCell && detailName.MatchString(s.cells[0]) {
		return true
	}
	// Words where the numbers are: a failed sensor would give the same in each.
	var words []string
	for column, cell := range s.cells {
		if s.kinds[column] == wordCell && (column >= g.width || g.usual[column] != wordCell) && !slices.Contains(words, cell) {
			words = append(words, cell)
		}
	}
	return s.values == 0 && (len(words) > 1 || len(s.cells) < g.used && g.width > 1)
}

// shortRows returns how few cells a row may have, where the rows habitually stop
// before the header's last columns. That is 0 if any other column could be the absent one.
func (g *guess) shortRows(names []string, expected map[string]bool, rows []sampled) int {
	short := countFunc(rows, func(s sampled) bool { return len(s.cells) == g.width })
	if g.width < 2 || g.width >= len(names) || 2*short <= len(rows) || names[0] == "" || g.separator == spaces && !remarkName.MatchString(names[g.width]) {
		return 0
	}
	full := slices.ContainsFunc(rows, func(s sampled) bool { return len(s.cells) >= len(names) })
	for column, name := range names {
		isMoved := column < g.width && (g.usual[column] == dateCell) != timeName.MatchString(name) && slices.ContainsFunc(names, timeName.MatchString)
		if column >= g.width && expected[looseName(name)] && !full || isMoved && !g.mayBeTime(column, name, rows) {
			return 0
		}
	}
	return g.width
}

// mayBeTime reports whether a column that is named like a time, and holds no dates, ascends as time does.
func (g *guess) mayBeTime(column int, name string, rows []sampled) bool {
	last := 0.0
	return timeName.MatchString(name) && !slices.ContainsFunc(rows, func(s sampled) bool {
		if len(s.cells) != g.width || s.kinds[column] != numberCell {
			return false
		}
		before := last
		last, _, _ = spelledNumber([]byte(s.cells[column]), '.')
		return last < before
	})
}

// skippedNotes describes the lines that stand above the data and are no header.
func skippedNotes(lines []line) (notes []string) {
	const mostNotes = 3
	if len(lines) > mostNotes {
		return []string{fmt.Sprintf("skipped %d lines above the data, from line %d to line %d", len(lines), lines[0].number, lines[len(lines)-1].number)}
	}
	for _, l := range lines {
		notes = append(notes, fmt.Sprintf("skipped line %d, above the data: %.40q", l.number, l.text))
	}
	return notes
}

// mayBeData reports cheaply whether a line could be a row, and no detail such as "Gain,2".
func mayBeData(text []byte) bool {
	numbers := 0
	for i, c := range text {
		if c-'0' > 9 || i > 0 && !bytes.ContainsAny(text[i-1:i], "-+,;|\t=:\" ") || i > 1 && text[i-1] == ' ' && isLetter(text[i-2]) {
			continue
		}
		if numbers++; numbers == 2 || i < 2 {
			return !isComment(text)
		}
	}
	return len(text) > 0 && text[0]|0x20 == '{'
}
