package stream

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/holdfast/holdfast/internal/table"
)

// line builds one line of CSV or JSON Lines, field by field.
type line struct {
	json bool
	// header makes each field write its name in place of its value.
	header  bool
	started bool
	buf     []byte
	joined  []byte
}

type text interface{ ~string | []byte }

func (l *line) begin(dst []byte) {
	if l.buf, l.started = dst, false; l.json {
		l.buf = append(l.buf, '{')
	}
}

func (l *line) end() []byte {
	if l.json {
		l.buf = append(l.buf, '}')
	}
	return append(l.buf, '\n')
}

func (l *line) field(name, suffix string, present bool) bool {
	// Most absent fields need no call.
	return (present || !l.json) && beginField(l, name, suffix, present)
}

// beginField starts a field, and reports whether its value must follow. An
// absent field is an empty cell in CSV, and is left out of JSON. Only
// the suffix may hold a user's text.
func beginField[T text](l *line, name string, suffix T, present bool) bool {
	if l.json && !present {
		return false
	}
	if l.started {
		l.buf = append(l.buf, ',')
	}
	l.started = true
	switch {
	case l.json && len(suffix) == 0:
		l.buf = append(append(append(l.buf, '"'), name...), '"', ':')
	case l.json || l.header:
		l.joined = append(append(l.joined[:0], name...), suffix...)
		if appendText(l, l.joined); l.json {
			l.buf = append(l.buf, ':')
		}
	}
	return present && !l.header
}

func (l *line) number(value float32) { l.buf = strconv.AppendFloat(l.buf, float64(value), 'g', -1, 32) }

func (l *line) fields(fields []Field) {
	for _, f := range fields {
		if !l.field("", f.Name, len(f.Value) > 0) {
			continue
		}
		if f.Number {
			l.buf = append(l.buf, f.Value...)
		} else {
			appendText(l, f.Value)
		}
	}
}

// numbers writes a number or an array in JSON, and a column for each in CSV.
func (l *line) numbers(name string, columns []string, values []float32) {
	if !l.json || len(columns) == 1 {
		for i, suffix := range columns {
			if l.field(name, suffix, len(values) > 0) {
				l.number(values[i])
			}
		}
	} else if l.field(name, "", len(values) > 0) {
		l.buf = append(l.buf, '[')
		for _, value := range values {
			l.number(value)
			l.buf = append(l.buf, ',')
		}
		l.buf[len(l.buf)-1] = ']'
	}
}

// list writes one or more names as an array in JSON, and joined by ";" in CSV.
func (l *line) list(names []string) {
	if l.json {
		l.buf = append(l.buf, '[')
		for _, name := range names {
			appendText(l, name)
			l.buf = append(l.buf, ',')
		}
		l.buf[len(l.buf)-1] = ']'
		return
	}
	l.joined = l.joined[:0]
	for _, name := range names {
		l.joined = append(append(l.joined, name...), ';')
	}
	appendText(l, l.joined[:len(l.joined)-1])
}

// appendText writes text so that a parser or a spreadsheet reads it as text.
func appendText[T text](l *line, s T) {
	start, plain := len(l.buf), true
	if l.json {
		l.buf = append(l.buf, '"')
	}
	for i := range len(s) {
		plain = plain && plainBytes[s[i]]
	}
	if l.buf = append(l.buf, s...); !plain {
		// The escaped form is written behind the raw one, and then moved over it.
		raw, end := l.buf[len(l.buf)-len(s):], len(l.buf)
		if l.json {
			l.buf = appendJSONEscaped(l.buf, raw)
			start++
		} else {
			l.buf = appendCSVEscaped(l.buf, raw)
		}
		l.buf = append(l.buf[:start], l.buf[end:]...)
	}
	if l.json {
		l.buf = append(l.buf, '"')
	}
}

// plainBytes marks the bytes that need no care in either format.
var plainBytes = func() (plain [256]bool) {
	for c := '0'; c <= 'z'; c++ {
		plain[c] = c != '\\' && c != '=' && c != '@' && c != ';'
	}
	return plain
}()

func appendJSONEscaped(dst, s []byte) []byte {
	const hex = "0123456789abcdef"
	for len(s) > 0 {
		r, size := utf8.DecodeRune(s)
		switch s = s[size:]; {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}

func appendCSVEscaped(dst, s []byte) []byte {
	// Some spreadsheets split on semicolons and tabs too.
	quoted := bytes.ContainsAny(s, ",;\t\"\r\n")
	if quoted {
		dst = append(dst, '"')
	}
	if table.IsFormula(s) {
		dst = append(dst, '\'')
	}
	for _, c := range s {
		if dst = append(dst, c); c == '"' {
			dst = append(dst, '"')
		}
	}
	if quoted {
		dst = append(dst, '"')
	}
	return dst
}
