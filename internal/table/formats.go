package table

import (
	"bufio"
	"bytes"
	"io"
	"slices"
)

// A Converter reads a whole binary file. Part is what follows # in its path, such as the name of a sheet.
type Converter func(file []byte, part string, opts Options) (*Converted, error)

// Converted is a binary file's table.
type Converted struct {
	Format string
	Notes  []string
	// Text gives the table as text, as often as it is asked.
	Text func() io.Reader
}

var converters = map[string]Converter{}

// Register makes tables of the files that begin with magic. Their libraries are
// large, so only the programs that import a converter link it.
func Register(magic string, convert Converter) { converters[magic] = convert }

func readConverted(in io.Reader, part string, convert Converter, opts Options) (*Reader, error) {
	file, err := io.ReadAll(in)
	if err != nil {
		return nil, err
	}
	converted, err := convert(file, part, opts)
	if err != nil {
		return nil, err
	}
	opts.Whole = true
	var open func() (*Reader, error)
	open = func() (*Reader, error) {
		r, err := readText(converted.Text(), opts)
		if err != nil {
			return nil, err
		}
		if r.format, r.notes = converted.Format, slices.Concat(converted.Notes, r.notes); r.replay != nil {
			r.replay.notes = r.notes
		} else {
			r.again = open
		}
		return r, nil
	}
	return open()
}

// converterOf returns the converter for a stream, if any. It waits for no byte past one that differs.
func converterOf(in *bufio.Reader) Converter {
	for magic, convert := range converters {
		for n := 1; ; n++ {
			if start, err := in.Peek(n); err != nil || !bytes.HasPrefix([]byte(magic), start) {
				break
			} else if n == len(magic) {
				return convert
			}
		}
	}
	return nil
}
