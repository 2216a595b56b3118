package table

import (
	"bytes"
	"slices"
	"strconv"
)

// MaxDocument bounds a file that is one JSON object with the table inside it. A
// file that is one array is read piece by piece, and has no limit.
const MaxDocument = 256 << 20

// member is a value of an object or an array, as it is written. An element has no key.
type member struct{ key, value []byte }

// membersOf lists what an object or an array holds. Anything else, or a malformed one, gives nil.
func membersOf(text []byte) (members []member) {
	if len(text) < 2 || text[0]|0x20 != '{' {
		return nil
	}
	skip := func(i int) (next int) {
		if i < len(text) && text[i] == '"' {
			next, _ = skipString(text, i)
		} else {
			_, next = jsonValue(text, i)
		}
		return next
	}
	for i := skipSpace(text, 1); i < len(text)-1; i = skipSpace(text, i+1) {
		var m member
		if text[0] == '{' {
			next := skip(i)
			if next == 0 || text[i] != '"' || next-i > longestPath {
				return nil
			}
			if m.key, i = text[i:next], skipSpace(text, next); closing(text, i, ':') == 0 {
				return nil
			}
			i = skipSpace(text, i+1)
		}
		next := skip(i)
		if next == 0 {
			return nil
		}
		m.value = text[i:next]
		if members, i = append(members, m), skipSpace(text, next); i < len(text)-1 && text[i] != ',' {
			return nil
		}
	}
	return members
}

func allStart(members []member, starts string) bool {
	return len(members) > 0 && !slices.ContainsFunc(members, func(m member) bool { return !bytes.ContainsAny(m.value[:1], starts) })
}

func arePlain(members []member) bool {
	return !slices.ContainsFunc(members, func(m member) bool { return m.value[0]|0x20 == '{' })
}

// innerTable finds the longest table within a JSON value that suits, and returns
// its rows as objects and its path. Web services wrap their rows so.
func innerTable(text []byte, suits func(first []byte) bool, depth int) (rows [][]byte, path string) {
	const deepest = 6
	members := membersOf(text)
	if depth > deepest || arePlain(members) {
		return nil, ""
	}
	if rows = tableOf(members); len(rows) > 0 && suits(rows[0]) {
		if members[0].key == nil {
			return rows, ""
		}
	} else {
		rows = nil
	}
	for i, m := range members {
		if inner, within := innerTable(m.value, suits, depth+1); len(inner) > len(rows) {
			if rows, path = inner, string(bytes.Trim(m.key, `"`)); m.key == nil {
				path = strconv.Itoa(i)
			}
			if within != "" {
				path += "." + within
			}
		}
	}
	return rows, path
}

// tableOf reads members as objects, as lists beside a list of their names, or as columns.
func tableOf(members []member) (rows [][]byte) {
	if members[0].key == nil {
		if names := membersOf(members[0].value); allStart(members, "[") && allStart(names, `"`) {
			return namedRows(names, members[1:])
		} else if !allStart(members, "{") {
			return nil
		}
		for _, m := range members {
			rows = append(rows, m.value)
		}
		return rows
	}
	if rows = seriesOf(members); rows != nil {
		return rows
	}
	var names []member
	var lists, columns [][]member
	for _, m := range members {
		list := membersOf(m.value)
		if len(list) < 2 {
			continue
		}
		// An object is a column if its keys count rows or time.
		if lists = append(lists, list); !arePlain(list) || list[0].key != nil && !startsNumber[list[0].key[1]] {
			continue
		}
		if len(columns) > 0 && len(list) > len(columns[0]) {
			names, columns = nil, nil
		}
		if len(columns) == 0 || slices.EqualFunc(list, columns[0], func(a, b member) bool { return bytes.Equal(a.key, b.key) }) {
			names, columns = append(names, member{value: m.key}), append(columns, list)
		}
	}
	for _, data := range lists[:min(len(lists), mostUnexpected)] {
		if !allStart(data, "[") {
			continue
		}
		width := len(membersOf(data[0].value))
		if i := slices.IndexFunc(lists, func(l []member) bool { return len(l) == width && l[0].key == nil && allStart(l, `"`) }); i >= 0 {
			return namedRows(lists[i], data)
		}
	}
	if len(columns) < 2 {
		return nil
	}
	values := make([]member, len(columns))
	for i := range columns[0] {
		for c := range columns {
			values[c] = columns[c][i]
		}
		rows = append(rows, objectOf(names, values))
	}
	return rows
}

// seriesOf reads members that each list one sensor's times and values, as a long table.
func seriesOf(members []member) (rows [][]byte) {
	var keys [][]byte
	var lists [][]member
	for _, m := range members {
		if m.value[0] != '[' {
			continue
		} else if len(lists) == mostUnexpected {
			return nil
		}
		reports := membersOf(m.value)
		if !allStart(reports, "{") {
			return nil
		}
		paths := pathsOf([]line{{text: reports[0].value}}, false)
		if HasLongNames(paths, "") || !HasLongNames(append(paths, "sensor"), "") {
			return nil
		}
		keys, lists = append(keys, m.key), append(lists, reports)
	}
	// In turns, since a message's reports are aligned as they come.
	for i, taken := 0, -1; len(lists) > 1 && len(rows) > taken; i++ {
		taken = len(rows)
		for j, reports := range lists {
			if i < len(reports) {
				rows = append(rows, slices.Concat([]byte(`{"sensor":`), keys[j], []byte(","), reports[i].value[1:]))
			}
		}
	}
	return rows
}

func namedRows(names, lists []member) (rows [][]byte) {
	for _, list := range lists {
		if values := membersOf(list.value); len(values) == len(names) {
			rows = append(rows, objectOf(names, values))
		} else {
			rows = append(rows, []byte("{")) // unreadable, so that no cell moves
		}
	}
	return rows
}

func objectOf(names, values []member) []byte {
	object := []byte{'{'}
	for i, name := range names {
		object = append(append(append(append(object, name.value...), ':'), values[i].value...), ',')
	}
	object[len(object)-1] = '}'
	return object
}

// unwrap returns the rows of the table within a JSON value, unless that value is
// itself the row that the caller expects. Alone says that it is all there is.
func unwrap(text []byte, opts Options, alone bool) (rows [][]byte, path string) {
	text = bytes.TrimSpace(text)
	outer := membersOf(text)
	if arePlain(outer) || slices.ContainsFunc(outer, func(m member) bool { return string(m.key) == `"`+GridKey+`"` }) {
		return nil, ""
	}
	if len(text) <= MaxLine {
		f, row := newFields(opts.Expect, nil), Row{}
		f.expect(opts.Expect, alone)
		f.decode(&row, text, false)
		for column := range opts.Expect {
			if cell := row.Text(column); len(cell) > 0 && cell[0]|0x20 != '{' && (len(opts.Inputs) == 0 || slices.Contains(opts.Inputs, opts.Expect[column])) {
				return nil, ""
			}
		}
	}
	suits := func(first []byte) bool {
		paths := pathsOf([]line{{text: first}}, false)
		lacks := func(name string) bool { return !namesAny(paths, []string{name}) }
		isSensor := func(name string) bool { return bytes.Contains(first, []byte(`:"`+name+`"`)) }
		hasValue := bestNamed(paths, valueColumns, func(int) bool { return true }) >= 0
		return HasLongNames(paths, opts.Long) || hasValue && slices.ContainsFunc(opts.Inputs, isSensor) || len(opts.Inputs) > 0 && !slices.ContainsFunc(opts.Inputs, lacks) || len(opts.Inputs) == 0 && namesAny(paths, opts.Targets)
	}
	if rows, path = innerTable(text, suits, 0); len(rows) == 0 && alone && !namesAny(pathsOf([]line{{text: text}}, false), opts.Inputs) {
		rows, path = innerTable(text, func([]byte) bool { return true }, 0)
	}
	if !alone && len(rows) > 0 {
		shareMembers(rows, outer)
	}
	return rows, path
}

// shareMembers gives each row what its message says of them all, such as the time and the device.
func shareMembers(rows [][]byte, outer []member) {
	const mostBytes = 1024
	own := membersOf(rows[0])
	var shared []byte
	for _, m := range outer {
		if m.key != nil && m.value[0]|0x20 != '{' && len(shared)+len(m.key)+len(m.value) < mostBytes &&
			!slices.ContainsFunc(own, func(o member) bool { return bytes.EqualFold(o.key, m.key) }) {
			shared = slices.Concat(shared, m.key, []byte(":"), m.value, []byte(","))
		}
	}
	for i, row := range rows {
		rows[i] = slices.Concat(row[:1], shared, row[1:])
	}
}
