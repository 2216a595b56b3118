package update

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
)

// A retrained model may have other columns, categories or classes. Readings are
// made once, for the union of the running models, and each takes its own part.

// unite returns a schema that reads all that a and b do.
func unite(a, b *schema.Schema) (*schema.Schema, error) {
	if !slices.Equal(a.Grid, b.Grid) {
		return nil, errors.New("it reads a grid of another shape than the running model")
	}
	union := *a
	union.Features = slices.Clone(a.Features)
	union.Classes, union.Missing = uniteLabels(a.Classes, b.Classes), slices.Clone(a.Missing)
	for _, mark := range b.Missing {
		if !slices.Contains(union.Missing, mark) {
			union.Missing = append(union.Missing, mark)
		}
	}
	for i, at := range locate(a, b) {
		feature := b.Features[i]
		if at < 0 {
			union.Features = append(union.Features, feature)
			continue
		}
		shared := &union.Features[at]
		if (len(shared.Categories) > 0) != (len(feature.Categories) > 0) {
			return nil, fmt.Errorf("the column %q is text to one of it and the running model, and numbers to the other", feature.Name)
		}
		shared.Categories = uniteLabels(shared.Categories, feature.Categories)
	}
	return &union, nil
}

func uniteLabels(a, b []string) []string {
	known := table.NewLabels(a)
	return slices.Concat(a, slices.DeleteFunc(slices.Clone(b), func(name string) bool { return known.Find([]byte(name)) >= 0 }))
}

// locate returns where each of part's features stands among whole's, or -1.
func locate(whole, part *schema.Schema) []int {
	names, own := table.Expected(whole, nil), table.Expected(part, nil)
	index, places := table.NewIndex(names), make([]int, len(part.Features))
	for i, feature := range part.Features {
		// Case is ignored, except by a model that reads both T and t.
		at, err := index.Find(feature.Name)
		if places[i] = at; err != nil || names[at] != feature.Name && slices.Contains(own, names[at]) {
			places[i] = -1
		}
	}
	return places
}

// view takes one model's part from a reading of the union.
type view struct {
	// values has the union's position of each of the model's values, and is nil for a grid.
	values []int
	// classes has the model's index of each class of the union, or -1.
	classes []int
	reading stream.Reading
	label   [1]float64
}

func newView(union, own *schema.Schema) *view {
	v := new(view)
	starts := []int{0}
	for i, feature := range union.Features {
		starts = append(starts, starts[i]+feature.Width())
	}
	for i, at := range locate(union, own) {
		if len(own.Features[i].Categories) == 0 {
			v.values = append(v.values, starts[at])
		}
		categories := table.NewLabels(union.Features[at].Categories)
		for _, category := range own.Features[i].Categories {
			v.values = append(v.values, starts[at]+categories.Find([]byte(category)))
		}
	}
	classes := table.NewLabels(own.Classes)
	for _, class := range union.Classes {
		v.classes = append(v.classes, classes.Find([]byte(class)))
	}
	return v
}

// of returns a reading that is valid until the next call. A nil view changes nothing.
func (v *view) of(r *stream.Reading) *stream.Reading {
	if v == nil {
		return r
	}
	values := v.reading.Values[:0]
	v.reading = *r
	if v.values == nil {
		values = append(values, r.Values...)
	}
	for _, at := range v.values {
		values = append(values, r.Values[at])
	}
	v.reading.Values, v.reading.Labels = values, v.labels(r.Labels)
	return &v.reading
}

func (v *view) labels(labels []float64) []float64 {
	if v == nil || v.classes == nil || len(labels) == 0 || math.IsNaN(labels[0]) {
		return labels
	}
	if v.label[0] = -1; labels[0] >= 0 && labels[0] < float64(len(v.classes)) {
		v.label[0] = float64(v.classes[int(labels[0])])
	}
	return v.label[:]
}
