package table

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
)

// timeKey names a time that stands in a line of pairs without a name.
const timeKey = "time"

var errNotPairs = errors.New("not a line of name:value or name=value")

// pair is a name and its value. A time without a name has an empty one.
type pair struct{ name, value span }

// word is a run of text without spaces or delimiters, or a name with its mark.
type word struct {
	span
	mark byte // the : or = that ends a name
	// parted says that a delimiter comes before it, and tight that its mark has no spaces around it.
	parted, tight bool
}

var endsPairWord = [256]bool{' ': true, '\t': true, ',': true, ';': true, '|': true, '&': true}

func startsName(c byte) bool { return isLetter(c) || c == '_' || c >= 0x80 }

// appendWords cuts a line into words. A mark counts only after a name, so 12:30 is one word.
func appendWords(words []word, text []byte) []word {
	parted, isValue := false, false
	for i := 0; i < len(text); {
		c, start := text[i], i
		switch {
		case endsPairWord[c] || c == '>' && !isValue:
			// A tab after a mark only aligns its value.
			parted = parted || c != ' ' && (c != '\t' || len(words) == 0 || words[len(words)-1].mark == 0)
			i, isValue = i+1, false
			continue
		case (c == ':' || c == '=') && len(words) > 0 && !parted && words[len(words)-1].mark == 0:
			words[len(words)-1].mark = c
			i, isValue = i+1, true
			continue
		case c == '"':
			if end, _ := skipString(text, i); end > 0 {
				words = append(words, word{span: span{int32(i + 1), int32(end - 1)}, parted: parted})
				i, parted, isValue = end, false, false
				continue
			}
		}
		w := word{parted: parted}
		for i++; i < len(text); i++ {
			if c := text[i]; c == ',' && text[i-1]-'0' <= 9 && i+1 < len(text) && text[i+1]-'0' <= 9 && !startsPair(text[i+1:]) {
				continue
			} else if endsPairWord[c] {
				break
			} else if !isValue && (c == '=' || c == ':' && (startsName(text[start]) || text[i-1]-'0' > 9 || i+1 < len(text) && text[i+1] == ' ')) {
				w.mark, w.tight = c, i+1 < len(text) && text[i+1] != ' '
				break
			}
		}
		w.span = span{int32(start), int32(i)}
		if words, parted, isValue = append(words, w), false, w.mark != 0; isValue {
			i++
		}
	}
	return words
}

// startsPair reports whether a name that begins with a digit, as in 5V=4.9, starts text.
func startsPair(text []byte) bool {
	i := leadingDigits(text)
	for i < len(text) && isLetter(text[i]) {
		i++
	}
	return i < len(text) && isLetter(text[i-1]) && (text[i] == '=' || text[i] == ':')
}

// appendPairs reads a line such as "t:21.5,rh:40" or "12:00:01 Air temp = 21.5 °C".
// A time and a tag may come first. It fails if other cells do, as in a table's row.
func appendPairs(pairs []pair, text []byte) ([]pair, bool) {
	words := appendWords(make([]word, 0, 64), text)
	of := func(s span) []byte { return text[s.start:s.end] }
	hasMark := func(w word) bool { return w.mark != 0 }
	// nameAt returns the word that starts the name which ends with words[last], from on.
	nameAt := func(from, last int) int {
		first := last
		for first > from && !words[first].parted && (words[last].mark == ':' || !words[last].tight) &&
			(startsName(text[words[first-1].start]) || text[words[first-1].start] < '0' && first-1 > from && startsName(text[words[first-2].start])) {
			first--
		}
		return first
	}
	last := slices.IndexFunc(words, hasMark)
	if last < 0 {
		return pairs, false
	}
	first, tags := 0, words[:last]
	for n := min(last, 3); n > 0 && first == 0; n-- {
		stamp := span{words[0].start, words[n-1].end}
		if text[stamp.start] == '[' && text[stamp.end-1] == ']' {
			stamp = span{stamp.start + 1, stamp.end - 1}
		}
		if stamp.start < stamp.end && (IsDate(of(stamp)) || isUnixTime(of(stamp))) {
			pairs, first, tags = append(pairs, pair{value: stamp}), n, words[n:last]
		}
	}
	for i, tag := range tags {
		if next := words[first+i+1]; next.parted && (i > 0 && tag.parted || isValue(of(tag.span)) && first+i > 0) {
			return pairs, false
		}
	}
	for first = nameAt(first, last); ; {
		p, from := pair{name: span{words[first].start, words[last].end}}, last+1
		next := len(words)
		if i := slices.IndexFunc(words[from:], hasMark); i >= 0 {
			next = from + i
		}
		end := from // of the value's words
		if from < next && !words[from].parted {
			end = valueEnd(text, words[:next], from, next < len(words) && !words[next].parted)
			p.value = span{words[from].start, words[end-1].end}
		}
		// A name that another follows at once is a tag.
		if end > from || from == len(words) || words[from].parted {
			pairs = append(pairs, p)
		}
		if next == len(words) {
			if stamp := words[next-1].span; end < next && isUnixTime(of(stamp)) {
				pairs = append(pairs, pair{value: stamp})
			}
			return pairs, true
		}
		first, last = nameAt(end, next), next
	}
}

// valueEnd returns where the value that starts at words[from] ends. It keeps its
// unit, and any further numbers, which make it unreadable rather than wrong.
func valueEnd(text []byte, words []word, from int, nameFollows bool) int {
	// Words after the last delimiter may belong to the next name.
	lastPart := len(words) - 1
	for lastPart > from && !words[lastPart].parted {
		lastPart--
	}
	end, hasUnit := from+1, false
	for ; end < len(words); end++ {
		w := text[words[end].start:words[end].end]
		if end-from <= 3 {
			hasUnit = isMeasured(text[words[from].start:words[end-1].end])
		}
		switch {
		case len(w) == 0 || isUnixTime(w):
			return end
		case startsNumber[w[0]] && hasUnit: // the same again, in another unit
			return end
		case startsNumber[w[0]]:
		case words[end].parted:
			return end
		case nameFollows && end > lastPart && (hasUnit || !IsUsualUnit(unitName(w))):
			return end
		}
	}
	return end
}

func isUnixTime(text []byte) bool {
	n := leadingDigits(text)
	return n >= 10 && n <= 19 && n%3 == 1 && text[0] <= '2' && (n == len(text) || text[n] == '.' && allDigits(text[n+1:]))
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

// withoutColours removes the codes with which a device's log colours its lines.
func withoutColours(text []byte) []byte {
	if bytes.IndexByte(text, '\x1b') < 0 {
		return text
	}
	return colour.ReplaceAll(text, nil)
}

// readPairs makes text the row's, and gives each value in it to its field.
func (f *fields) readPairs(row *Row, text []byte) error {
	var ok bool
	text = withoutColours(text)
	if f.pairs, ok = appendPairs(f.pairs[:0], text); !ok {
		return errNotPairs
	}
	row.text = text
	for position, p := range f.pairs {
		name := text[p.name.start:p.name.end]
		if len(name) == 0 {
			if name = []byte(timeKey); slices.ContainsFunc(f.pairs, func(q pair) bool { return isOneOf(text[q.name.start:q.name.end], []string{timeKey}) }) {
				continue
			}
		}
		f.set(row, f.child(f.root, name, position), p.value, true)
	}
	return nil
}

// pairNames returns the names in a line of pairs that has a reading, or nil for any other line.
func pairNames(text []byte) (names []string) {
	if !bytes.ContainsAny(text, ":=") || isComment(text) {
		return nil
	}
	text = withoutColours(text)
	pairs, ok := appendPairs(nil, text)
	reading := false
	for _, p := range pairs {
		if value := text[p.value.start:p.value.end]; ok && p.name.end > 0 {
			number, _, _ := cutUnit(value)
			_, isBoolean := Boolean(value)
			reading = reading || isBoolean || isValue(value) || isValue(number) || isOneOf(value, usualMarks)
			names = append(names, string(text[p.name.start:p.name.end]))
		}
	}
	if !reading {
		return nil
	}
	return names
}

// namesAny reports whether any of wanted names one of paths.
func namesAny(paths, wanted []string) bool {
	index := NewIndex(wanted)
	return slices.ContainsFunc(paths, func(path string) bool {
		return index.Has(path) || slices.ContainsFunc(slices.Collect(pathEnds(path)), index.Has)
	})
}

// firstPairs returns where a sample's lines of pairs start, or -1 if it is other
// text, and whether a row is spread over several of them. Titles look like pairs
// too, but their names are not expected and never come again.
func firstPairs(sample []line, opts Options, final bool) (first int, spread bool) {
	lines, count := make([][]string, len(sample)), map[string]int{}
	for i, l := range sample {
		lines[i] = pairNames(l.text)
		for _, name := range lines[i] {
			count[name]++
		}
	}
	first = slices.IndexFunc(lines, func(names []string) bool {
		return len(names) > 0 && (final && count[names[0]] > 1 || namesAny(names, opts.Expect))
	})
	if first < 0 {
		return -1, false
	}
	pairs, apart, rows := 0, 0, 0
	var previous []string
	for i, names := range lines {
		if names == nil {
			cells := bytes.FieldsFunc(sample[i].text, func(r rune) bool { return r == ',' || r == ';' || r == '\t' || r == '|' })
			if len(cells) > 1 && slices.ContainsFunc(cells, func(cell []byte) bool { return slices.Contains(opts.Expect, string(bytes.Trim(cell, `" `))) }) {
				return -1, false // a header
			}
			if i > first && startsWithDigit(sample[i]) || i > first && len(cells) > 1 {
				rows++
			}
			continue
		}
		if i < first {
			continue
		}
		if pairs++; previous != nil && !slices.Contains(previous, names[len(names)-1]) && !slices.Contains(names, previous[len(previous)-1]) {
			apart++
		}
		previous = names
	}
	if pairs <= rows || 4*pairs < len(sample)-first {
		return -1, false
	}
	return first, 2*apart >= pairs
}
