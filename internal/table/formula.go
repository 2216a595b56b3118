package table

import "bytes"

// IsFormula reports whether a spreadsheet would evaluate the cell. A signed
// number, such as the class "-1", is safe.
func IsFormula(s []byte) bool {
	s = bytes.TrimLeft(s, " \t\r\n")
	if len(s) == 0 {
		return false
	}
	signed := s[0] == '+' || s[0] == '-'
	return s[0] == '=' || s[0] == '@' || signed && len(bytes.TrimLeft(s[1:], "0123456789.")) > 0
}

// unguarded removes the apostrophe that keeps a spreadsheet from evaluating a cell.
func unguarded(s []byte) []byte {
	if len(s) > 0 && s[0] == '\'' && IsFormula(s[1:]) {
		return s[1:]
	}
	return s
}
