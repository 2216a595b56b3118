// Package table reads tables as people and devices write them: delimited text
// and JSON Lines, from files, live streams and single messages.
//
// A Reader serves files and streams, and a Decoder serves messages. Package feed
// turns the rows of either into a model's readings.
package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// Limits on input.
const (
	MaxLine    = 1 << 20 // bytes in one line or message
	MaxColumns = 10_000
)

// ErrLongLine reports a line or message of more than MaxLine bytes.
var ErrLongLine = errors.New("longer than the limit of 1 MiB for one line or message")

var errManyColumns = errors.New("more than the limit of 10,000 columns")

// The start of a file decides its layout. These bound how much of it is read.
const (
	sampleLines = 200
	sampleBytes = 256 << 10
)

// Options are what a caller knows about a table. The zero value is usable.
type Options struct {
	// Expect names columns that the caller will look for. They tell the header
	// from titles, and a JSON stream has them even if its first object does not.
	Expect []string
	// Header names the columns of text that has no header, in place of c1, c2...
	Header []string
	// Missing adds to the usual marks for a missing value.
	Missing []string
	// Counts says that numbers are likely whole, so that between semicolons
	// 3.012 has a thousands mark unless other cells show a decimal point.
	Counts bool
	// Whole says that the input will end, so that reading ahead holds nobody
	// up. It is implied for a regular file.
	Whole bool
}

// Reader reads a table row by row. On a live stream it delivers each row as
// soon as its line ends.
type Reader struct {
	lines   *lineReader
	file    *os.File
	whole   bool
	columns []string
	text    *layout  // nil for JSON
	objects *objects // nil for text
	notes   []string

	rows   [2]Row // the caller's, and the one that Buffered reads ahead
	spare  int
	peeked bool
	totals int
}

// Open reads the table in a file, or on standard input if path is "-".
func Open(path string, opts Options) (*Reader, error) {
	if path == "-" {
		return NewReader(os.Stdin, opts)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r, err := NewReader(file, opts)
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r.file = file
	return r, nil
}

// NewReader reads as far as the first data row, to learn the columns.
func NewReader(in io.Reader, opts Options) (*Reader, error) {
	if file, ok := in.(*os.File); ok {
		info, err := file.Stat()
		opts.Whole = opts.Whole || err == nil && info.Mode().IsRegular()
	}
	lines, err := newLineReader(in)
	if err != nil {
		return nil, err
	}
	r := &Reader{lines: lines, whole: opts.Whole}
	if err := r.learnLayout(opts); err != nil {
		return nil, err
	}
	return r, nil
}

// learnLayout samples lines until their layout is clear, then puts back those
// that hold data.
func (r *Reader) learnLayout(opts Options) error {
	var sample []line
	size := 0
	for {
		l, err := r.lines.next(r.whole || len(sample) == 0)
		if errors.Is(err, errWouldBlock) {
			if settled, err := r.settle(sample, opts, false); settled || err != nil {
				return err
			}
			l, err = r.lines.next(true)
		}
		switch {
		case errors.Is(err, io.EOF):
		case errors.Is(err, ErrLongLine) && len(sample) < 2:
			return fmt.Errorf("line %d is %w", l.number, err)
		case errors.Is(err, ErrLongLine):
			sample = append(sample, l) // and no further, since its end may never come
		case err != nil:
			return err
		default:
			if len(bytes.TrimSpace(l.text)) == 0 {
				continue
			}
			l.text = bytes.Clone(l.text)
			sample, size = append(sample, l), size+len(l.text)
			if len(sample) < sampleLines && (size < sampleBytes || len(sample) < 4) {
				continue
			}
		}
		_, err = r.settle(sample, opts, true)
		return err
	}
}

// settle adopts the sample's layout, unless more lines may still change it.
func (r *Reader) settle(sample []line, opts Options, final bool) (bool, error) {
	if len(sample) == 0 {
		return false, errors.New("the input is empty")
	}
	if err := checkIsText(sample[0].text); err != nil {
		return false, err
	}
	if first := firstObject(sample); first >= 0 {
		objects, err := learnObjects(sample[first:], opts)
		if err != nil {
			return false, err
		}
		r.objects, r.columns = objects, objects.columns
		r.start(sample[first:], newDialect(opts.Missing))
		return true, nil
	}
	text, err := learnLayout(sample, opts)
	if err != nil || !final && !text.certain {
		return false, err
	}
	r.text, r.columns, r.notes = text, text.columns, text.notes
	r.start(sample[text.firstRow:], text.dialect)
	return true, nil
}

func (r *Reader) start(data []line, d *dialect) {
	r.lines.putBack(data...)
	r.rows[0].dialect, r.rows[1].dialect = d, d
}

// Columns returns the names of the columns. The caller must not change them.
func (r *Reader) Columns() []string { return r.columns }

// Notes says what has been skipped so far, such as titles and totals.
func (r *Reader) Notes() []string { return r.notes }

// Close closes the file that Open opened.
func (r *Reader) Close() error {
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}

// Next returns the next data row, which is valid until the call after, or
// io.EOF. A line that cannot be read is still a row, with its Err set; an
// error from Next itself means that the input has failed.
func (r *Reader) Next() (*Row, error) {
	row := &r.rows[r.spare]
	if !r.peeked {
		if err := r.read(row, true); err != nil {
			return nil, err
		}
	}
	r.peeked, r.spare = false, 1-r.spare
	return row, nil
}

// Buffered reports whether Next can return without waiting for input. When it
// cannot, the caller should flush the rows that it holds.
func (r *Reader) Buffered() bool {
	if r.whole || r.peeked {
		return true
	}
	err := r.read(&r.rows[r.spare], false)
	r.peeked = err == nil
	return !errors.Is(err, errWouldBlock)
}

func (r *Reader) read(row *Row, wait bool) error {
	for {
		l, err := r.lines.next(wait)
		if err != nil && !errors.Is(err, ErrLongLine) {
			return err
		}
		row.Line, row.Err = l.number, nil
		switch {
		case err != nil:
			row.fail(err)
			return nil
		case r.objects != nil:
			if IsBlankOrComment(l.text) {
				continue
			}
			r.objects.decode(row, l.text)
			return nil
		}
		kind := r.text.decode(row, l.text)
		if kind == openQuote {
			if kind, err = r.readQuoted(row, l, wait); err != nil {
				return err
			}
		}
		if kind == totalsRow && r.isFooter() {
			r.notes = append(r.notes, fmt.Sprintf("skipped line %d: a row of totals", row.Line))
		} else if kind != noRow {
			return nil
		}
	}
}

// readQuoted joins the lines of a cell that holds line breaks. A quote that was
// never meant to stay open costs its own line only.
func (r *Reader) readQuoted(row *Row, first line, wait bool) (lineKind, error) {
	const maxLines = 100
	joined := bytes.Clone(first.text)
	taken := []line{{text: bytes.Clone(first.text), number: first.number}}
	for len(taken) < maxLines && len(joined) <= MaxLine {
		l, err := r.lines.next(wait)
		if errors.Is(err, errWouldBlock) {
			r.lines.putBack(taken...)
			return noRow, err
		}
		if err != nil && !l.long {
			break
		}
		l.text = bytes.Clone(l.text)
		taken = append(taken, l)
		joined = append(append(joined, '\n'), l.text...)
		row.Err = nil
		kind := r.text.decode(row, joined)
		if kind != openQuote && row.Err == nil {
			return kind, nil
		}
		if l.long || kind != openQuote || r.text.isWholeRow(row, l.text) {
			break
		}
	}
	r.lines.putBack(taken[1:]...)
	row.fail(errOpenQuote)
	return dataRow, nil
}

// isFooter tells a row of totals from a row of a series that is named "Total".
func (r *Reader) isFooter() bool {
	r.totals++
	return r.text.valuesFirst || r.totals == 1 && r.whole && r.lines.onlyBlanksLeft()
}

// checkIsText names the formats that people mistake for text tables.
func checkIsText(first []byte) error {
	for magic, name := range map[string]string{
		"PK\x03\x04": "a zip archive or a workbook", "\xd0\xcf\x11\xe0": "an Excel workbook",
		"PAR1\x15": "a Parquet file", "\x93NUMPY": "a NumPy array", "\x89HDF": "an HDF5 file",
	} {
		if bytes.HasPrefix(first, []byte(magic)) {
			return fmt.Errorf("this is %s, not a text table: save it as CSV", name)
		}
	}
	if bytes.Count(first, []byte{0})*4 > len(first) {
		return errors.New("this is not a text table: save it as CSV in UTF-8")
	}
	return nil
}
