package intake

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/firmware/agent/internal/flagged"
	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/table"
)

// longestOther is the limit of a category. A longer cell cannot be trained on, nor can a list.
const longestOther = 256

// deviceColumn names the device in a row whose groups do not.
const deviceColumn = "device"

// others are a sender's columns beside the model's inputs, under the names that training knows them by.
type others struct {
	// width and timed say what the binding was like when these were listed.
	width   int
	timed   bool
	columns []other
	// device is the column for the sender's device, if it has one.
	device string
}

type other struct {
	name          string
	column        int
	scale, offset float64
	// layout is set for a date like 01/02/2024, which a short file would leave ambiguous.
	layout string
}

// Note takes down what retraining may need of the latest Reading beside its
// values: its time, groups, labels and any other cells, and categories that the model lacks.
func (r *Reader) Note(note *flagged.Note) {
	from := r.intake.from
	b, cells := r.binding(from), append(note.Others[:0], r.unknown...)
	if b.others.width != len(from.decoder.Columns()) || b.others.timed != b.Timed() {
		b.others = r.listOthers(from, b)
	}
	for i := range b.others.columns {
		o := &b.others.columns[i]
		text := from.row.Text(o.column)
		switch {
		case len(text) == 0 || len(text) > longestOther || text[0] == '[' && text[len(text)-1] == ']':
			continue
		case o.layout != "" && !r.reading.Date.IsZero():
			r.scratch = r.reading.Date.AppendFormat(r.scratch[:0], o.layout)
			text = r.scratch
		case o.scale != 1 || o.offset != 0:
			raw, _ := from.row.Number(o.column)
			r.scratch = strconv.AppendFloat(r.scratch[:0], raw*o.scale+o.offset, 'g', -1, 64)
			text = r.scratch
		}
		cells = cells.Append(o.name, text)
	}
	if note.Device = ""; b.others.device != "" {
		if cells = cells.Append(b.others.device, []byte(from.device)); b.others.device != r.Schema.Group {
			note.Device = from.device
		}
	}
	note.Others = cells
	note.Window = append(note.Window[:0], r.reading.Values[:max(0, len(r.reading.Values)-r.size)]...)
}

func (r *Reader) listOthers(from *sender, b *binding) others {
	columns, s, settings := from.decoder.Columns(), r.Schema, r.intake.settings
	o := others{width: len(columns), timed: b.Timed()}
	if b.Grow(columns) != nil {
		return o
	}
	all, called := make([]other, len(columns)), slices.Clone(columns)
	for i := range all {
		all[i] = other{column: i, scale: 1}
	}
	for _, c := range from.names.Channels {
		if i, err := table.Find(columns, c.From); err == nil {
			called[i], all[i].scale, all[i].offset = c.Name, c.Scale, c.Offset
		}
	}
	taken := table.NewIndex(slices.Concat(feed.Inputs(s), s.Targets, []string{rowColumn}))
	for i, name := range called {
		if kept := slices.Contains(from.keep, i); !taken.Has(name) || kept && table.NewIndex(s.Targets).Has(name) {
			all[i].name = name
		} else if kept && strings.EqualFold(name, rowColumn) {
			all[i].name = "reading_" + name
		}
	}
	for feature := range max(1, len(s.Features)) {
		if column := b.Column(feature); column >= 0 {
			all[column].name = ""
		}
	}
	rename := func(list string, trained []string) []int {
		found, _ := feed.Find(called, list) // the binding has found them
		for i, column := range found {
			if len(found) == len(trained) && trained[i] != "" {
				all[column].name = trained[i]
			} else if table.NewIndex(trained).Has(called[column]) {
				all[column].name = called[column]
			}
		}
		return found
	}
	rename(settings.Labels, s.Targets)
	rename(settings.Group, strings.Split(s.Group, ","))
	times, order := b.Time()
	if found := rename(times, strings.Split(s.Date, ",")); order != "" && len(found) > 0 {
		if all[found[0]].layout = "2006-01-02"; len(found) == 1 {
			all[found[0]].layout = "2006-01-02 15:04:05.999999999"
		}
	}
	o.columns = slices.DeleteFunc(all, func(c other) bool { return c.name == "" })
	switch {
	case from.device == "":
	case !b.Grouped() && !strings.Contains(s.Group, ","):
		o.device = cmp.Or(s.Group, deviceColumn)
	default:
		o.device = deviceColumn
	}
	return o
}
