// Package lines reads messages that are lines of text, from standard input or
// any other stream.
package lines

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/sensors"
)

// Source gives the lines of a stream, and ends with it.
type Source struct{ Stream io.Reader }

// Read implements sensors.Source. It notices the end of ctx only between reads.
func (s Source) Read(ctx context.Context, deliver sensors.Deliver) error {
	if err := deliver(sensors.Batch{}); err != nil {
		return err
	}
	text, err := table.Text(s.Stream)
	if err != nil {
		return err
	}
	for scanner := NewScanner(text); ctx.Err() == nil; {
		messages, err := scanner.Scan()
		if errors.Is(err, io.EOF) {
			return deliver(sensors.Batch{Messages: scanner.Rest()})
		} else if err != nil {
			return err
		}
		if err := deliver(sensors.Batch{Messages: messages}); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Scanner cuts a stream into lines that end in LF, CR or both. Unlike
// bufio.Scanner it gives all that are ready at once, goes on after an overlong
// line, and holds back an unfinished one until more is written.
type Scanner struct {
	stream     io.Reader
	buf        []byte
	start, end int // of the unfinished line
	overlong   bool
	messages   []sensors.Message
}

// NewScanner returns a scanner of stream.
func NewScanner(stream io.Reader) *Scanner {
	return &Scanner{stream: stream, buf: make([]byte, 64<<10)}
}

// Scan reads once, and returns the lines so finished, until the next call.
func (s *Scanner) Scan() ([]sensors.Message, error) {
	s.start, s.end = 0, copy(s.buf, s.buf[s.start:s.end])
	if s.end > table.MaxLine {
		s.end, s.overlong = 0, true
	} else if s.end == len(s.buf) {
		s.buf = append(s.buf, make([]byte, len(s.buf))...)
	}
	n, err := s.stream.Read(s.buf[s.end:])
	if n == 0 {
		return nil, err
	}
	last := bytes.LastIndexAny(s.buf[s.end:s.end+n], "\r\n")
	if last >= 0 {
		s.start = s.end + last + 1
	}
	s.end += n
	finished := s.buf[:s.start]
	s.messages = s.messages[:0]
	if s.overlong && last >= 0 {
		s.messages = append(s.messages, sensors.Message{TooLong: true})
		finished, s.overlong = finished[bytes.IndexAny(finished, "\r\n"):], false
	}
	s.messages = appendLines(s.messages, finished)
	return s.messages, nil
}

// Held is the number of bytes that were read but not yet given as lines.
func (s *Scanner) Held() int { return s.end - s.start }

// Rest returns the last line of a stream that ended without a line end.
func (s *Scanner) Rest() []sensors.Message {
	if s.overlong {
		return []sensors.Message{{TooLong: true}}
	}
	rest := appendLines(nil, s.buf[s.start:s.end])
	for i := range rest {
		rest[i].Unended = true
	}
	return rest
}

func appendLines(dst []sensors.Message, text []byte) []sensors.Message {
	for line := range bytes.Lines(text) {
		for line = bytes.TrimSuffix(line, []byte("\n")); len(line) > 0; {
			var part []byte
			if part, line, _ = bytes.Cut(line, []byte("\r")); len(part) > 0 {
				dst = append(dst, sensors.Message{Text: part})
			}
		}
	}
	return dst
}

// Split appends the readings in the body of a network message: one JSON value
// however it is indented, a JSON array of objects, or lines.
func Split(dst []sensors.Message, body []byte) []sensors.Message {
	trimmed := bytes.TrimSpace(body)
	if rest, isArray := bytes.CutPrefix(trimmed, []byte("[")); isArray && bytes.HasPrefix(bytes.TrimSpace(rest), []byte("{")) {
		var objects []json.RawMessage
		if json.Unmarshal(trimmed, &objects) == nil {
			for _, object := range objects {
				dst = append(dst, sensors.Message{Text: object})
			}
			return dst
		}
	}
	if bytes.IndexByte(trimmed, '\n') >= 0 && json.Valid(trimmed) {
		return append(dst, sensors.Message{Text: trimmed})
	}
	return appendLines(dst, body)
}
