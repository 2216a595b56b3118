package file

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// sibling is a file in the followed one's folder, and so perhaps an older self of it.
type sibling struct {
	path       string
	info       fs.FileInfo
	compressed bool
	// suffix is what follows the followed file's stem, without .gz. It is empty for an unlike name.
	suffix string
}

var (
	digit = regexp.MustCompile(`\d`)
	// A generation such as .1 counts back from the newest; a date counts forward.
	generation = regexp.MustCompile(`[._-](\d{1,3})(\.\pL+)?$`)
	stamp      = regexp.MustCompile(`^[._-]\d[\d._:T-]*$`)
)

// siblings lists the other files in the folder whose names are alike, and any
// with that inode, oldest first.
func siblings(path string, renamed uint64) []sibling {
	// A file that is renamed while the folder is read can be missed.
	all := list(path, renamed)
	for range 100 {
		before := all
		if all = list(path, renamed); slices.EqualFunc(all, before, func(a, b sibling) bool { return a.path == b.path && os.SameFile(a.info, b.info) }) {
			break
		}
	}
	slices.SortFunc(all, func(a, b sibling) int {
		if a.compressed != b.compressed { // rotation compresses the oldest, and may date them anew
			return map[bool]int{true: -1, false: 1}[a.compressed]
		}
		return cmp.Or(a.info.ModTime().Compare(b.info.ModTime()), b.generation()-a.generation(), strings.Compare(a.path, b.path))
	})
	return all
}

func list(path string, renamed uint64) (all []sibling) {
	dir, name := filepath.Split(path)
	entries, _ := os.ReadDir(cmp.Or(dir, ".")) // then there are none to be had
	for _, entry := range entries {
		plain, compressed := strings.CutSuffix(entry.Name(), ".gz")
		suffix, alike := strings.CutPrefix(plain, strings.TrimSuffix(name, filepath.Ext(name)))
		if entry.Name() == name || !entry.Type().IsRegular() || !alike && renamed == 0 {
			continue
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) && alike {
			return list(path, renamed)
		} else if err != nil || !alike && inode(info) != renamed {
			continue
		} else if !alike {
			suffix = ""
		}
		// A file that is being compressed is there twice.
		if !compressed || plain == name || !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == plain }) {
			all = append(all, sibling{dir + entry.Name(), info, compressed, suffix})
		}
	}
	return all
}

func (s sibling) generation() (n int) {
	if found := generation.FindStringSubmatch(s.suffix); found != nil && len(digit.FindAllString(s.suffix, -1)) == len(found[1]) {
		n, _ = strconv.Atoi(found[1]) // they are digits
	}
	return n
}

// find opens the file that holds a position, at it, or returns nil.
func find(path string, at position) *input {
	// Any file holds the start, and a new one may have been given the old one's inode.
	if at.Offset == 0 && at.Modified != 0 && slices.ContainsFunc(siblings(path, 0), func(s sibling) bool { return s.follows(path, at, nil) }) {
		return nil
	}
	// Files may begin alike, so the one that was renamed comes before any that only looks the same.
	live, err := os.Stat(path)
	if err == nil && (at.Inode == 0 || inode(live) == at.Inode) {
		if in := openAt(path, at); in != nil {
			return in
		}
	}
	var renamed, copies []string
	for _, s := range slices.Backward(siblings(path, at.Inode)) {
		if at.Inode != 0 && inode(s.info) == at.Inode && (at.Offset > 0 || s.suffix != "") {
			renamed = append(renamed, s.path)
		} else if at.Offset > 0 && s.mayBeCopy(path, at) {
			copies = append(copies, s.path)
		}
	}
	if at.Offset > 0 {
		renamed = append(renamed, path)
	}
	for _, candidate := range append(renamed, copies...) {
		if in := openAt(candidate, at); in != nil {
			return in
		}
	}
	return nil
}

// mayBeCopy reports whether a file that holds a position would be taken for its
// file. A short mark may be only a header, which another sensor's file has too.
func (s sibling) mayBeCopy(path string, at position) bool {
	dated := len(digit.FindAllString(s.suffix, -1)) >= len("060102")
	return s.suffix != "" && (at.Offset >= markBytes || s.compressed || dated || s.isRotated(path, nil))
}

// isRotated reports whether the name is the followed one's with a number or a
// date after it, or has the form of one that is known to be its older self.
// A name such as sensor-2.csv is no proof alone: it may be another sensor's.
func (s sibling) isRotated(path string, known *sibling) bool {
	if rest, ok := strings.CutPrefix(s.suffix, filepath.Ext(path)); ok && stamp.MatchString(rest) {
		return true
	}
	return known != nil && known.suffix != "" && digit.ReplaceAllString(s.suffix, "0") == digit.ReplaceAllString(known.suffix, "0")
}

// follows reports whether this is a rotated file with lines from after a position.
func (s sibling) follows(path string, at position, known *sibling) bool {
	age := cmp.Compare(s.info.ModTime().UnixNano(), at.Modified)
	return (age > 0 || age == 0 && known != nil) && s.info.Size() > 0 && s.isRotated(path, known)
}

// successor opens the file to read after one whose end has been reached, or
// returns nil while there is none. An empty file is none, since until it holds
// something the writer may still be using the old one.
func successor(path string, in *input) (*input, error) {
	own, err := in.file.Stat()
	if named, namedErr := os.Stat(path); err != nil || namedErr == nil && os.SameFile(own, named) {
		return nil, err
	}
	next, err := openAfter(path, in.position(0), in)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if info, err := next.file.Stat(); err != nil || info.Size() == 0 || os.SameFile(own, info) {
		next.file.Close()
		return nil, err
	}
	return next, nil
}

// openAfter opens the oldest rotated file that was written after a position, or
// else the followed one. Done, if not nil, is the file that ends at the position.
func openAfter(path string, at position, done *input) (*input, error) {
	// Opened first, so that no rotation from now on can slip a file past the list.
	live, err := open(path)
	if at.Modified == 0 {
		return live, err
	}
	others := siblings(path, 0)
	var known *sibling
	if i := indexOf(others, at, done); i >= 0 {
		known, others = &others[i], others[i+1:]
	}
	for _, s := range others {
		if s.follows(path, at, known) {
			if live != nil {
				live.file.Close()
			}
			return openSame(s, at)
		}
	}
	return live, err
}

// openSame fails if the name has passed to another file since it was listed.
func openSame(s sibling, after position) (*input, error) {
	in, err := open(s.path)
	if err != nil {
		return nil, err
	}
	if info, err := in.file.Stat(); err != nil || !os.SameFile(info, s.info) {
		in.file.Close()
		return nil, &fs.PathError{Op: "open", Path: s.path, Err: fs.ErrNotExist}
	}
	in.since = after.Modified
	return in, nil
}

// indexOf finds the file that has been read to its end, or its compressed copy.
func indexOf(others []sibling, end position, done *input) int {
	if done == nil {
		return -1
	}
	own, err := done.file.Stat()
	if i := slices.IndexFunc(others, func(s sibling) bool { return err == nil && os.SameFile(own, s.info) }); i >= 0 {
		return i
	}
	for i, s := range slices.Backward(others) {
		if !s.compressed {
			continue
		}
		if twin := openAt(s.path, end); twin != nil {
			more, _ := io.CopyN(io.Discard, twin, 1) // none at its end
			if twin.file.Close(); more == 0 {
				return i
			}
		}
	}
	return -1
}
