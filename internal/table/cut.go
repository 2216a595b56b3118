package table

import (
	"bytes"
	"fmt"
	"slices"
)

// endings remembers how a table's first lines end, to judge a last line that has no line end.
type endings struct{ seen []ending }

// ending describes the number that ends a line. Decimals counts its mark too.
type ending struct{ whole, decimals, exponent int }

func endingOf(cell []byte) (e ending, ok bool) {
	cell = bytes.TrimLeft(cell, "+- ")
	e.whole = leadingDigits(cell)
	if cell = cell[e.whole:]; len(cell) > 0 && (cell[0] == '.' || cell[0] == ',') {
		e.decimals = 1 + leadingDigits(cell[1:])
		cell = cell[e.decimals:]
	}
	e.exponent = len(cell) // or a unit
	return e, e.whole+e.decimals > 0
}

// lastCell returns the column of the cell that ends a row's line, or -1.
func (r *Row) lastCell() int {
	return slices.IndexFunc(r.cells, func(cell span) bool { return cell.start < cell.end && int(cell.end) == len(r.text) })
}

func (e *endings) add(row *Row) {
	if len(e.seen) < sampleLines {
		e.learn(row)
	}
}

func (e *endings) learn(row *Row) {
	var end ending
	if column := row.lastCell(); column >= 0 {
		end, _ = endingOf(row.Text(column))
	}
	e.seen = append(e.seen, end)
}

// check returns a note if the last cell of a line without an end is shorter than
// most above it. If it is shorter than all, it becomes missing.
func (e *endings) check(row *Row) (note string) {
	column := row.lastCell()
	if column < 0 {
		return ""
	}
	text := row.Text(column)
	last, ok := endingOf(text)
	numbers, longer := 0, 0
	for _, end := range e.seen {
		if end.whole+end.decimals == 0 {
			continue
		}
		if numbers++; last.exponent < end.exponent || last.exponent == 0 && (last.decimals < end.decimals || last.decimals == 0 && last.whole < end.whole) {
			longer++
		}
	}
	if !ok || numbers == 0 || 4*longer < 3*numbers && last.decimals != 1 {
		return ""
	}
	note = fmt.Sprintf("line %d has no line end, and its last cell %.30q looks cut short", row.Line, text)
	const enough = 5
	if longer == numbers && numbers >= enough {
		row.cells[column], note = span{}, note+": it is taken as missing"
	}
	return note
}
