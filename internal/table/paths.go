package table

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// pathEnds yields what is left of a path after each of its dots and slashes, longest first.
func pathEnds(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(path) {
			if (path[i] == '.' || path[i] == '/') && !yield(path[i+1:]) {
				return
			}
		}
	}
}

// endsIn reports whether name is the end of a longer path.
func endsIn(path, name string) bool {
	return slices.Contains(slices.Collect(pathEnds(looseName(path))), looseName(name))
}

// names reports whether name is a path or its end.
func names(path, name string) bool { return looseName(path) == looseName(name) || endsIn(path, name) }

// LastName returns the last name of a path: ts for params.ts.
func LastName(path string) string {
	if i := strings.LastIndexByte(path, '.'); i > 0 && i+2 < len(path) && isLetter(path[i+1]) {
		return path[i+1:]
	}
	return path
}

// shorten gives each expected name that is no path to the one path that ends in it.
func shorten(paths, expect []string) (notes []string, err error) {
	index, expected := NewIndex(paths), NewIndex(expect)
	for _, name := range expect {
		if name == "" || index.Has(name) {
			continue
		}
		found := -1
		for i, path := range paths {
			if !endsIn(path, name) || expected.Has(path) {
				continue
			} else if found >= 0 {
				return nil, errSeveralPaths(name, paths[found], path)
			}
			found = i
		}
		if found >= 0 {
			notes, paths[found] = append(notes, fmt.Sprintf("reading %q from %q", name, paths[found])), name
		}
	}
	return notes, nil
}

func errSeveralPaths(name, one, other string) error {
	return fmt.Errorf("%q could be %q or %q: name one of them in full", name, one, other)
}

// SplitNames parts a list of names that have commas between them, and perhaps
// within them. It takes the longest run of parts that has says is a name.
func SplitNames(list string, has func(name string) bool) (names []string) {
	for parts := strings.Split(list, ","); list != "" && len(parts) > 0; {
		const mostCommas = 16
		n := min(len(parts), mostCommas+1)
		for n > 1 && !has(strings.Join(parts[:n], ",")) {
			n--
		}
		names, parts = append(names, strings.TrimSpace(strings.Join(parts[:n], ","))), parts[n:]
	}
	return names
}

// Split parts each of several lists by the index's own names. A nil index parts them at every comma.
func (x *Index) Split(lists ...string) (names []string) {
	for _, list := range lists {
		names = append(names, SplitNames(list, func(name string) bool { return x != nil && x.Has(name) })...)
	}
	return names
}

// Parts returns what stands between the commas of lists, for Options.Expect.
func Parts(lists ...string) []string { return (*Index)(nil).Split(lists...) }
