package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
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
	if bytes.IndexByte(text, '"') >= 0 || separator == spaces {
		return r.splitQuoted(text, separator)
	}
	const ones, low7 = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	cells, start, i := r.cells[:0], int32(0), 0
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i:]) ^ ones*uint64(separator)
		// The top bit of each byte that equals the separator.
		for hits := ^(word&low7 + low7 | word | low7); hits != 0; hits &= hits - 1 {
			end := int32(i + bits.TrailingZeros64(hits)>>3)
			cells, start = append(cells, span{start, end}), end+1
		}
	}
	for ; i < len(text); i++ {
		if text[i] == separator {
			cells, start = append(cells, span{start, int32(i)}), int32(i+1)
		}
	}
	r.text, r.cells = text, append(cells, span{start, int32(len(text))})
	return nil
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
