package intake

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/sensors"
)

const (
	dateColumn = "date" // for a model of dated readings, unless the settings name another
	rowColumn  = "row"  // beside a label that comes late
	// mostHeaderLines are kept, to teach a decoder that takes over in mid-stream.
	mostHeaderLines = 4
)

// feeder decodes one source's messages for one pipeline.
type feeder struct {
	source *config.Source
	index  int // among the pipeline's sources
	joins  bool

	// options.Expect only grows, so a column keeps its number.
	options table.Options
	decoder *table.Decoder
	header  [][]byte
	sawText bool
	sawRow  bool // that could be read

	row *table.Row // the latest

	// Columns, of which -1 is none.
	date, group, labelled int
	keep                  []int
	labels                []channel
	dates                 table.Dates
	dated, grouped        bool
}

// channel is a column, to be read as raw × scale + offset.
type channel struct {
	column        int
	scale, offset float64
}

func labelNames(pipeline config.Pipeline) []string {
	return strings.FieldsFunc(pipeline.Labels, func(r rune) bool { return r == ',' })
}

func newFeeder(source *config.Source, index int, pipeline config.Pipeline, schema *schema.Schema) *feeder {
	f := &feeder{
		source: source, index: index, joins: index > 0 && source.MaxAge.Duration > 0, dated: pipeline.Date != "",
		options: table.Options{Header: source.Columns, Missing: schema.Missing, Counts: schema.Counts}, labelled: -1,
	}
	f.grouped = pipeline.Group != ""
	date := cmp.Or(pipeline.Date, schema.Date)
	if schema.PeriodDays > 0 {
		date = cmp.Or(date, dateColumn)
	}
	f.date, f.group = f.channel(date).column, f.channel(cmp.Or(pipeline.Group, schema.Group)).column
	for _, name := range pipeline.Keep {
		f.keep = append(f.keep, f.channel(name).column)
	}
	for _, name := range labelNames(pipeline) {
		f.labels, f.labelled = append(f.labels, f.channel(strings.TrimSpace(name))), f.channel(rowColumn).column
	}
	return f
}

// channel says where a name will stand in rows, and expects it from now on.
func (f *feeder) channel(name string) channel {
	if name == "" {
		return channel{column: -1}
	}
	found := channel{scale: 1}
	if i := slices.IndexFunc(f.source.Channels, func(c config.Channel) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
		c := f.source.Channels[i]
		// A polled source has used From to find the value, and sends it by Name.
		if name, found.scale, found.offset = c.Name, c.Scale, c.Offset; !f.source.Polled() {
			name = c.From
		}
	}
	if found.column = slices.Index(f.options.Expect, name); found.column < 0 {
		found.column, f.options.Expect = len(f.options.Expect), append(f.options.Expect, name)
	}
	return found
}

// catchUp replaces the decoder if more columns are expected than it knows.
func (f *feeder) catchUp() {
	if f.decoder != nil && len(f.decoder.Columns()) == len(f.options.Expect) {
		return
	}
	f.decoder = table.NewDecoder(f.options)
	for _, line := range f.header {
		f.decoder.Decode(line)
	}
}

func (f *feeder) forgetHeader() {
	if f.sawText {
		f.decoder, f.header, f.sawText, f.sawRow = table.NewDecoder(f.options), nil, false, false
	}
}

// decode reports whether the message holds a row.
func (f *feeder) decode(message sensors.Message) bool {
	if message.TooLong {
		f.row = &table.Row{Err: table.ErrLongLine}
		return true
	}
	f.sawText = f.sawText || !bytes.HasPrefix(message.Text, []byte("{"))
	if f.row = f.decoder.Decode(message.Text); f.row == nil && !table.IsBlankOrComment(message.Text) {
		f.header = append(f.header[max(0, len(f.header)+1-mostHeaderLines):], bytes.Clone(message.Text))
	}
	f.sawRow = f.sawRow || f.row != nil && f.row.Err == nil
	return f.row != nil
}

func (f *feeder) hasLabel() bool {
	for _, label := range f.labels {
		if f.row.Err == nil && !f.row.IsMissing(label.column) {
			return true
		}
	}
	return false
}

// labelRow returns the row that a label is for, and whether the message names one.
func (f *feeder) labelRow() (int64, bool) {
	if f.labelled < 0 || f.row.IsMissing(f.labelled) {
		return Latest, false
	}
	number, problem := f.row.Number(f.labelled)
	if problem != table.OK || number < 0 || number > 1<<53 {
		return math.MaxInt64, true // no such row
	}
	return int64(number), true
}
