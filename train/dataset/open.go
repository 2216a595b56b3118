package dataset

import (
	"slices"

	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
	_ "github.com/holdfast/holdfast/internal/table/parquet"  // a format of the host alone
	_ "github.com/holdfast/holdfast/internal/table/wav"      // likewise
	_ "github.com/holdfast/holdfast/internal/table/workbook" // likewise
)

// tableOptions returns what the reader of a file must know. The schema is empty unless it is known.
func tableOptions(s *Schema, known bool, opts Options) table.Options {
	settings := feed.Names{Date: opts.Date, Group: opts.Group, Long: opts.Long, MaxAge: opts.MaxAge}.Options(s)
	if settings.Blocks = settings.Blocks && known; !known {
		settings.Expect, settings.Inputs = settings.Expect[1:], table.Parts(opts.Features...) // the first is a grid's
	}
	settings.Targets, settings.Ignore = table.Parts(opts.Targets...), table.Parts(opts.Ignore...)
	settings.Expect = slices.Concat(settings.Targets, table.Parts(opts.Features...), settings.Ignore, table.Parts(opts.Env), settings.Expect)
	if len(settings.Targets) == 0 && !known && opts.Task != Anomaly {
		settings.Targets = []string{"y", "target", "label", "class"}
	}
	settings.Missing, settings.Whole = opts.Missing, true
	return settings
}

// split parts the lists of names at the commas that belong to no column's name.
func (o Options) split(columns *table.Index) Options {
	o.Targets, o.Features, o.Ignore = columns.Split(o.Targets...), columns.Split(o.Features...), columns.Split(o.Ignore...)
	return o
}
