package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/holdfast/holdfast/internal/array"
)

// File says where readings are, and which columns mean what.
type File struct {
	// Path names a table or an array file. "-" is standard input.
	Path string
	// Columns maps an input or a target of the model to the column that holds it.
	Columns map[string]string
	// Date names the column that orders the rows. A file is sorted by it, and a
	// stream must ascend. A model of dated readings finds such a column itself.
	Date string
	// Group names the column that tells several series apart.
	Group string
	// Labels names the columns of reference labels, one for each target.
	Labels []string
	// Truth asks for the known answers in each Record: a class's index or a
	// number for each target, NaN if there is none and -1 for an unknown class.
	Truth bool
}

// Source is an open File.
type Source struct {
	// Dated and Grouped report whether the records have a date and a group.
	Dated, Grouped bool

	path   string
	reader chunkReader
}

// chunkReader is a kind of file.
type chunkReader interface {
	// fill appends some rows, waiting only for the first. It may return rows with
	// an error, which is io.EOF at the end.
	fill(*chunk) error
	notes() []string
	Close() error
}

// chunk is a run of rows on their way from the reading goroutine to the stream.
type chunk struct {
	rows []chunkRow
	// values, labels and truth hold as many numbers for each row.
	values, labels, truth []float64
	// idle says that no more input was waiting after these rows.
	idle bool
	err  error
}

type chunkRow struct {
	// index counts the file's data rows. at is the row's place in the chunk's numbers.
	index         int64
	at            int
	date          time.Time
	group, reason string
}

// chunkRows is how many readings of a size are worth passing between goroutines.
func chunkRows(size int) int { return min(max(1<<17/size, 1), 8*batchRows) }

func (c *chunk) part(numbers []float64, row *chunkRow) []float64 {
	size := len(numbers) / len(c.rows)
	return numbers[row.at*size : (row.at+1)*size]
}

func (c *chunk) dropLast() {
	rows := len(c.rows)
	for _, numbers := range []*[]float64{&c.values, &c.labels, &c.truth} {
		*numbers = (*numbers)[:len(*numbers)/rows*(rows-1)]
	}
	c.rows = c.rows[:rows-1]
}

// Open opens a file of readings for this stream's model.
func (s *Stream) Open(file File) (*Source, error) {
	if len(file.Labels) > 0 && !s.Recalibrates() {
		return nil, ErrNoRecalibration
	}
	if array.Is(file.Path) {
		reader, err := openArrays(s.layout, file)
		if err != nil {
			return nil, err
		}
		return &Source{path: file.Path, reader: reader}, nil
	}
	reader, err := openTable(s.layout, file)
	if err != nil {
		return nil, err
	}
	return &Source{Dated: reader.date >= 0, Grouped: reader.group >= 0, path: reader.path, reader: reader}, nil
}

// Notes says what a finished replay skipped in the file, such as a title.
func (s *Source) Notes() []string { return s.reader.notes() }

// Close closes the file.
func (s *Source) Close() error { return s.reader.Close() }

// Replay puts a source's rows through the stream, while another goroutine reads
// ahead. A record's Row is its data row in the file. Whenever the input pauses,
// Replay answers all that came and calls idle, unless that is nil.
func (s *Stream) Replay(ctx context.Context, source *Source, emit Emit, idle func() error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	const ahead = 3
	full, free := make(chan *chunk, ahead), make(chan *chunk, ahead)
	for range ahead {
		free <- &chunk{}
	}
	go source.readAhead(ctx, full, free)
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case c := <-full:
			if err := s.replayChunk(source.path, c, emit); err != nil || errors.Is(c.err, io.EOF) {
				return err
			}
			if c.err != nil {
				return fmt.Errorf("%s: %w", source.path, c.err)
			}
			if c.idle && idle != nil {
				if err := idle(); err != nil {
					return err
				}
			}
			free <- c
		}
	}
	return fmt.Errorf("interrupted while reading %s: %w", source.path, ctx.Err())
}

func (s *Source) readAhead(ctx context.Context, full chan<- *chunk, free <-chan *chunk) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case c := <-free:
			*c = chunk{rows: c.rows[:0], values: c.values[:0], labels: c.labels[:0], truth: c.truth[:0]}
			err := s.reader.fill(c)
			c.err = err
			if full <- c; err != nil {
				return
			}
		}
	}
}

func (s *Stream) replayChunk(path string, c *chunk, emit Emit) error {
	answered := 0
	numbered := func(r *Record) error {
		row := &c.rows[answered]
		answered++
		r.Row, r.Truth = row.index, c.part(c.truth, row)
		return emit(r)
	}
	for i := range c.rows {
		row := &c.rows[i]
		reading := Reading{Values: c.part(c.values, row), Labels: c.part(c.labels, row), Date: row.date, Group: row.group, Reason: row.reason}
		if err := s.Push(&reading, numbered); errors.Is(err, ErrRefused) {
			return errors.Join(s.Flush(numbered), fmt.Errorf("%s, row %d: %w", path, row.index, err))
		} else if err != nil {
			return err
		}
	}
	return s.Flush(numbered)
}
