package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

var (
	errOpenQuote  = errors.New("a quote is never closed")
	errAfterQuote = errors.New("text follows a closing quote")
)

// Two separators are not a byte between cells.
const (
	spaces      = ' '  // any run of spaces and tabs
	noSeparator = '\n' // a table of one column
)

// split cuts text into the row's cells.
func (r *Row) split(text []byte, separator byte) error {
	r.text, r.cells = text, cutAt(r.cells[:0], text, separator)
	if separator == spaces {
		if bytes.IndexByte(text, '\t') >= 0 {
			return r.splitQuoted(text, separator)
		}
		r.cells = slices.DeleteFunc(r.cells, func(cell span) bool { return cell.start == cell.end })
	}
	if bytes.IndexByte(text, '"') < 0 {
		return nil
	}
	// Usually quotes only enclose cells that hold no separator and no quote.
	quotes := bytes.Count(text, []byte{'"'})
	for i, cell := range r.cells {
		if cell.end-cell.start >= 2 && text[cell.start] == '"' && text[cell.end-1] == '"' {
			r.cells[i] = span{cell.start + 1, cell.end - 1}
			if quotes -= 2; quotes == 0 {
				return nil
			}
		}
	}
	return r.splitQuoted(text, separator)
}

// cutAt appends the spans between separators. It gathers the separators of 64
// bytes into one mask, so that the length of a cell costs no branch.
func cutAt(cells []span, text []byte, separator byte) []span {
	pattern, start := everyByte*uint64(separator), int32(0)
	for base := 0; base < len(text); base += 64 {
		var mask uint64
		if rest := text[base:]; cap(rest) >= 64 {
			mask = matchBlock((*[64]byte)(rest[:64]), len(rest), pattern)
		} else {
			var padded [64]byte
			mask = matchBlock(&padded, copy(padded[:], rest), pattern)
		}
		count, had := bits.OnesCount64(mask), len(cells)
		cells = slices.Grow(cells, count)[:had+count]
		for i, fresh := 0, cells[had:]; i < len(fresh); i, mask = i+1, mask&(mask-1) {
			end := int32(base + bits.TrailingZeros64(mask|1<<63))
			fresh[i], start = span{start, end}, end+1
		}
	}
	return append(cells, span{start, int32(len(text))})
}

// matchBlock sets a bit for each of the block's first n bytes that equals the pattern's.
func matchBlock(block *[64]byte, n int, pattern uint64) uint64 {
	match := func(at int) uint64 {
		const low7, gather = 0x7f * everyByte, 0x0002040810204081
		word := binary.LittleEndian.Uint64(block[at:]) ^ pattern
		return ^(word&low7 + low7 | word | low7) * gather >> 56 << at // the top bits of the bytes that are zero
	}
	mask := match(0) | match(8) | match(16) | match(24)
	if n > 32 {
		mask |= match(32) | match(40) | match(48) | match(56)
	}
	return mask & (1<<n - 1)
}

func (r *Row) splitQuoted(text []byte, separator byte) error {
	// Doubled quotes are undone in a copy, since the line may be read again.
	r.scratch = append(r.scratch[:0], text...)
	text = r.scratch
	r.text, r.cells = text, r.cells[:0]
	other := separator
	if separator == spaces {
		text, other = bytes.TrimRight(text, " \t"), '\t'
	}
	for i := 0; ; i++ {
		for i < len(text) && (text[i] == ' ' || text[i] == '\t' && separator != '\t') {
			i++
		}
		start, end := i, -1
		if i < len(text) && text[i] == '"' {
			start++
			if end, i = unquote(text, start); i < 0 {
				return errOpenQuote
			}
		}
		for ; i < len(text) && text[i] != separator && text[i] != other; i++ {
			if end >= 0 && text[i] != ' ' {
				return errAfterQuote
			}
		}
		if end < 0 {
			end = i
		}
		r.cells = append(r.cells, span{int32(start), int32(end)})
		if i == len(text) {
			return nil
		}
	}
}

// unquote undoes the doubled quotes of the cell at text[start:], in place. It
// returns where the cell now ends and where the line goes on, or -1 for both.
func unquote(text []byte, start int) (end, next int) {
	end = start
	for i := start; i < len(text); i++ {
		if text[i] == '"' {
			if i++; i == len(text) || text[i] != '"' {
				return end, i
			}
		}
		text[end] = text[i]
		end++
	}
	return -1, -1
}
