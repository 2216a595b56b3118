package table

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// sampled is one line of the sample, cut by one separator.
type sampled struct {
	line
	index   int
	cells   []string
	values  int // cells that hold a number or a date
	words   int // cells that hold other text
	comment bool
}

// guess is the sample as one separator reads it.
type guess struct {
	separator byte
	lines     []sampled
	width     int // cells in most rows
	header    int // index in lines, or -1
	score     float64
}

// learnLayout finds the separator, the header and the decimal mark of a table
// from its first lines.
func learnLayout(sample []line, opts Options) (*layout, error) {
	d := newDialect(opts.Missing)
	separators := []byte{'\t', ';', '|', ',', spaces, noSeparator}
	if hint := bytes.TrimRight(sample[0].text, " "); len(hint) >= 5 && bytes.HasPrefix(hint, []byte("sep=")) {
		separators = []byte{hint[4], noSeparator}
	}
	expected := map[string]bool{}
	for _, name := range slices.Concat(opts.Expect, opts.Header) {
		expected[looseName(name)] = true
	}
	var best *guess
	for _, separator := range separators {
		g, err := newGuess(sample, separator, d)
		if err != nil {
			return nil, err
		}
		if g.width < 2 && separator != noSeparator {
			continue
		}
		if g.rate(expected); g.header < 0 && g.width == len(opts.Header) {
			g.score += 4
		}
		if best == nil || g.score > best.score {
			best = g
		}
	}
	l := &layout{separator: best.separator, dialect: d, firstRow: len(sample)}
	rows := best.dataRows()
	if err := l.nameColumns(best, rows, opts); err != nil {
		return nil, err
	}
	if len(rows) > 0 {
		if l.learnRows(rows); opts.Counts && l.separator == ';' && !d.sawPoint {
			d.point, d.sawComma = ',', true
		}
		l.certain = l.isCertain(best.header >= 0, rows, expected)
	}
	for _, s := range best.lines {
		if s.index < l.firstRow && !s.comment && s.words+s.values > 0 && (best.header < 0 || s.index != best.lines[best.header].index) {
			l.notes = append(l.notes, fmt.Sprintf("skipped line %d, above the data: %.40q", s.number, s.text))
		}
	}
	return l, nil
}

func isValue(text []byte) bool {
	if _, ok := plainNumber(text, '.'); ok {
		return true
	}
	_, _, ok := spelledNumber(text, '.')
	return ok || IsDate(text)
}

func newGuess(sample []line, separator byte, d *dialect) (*guess, error) {
	g := &guess{separator: separator, header: -1}
	votes := map[int]int{}
	var row Row
	for i := 0; i < len(sample); i++ {
		l := sample[i]
		s, text := sampled{line: l, index: i}, l.text
		if isComment(text) && (len(text) < 2 || text[1] != separator || separator == spaces) {
			s.comment, text = true, bytes.TrimLeft(text, "#/ ")
		}
		if bytes.HasPrefix(text, []byte("sep=")) || bytes.HasPrefix(text, []byte("```")) {
			continue
		}
		err := row.split(text, separator)
		if errors.Is(err, errOpenQuote) && !s.comment {
			joined, more := closeQuote(sample[i:])
			if err = row.split(joined, separator); err == nil {
				i += more
			}
		}
		if err != nil {
			row.cells = row.cells[:0]
			s.words = 1
		}
		if len(row.cells) > MaxColumns+1 && (separator != spaces || !bytes.ContainsAny(text, "\t;|,")) && i < 2 {
			return nil, fmt.Errorf("line %d has %w", l.number, errManyColumns)
		}
		s.cells = make([]string, min(len(row.cells), MaxColumns+2))
		for c := range s.cells {
			cell := row.Text(c)
			s.cells[c] = string(cell)
			switch {
			case d.isMark(cell):
			case isValue(cell):
				s.values++
			default:
				s.words++
			}
		}
		g.lines = append(g.lines, s)
		if s.comment || s.values+s.words == 0 {
			continue
		}
		// Rows with values outvote titles and headers.
		width := len(s.cells)
		if votes[width] += 1 + 2*s.values/max(1, s.values+s.words)*2 + min(s.values, 1); votes[width] > votes[g.width] {
			g.width = width
		}
	}
	return g, nil
}

// closeQuote joins lines until their quotes pair up, and says how many it added.
func closeQuote(lines []line) (joined []byte, more int) {
	joined = bytes.Clone(lines[0].text)
	for quotes := bytes.Count(joined, []byte{'"'}); quotes%2 == 1 && more+1 < len(lines); {
		more++
		joined = append(append(joined, '\n'), lines[more].text...)
		quotes += bytes.Count(lines[more].text, []byte{'"'})
	}
	return joined, more
}

// rate finds the header, and scores how well the separator explains the sample.
func (g *guess) rate(expected map[string]bool) {
	matches := g.findHeader(expected)
	rows, regular, values, cells, positional := 0.0, 0.0, 0, 0, 0
	for _, s := range g.lines[g.header+1:] {
		if s.comment || s.values+s.words == 0 {
			continue
		}
		rows++
		if len(s.cells) == g.width {
			regular++
		}
		values, cells = values+s.values, cells+s.values+s.words
	}
	for name := range expected {
		if position := positionOf(name); g.header < 0 && position >= 0 && position < g.width && g.separator != noSeparator {
			positional++
		}
	}
	readable := float64(values) / float64(max(cells, 1))
	g.score = 2*(regular+0.01)/(rows+0.01) + 2*readable + float64(4*matches+2*positional)/float64(max(len(expected), 1))
	switch {
	case g.separator == noSeparator && matches == 0 && (readable <= 0.5 || g.header < 0 || bytes.ContainsAny(g.lines[g.header].text, ",;\t")):
		g.score = 0
	case g.header >= 0 && len(g.lines[g.header].cells) >= g.width:
		g.score++
	case g.header >= 0:
		g.score += 0.5
	}
}

// findHeader picks the line with the most expected names, or else the fullest
// line of words above the data. It returns how many names were expected.
func (g *guess) findHeader(expected map[string]bool) int {
	bestMatches, bestRank, inData := 0, 0, false
	for i, s := range g.lines {
		matches := 0
		if s.words > 0 && (s.words > s.values || !inData) {
			for _, cell := range s.cells {
				if len(expected) > 0 && cell != "" && expected[looseName(cell)] {
					matches++
				}
			}
		}
		fits := len(s.cells) >= g.width-1 && len(trimEmpty(s.cells)) <= g.width
		// A title or a comment may mention a name, but has not a header's width.
		matches = min(matches, len(expected))
		fuller := matches > 0 && matches == bestMatches && !inData && s.values == 0 &&
			len(trimEmpty(s.cells)) > len(trimEmpty(g.lines[g.header].cells))
		if (matches > bestMatches || fuller) && (fits || matches > 1 && g.separator != spaces && !s.comment) {
			g.header, bestMatches = i, matches
		}
		if inData || bestMatches > 0 {
			continue
		}
		rank := g.headerRank(i)
		switch {
		case fits:
		case len(s.cells) > g.width && g.separator != spaces:
			rank = min(rank, 1) // failing all else, the rows are too short for it
		default:
			rank = 0
		}
		if rank > bestRank {
			g.header, bestRank = i, rank
		} else if !s.comment && len(s.cells) == g.width && s.values > 0 {
			// Details above a header are often padded with empty cells to its width.
			inData = s.cells[g.width-1] != "" && 2*(s.values+s.words) > g.width || i > 30
		}
	}
	if bestMatches == 0 && g.header >= 0 && !inData && expectsPositions(expected) {
		g.header = -1 // a table of words alone, known to have no header
	}
	return bestMatches
}

// expectsPositions reports whether the caller knows columns only as c1, c2...
func expectsPositions(expected map[string]bool) bool {
	for name := range expected {
		if positionOf(name) < 0 {
			return false
		}
	}
	return len(expected) > 0
}

// headerRank is higher the more a line looks like a header, and 0 if it is none.
func (g *guess) headerRank(i int) int {
	s := g.lines[i]
	names := s.words
	if s.values > 0 {
		if s.comment || !g.isNumberedHeader(i) {
			return 0
		}
		names += s.values
	}
	if names == 0 || len(s.cells) == 0 || 2*names < len(trimEmpty(s.cells)) || names == 1 && (g.width > 2 || len(s.cells) < g.width && !bytes.HasPrefix(s.text, []byte{'"'})) {
		return 0
	}
	if s.comment {
		if len(s.cells) != g.width || g.width == 1 || strings.Contains(s.cells[0], ":") {
			return 0
		}
		return 1
	}
	if s.cells[0] == "" && names == len(s.cells)-1 {
		names++ // above row names
	}
	return 1 + names
}

// isNumberedHeader recognises pandas' names 0, 1, 2... and series such as
// "site,2019,2020,2021", where the next row is unlike them.
func (g *guess) isNumberedHeader(i int) bool {
	series := func(cells []string) (first int, ok bool) {
		var numbers []int
		for _, cell := range cells {
			if n, err := strconv.Atoi(cell); err == nil {
				numbers = append(numbers, n)
			} else if isValue([]byte(cell)) {
				return 0, false
			}
		}
		for j := 2; j < len(numbers); j++ {
			if numbers[j]-numbers[j-1] != numbers[1]-numbers[0] {
				return 0, false
			}
		}
		if len(numbers) < 3 || numbers[1] <= numbers[0] {
			return 0, false
		}
		return numbers[0], true
	}
	first, ok := series(g.lines[i].cells)
	if !ok || i+1 == len(g.lines) {
		return false
	}
	next := g.lines[i+1]
	if _, ok := series(next.cells); ok {
		return false
	}
	return g.lines[i].words > next.words || first >= 1900 && g.lines[i].words > 0 ||
		first == 0 && slices.Contains(g.lines[i].cells, "1") && bytes.Contains(next.text, []byte("."))
}

// unit matches what a row of units holds.
var unit = regexp.MustCompile(`(?i)^([(\[].*[)\]]|-|%.*|°.*|deg.*|[a-zµ]+/[a-zµ]+[23²³]?|[kmµhcM]?(m|g|s|pa|bar|v|a|w|wh|hz|n|l)|[cfk]|ppm|ppb|rpm|psi|db|lux|min|h|usd|eur|ts|rn)?$`)

// dataRows returns the sample's lines from the first row of data on.
func (g *guess) dataRows() []sampled {
	var rows []sampled
	for _, s := range g.lines[g.header+1:] {
		hashed := g.header >= 0 && !g.lines[g.header].comment && len(s.cells) == g.width && g.width > 1 &&
			s.values > 0 && s.text[0] == '#' && s.text[1] != ' '
		switch {
		case s.comment && !hashed, len(s.cells) > 0 && len(trimEmpty(s.cells)) == 0 && !s.long:
		case len(rows) > 0:
			rows = append(rows, s)
		case g.header < 0 && g.width > 1 && s.words > 0 && (s.values == 0 && (s.words == 1 || len(s.cells) != g.width) || 2*len(s.cells) <= g.width): // a title
		case g.header >= 0 && g.isUnits(s):
		default:
			rows = append(rows, s)
		}
	}
	return rows
}

func (g *guess) isUnits(s sampled) bool {
	isOther := func(cell string) bool {
		return !unit.MatchString(cell) || strings.EqualFold(cell, "n/a") || cell == "MM"
	}
	hasValues := func(s sampled) bool { return s.values > 0 }
	isLast := s.index == g.lines[len(g.lines)-1].index
	return s.values == 0 && len(s.cells) > 1 && !slices.ContainsFunc(s.cells, isOther) && (isLast || slices.ContainsFunc(g.lines, hasValues))
}

func trimEmpty(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
