package flagged

import (
	"encoding/binary"
	"iter"
)

// Cells are named texts, packed so that taking them down for every reading costs little.
type Cells []byte

// Append adds a cell.
func (c Cells) Append(name string, text []byte) Cells {
	c = append(binary.AppendUvarint(c, uint64(len(name))), name...)
	return append(binary.AppendUvarint(c, uint64(len(text))), text...)
}

// all gives each cell's name and text.
func (c Cells) all() iter.Seq2[string, string] {
	return func(yield func(name, text string) bool) {
		whole, at := string(c), 0
		next := func() string {
			length, size := binary.Uvarint(c[at:])
			at += size + int(length)
			return whole[at-int(length) : at]
		}
		for at < len(c) {
			if !yield(next(), next()) {
				return
			}
		}
	}
}
