package intake

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/sensors"
)

// These columns stand beside a label that comes late.
const rowColumn, runColumn = "row", "run"

// sender decodes the messages of a source, or of one of its topics.
type sender struct {
	*source
	id int // among the intake's senders
	// device is what the topic's wildcards stand for. keys[n] is the first n of
	// those, by which the senders of two sources belong together.
	device string
	keys   []string

	decoder *table.Decoder
	sawRow  bool       // that could be read
	row     *table.Row // the latest
	cut     error      // why it may have lost its end
	// Columns, of which -1 is none.
	labelledRow, labelledRun int
	keep                     []int
	// held has a joining sender's values by group, or under "" for all groups.
	held map[string]*held
}

// held is the latest cell in each column.
type held struct {
	row     table.Row
	cells   [][]byte
	expires []time.Time
	// inText marks the cells that came in a line of text, where an empty one is a value lost.
	inText []bool
}

func newSender(from *source, id int, pipeline config.Pipeline) *sender {
	s := &sender{source: from, id: id, keys: []string{""}, decoder: table.NewDecoder(from.options), labelledRow: -1, labelledRun: -1}
	s.decoder.Expect(from.expected)
	for _, name := range pipeline.Keep {
		s.keep = append(s.keep, s.column(name))
	}
	if pipeline.Labels != "" {
		s.labelledRow, s.labelledRun = s.column(rowColumn), s.column(runColumn)
	}
	return s
}

// column expects a channel from now on, and returns where it will stand.
func (s *sender) column(channel string) int {
	name := s.names.From(channel)
	s.decoder.Expect([]string{name})
	column, _ := table.Find(s.decoder.Columns(), name)
	return column
}

// nameless reports whether the sender's rows are of no known device, where others' are.
func (s *sender) nameless() bool { return s.wildcards > 0 && s.device == "" }

// decode reports whether the message holds a row, or one more.
func (s *sender) decode(message sensors.Message) bool {
	switch s.cut = nil; {
	case s.decoder.HasMore():
		s.row = s.decoder.More()
	case message.TooLong:
		s.row = &table.Row{Err: table.ErrLongLine}
	case message.Topic != "" && s.nameless():
		s.row = &table.Row{Err: errManyTopics}
	case message.Unended:
		var note string
		if s.row, note = s.decoder.DecodeUnended(message.Text); note != "" {
			s.cut = errors.New(note)
		}
	default:
		s.row = s.decoder.Decode(message.Text)
	}
	s.sawRow = s.sawRow || s.row != nil && s.row.Err == nil || s.decoder.Gathers()
	return s.row != nil
}

// hold keeps the cells that the latest row has, for a group.
func (s *sender) hold(message []byte, group string, now time.Time) {
	group = strings.ToLower(group)
	h := s.held[group]
	if h == nil {
		if h = new(held); s.held == nil {
			s.held = map[string]*held{}
		}
		s.held[group] = h
	}
	isText := !bytes.HasPrefix(bytes.TrimLeft(message, " \t\ufeff"), []byte("{"))
	for column := range s.decoder.Columns() {
		if column == len(h.cells) {
			h.cells, h.expires, h.inText = append(h.cells, nil), append(h.expires, time.Time{}), append(h.inText, false)
		}
		if s.row.Has(column) || isText && h.inText[column] {
			h.cells[column], h.expires[column] = append(h.cells[column][:0], s.row.Text(column)...), now.Add(s.settings.MaxAge.Duration)
			h.inText[column] = isText
		}
	}
	h.row.Set(h.cells, s.row)
}

// lose drops the held values. A sensor that sends a word such as None in their
// place, or anything else that is no row, has none to give.
func (s *sender) lose(now time.Time) {
	for _, h := range s.held {
		for column, cell := range h.cells {
			if len(cell) > 0 {
				h.cells[column], h.expires[column] = cell[:0], now.Add(s.settings.MaxAge.Duration)
			}
		}
		h.row.Set(h.cells, nil)
	}
}

// labelRow returns the row that a label is for, and whether the message names one.
func (s *sender) labelRow() (int64, bool) {
	if s.labelledRow < 0 || s.row.IsMissing(s.labelledRow) {
		return Latest, false
	}
	number, problem := s.row.Number(s.labelledRow)
	if problem != table.OK || number < 0 || number > 1<<53 || number != math.Trunc(number) {
		return math.MaxInt64, true // no such row
	}
	return int64(number), true
}
