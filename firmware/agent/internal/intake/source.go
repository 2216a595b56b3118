package intake

import (
	"math"
	"time"

	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/sensors"
)

// rowColumn stands beside a label that comes late.
const rowColumn = "row"

// source decodes one source's messages for one pipeline.
type source struct {
	settings *config.Source
	index    int // among the pipeline's sources
	joins    bool
	names    feed.Names
	decoder  *table.Decoder
	sawRow   bool       // that could be read
	row      *table.Row // the latest

	// Columns, of which -1 is none.
	labelled int
	keep     []int

	// held is a joining source's latest cell in each column, and expires says until when each may be used.
	held    table.Row
	cells   [][]byte
	expires []time.Time
}

func newSource(settings *config.Source, index int, pipeline config.Pipeline, s *schema.Schema) *source {
	from := &source{settings: settings, index: index, joins: index > 0 && settings.MaxAge.Duration > 0, labelled: -1}
	from.names = feed.Names{Rename: pipeline.Rename, Inputs: pipeline.Inputs, Date: pipeline.Date, Group: pipeline.Group, Cumulative: pipeline.Cumulative, Messages: true}
	if from.joins {
		from.names.Date, from.names.Group = schema.NoDate, ""
	}
	for _, c := range settings.Channels {
		// A polled source has used From to find the value, and sends it by Name.
		if settings.Polled() {
			c.From = c.Name
		}
		from.names.Channels = append(from.names.Channels, feed.Channel{Name: c.Name, From: c.From, Scale: c.Scale, Offset: c.Offset})
	}
	if pipeline.Labels != "" {
		from.names.Labels = []string{pipeline.Labels}
	}
	from.decoder = table.NewDecoder(table.Options{Expect: from.names.Expected(s), Header: settings.Columns, Missing: s.Missing, Counts: s.Counts})
	for _, name := range pipeline.Keep {
		from.keep = append(from.keep, from.column(name))
	}
	if pipeline.Labels != "" {
		from.labelled = from.column(rowColumn)
	}
	return from
}

// column expects a channel from now on, and returns where it will stand.
func (s *source) column(channel string) int {
	name := s.names.From(channel)
	s.decoder.Expect([]string{name})
	column, _ := table.Find(s.decoder.Columns(), name)
	return column
}

// decode reports whether the message holds a row.
func (s *source) decode(message sensors.Message) bool {
	if message.TooLong {
		s.row = &table.Row{Err: table.ErrLongLine}
		return true
	}
	s.row = s.decoder.Decode(message.Text)
	s.sawRow = s.sawRow || s.row != nil && s.row.Err == nil
	return s.row != nil
}

// hold keeps the cells that the latest row has.
func (s *source) hold(now time.Time) {
	if s.row.Err != nil {
		return
	}
	for column := range s.decoder.Columns() {
		if column == len(s.cells) {
			s.cells, s.expires = append(s.cells, nil), append(s.expires, time.Time{})
		}
		if text := s.row.Text(column); len(text) > 0 {
			s.cells[column], s.expires[column] = append(s.cells[column][:0], text...), now.Add(s.settings.MaxAge.Duration)
		}
	}
	s.held.Set(s.cells, s.row)
}

// labelRow returns the row that a label is for, and whether the message names one.
func (s *source) labelRow() (int64, bool) {
	if s.labelled < 0 || s.row.IsMissing(s.labelled) {
		return Latest, false
	}
	number, problem := s.row.Number(s.labelled)
	if problem != table.OK || number < 0 || number > 1<<53 {
		return math.MaxInt64, true // no such row
	}
	return int64(number), true
}
