package table

import (
	"bytes"
	"slices"
)

// headerNames finds a header's columns by name, without allocating.
type headerNames struct {
	exact, folded map[string]int
	key           []byte
	numbered      bool // some name starts as a number does
}

// add reports whether the name is new.
func (h *headerNames) add(name string, column int) bool {
	if _, taken := h.exact[name]; taken {
		return false
	}
	h.numbered = h.numbered || startsNumber[name[0]]
	h.exact[name], h.folded[foldedName(name)] = column, column
	return true
}

func (h *headerNames) find(name []byte) (column int, ok bool) {
	if column, ok = h.exact[string(name)]; !ok {
		h.key = appendFolded(h.key[:0], name)
		column, ok = h.folded[string(h.key)]
	}
	return column, ok
}

// repeatsHeader recognises a header where files were joined or a device
// restarted, and follows its order of columns from there on. A column that it no
// longer names is missing.
func (l *layout) repeatsHeader(row *Row) bool {
	if l.header == nil || len(row.cells) < len(l.header.exact) {
		return false
	}
	// A header cannot hold a new number, which settles most rows at once.
	for _, cell := range row.cells {
		if text := row.text[cell.start:cell.end]; len(text) > 0 && startsNumber[text[0]] {
			if !l.header.numbered {
				return false
			} else if _, ok := l.header.exact[string(bytes.TrimSpace(text))]; !ok {
				return false
			}
		}
	}
	l.places = append(l.places[:0], l.unnamed...)
	shift := max(0, len(l.columns)-len(row.cells)) // R leaves out the row names' cell
	found, unknown := 0, 0
	for i := range row.cells {
		name := bytes.Trim(row.Text(i), "\ufeff\"")
		if len(name) == 0 {
			continue
		}
		if column, ok := l.header.find(name); ok && l.places[column] < 0 {
			l.places[column], found = i+shift, found+1
		} else {
			unknown++
		}
	}
	if found == 0 || found < len(l.header.exact) && (found < 2 || found <= unknown) {
		return false
	}
	l.order = slices.Clone(l.places)
	return true
}
