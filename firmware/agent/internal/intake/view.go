package intake

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/holdfast/holdfast/firmware/internal/config"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/runtime/stream"
)

// view is a pipeline's sources as one schema sees them.
type view struct {
	schema, named *schema.Schema
	err           error // why the settings do not suit the schema
	starts        []int // of each feature in a reading, and of its end
	bindings      []binding
	joined        []joined // for each value; nil until a source joins

	labelTargets []int // for each of the pipeline's labels
	classes      *table.Labels

	reading stream.Reading
	labels  []float64
}

// binding finds a schema's features in one source's rows.
type binding struct {
	encoder *table.Encoder
	scaled  []channel // with a feature's number for a column
}

// joined is the latest value that a joining source gave.
type joined struct {
	value   float64
	expires time.Time
}

// Named returns a schema with a pipeline's names for its unnamed inputs.
func Named(s *schema.Schema, pipeline config.Pipeline) *schema.Schema {
	if len(pipeline.Inputs) == 0 {
		return s
	}
	named := *s
	named.Grid, named.Features = nil, nil
	for _, name := range pipeline.Inputs {
		named.Features = append(named.Features, schema.Feature{Name: name})
	}
	return &named
}

func newView(schema *schema.Schema, pipeline config.Pipeline, feeders []*feeder) *view {
	v := &view{schema: schema, named: Named(schema, pipeline), starts: []int{0}, labels: make([]float64, max(1, len(schema.Targets)))}
	v.reading.Values = make([]float64, schema.ReadingSize())
	if len(schema.Classes) > 0 {
		v.classes = table.NewLabels(schema.Classes)
	}
	if v.err = v.bind(pipeline, feeders); v.err != nil {
		v.labelTargets = nil
	}
	return v
}

func (v *view) bind(pipeline config.Pipeline, feeders []*feeder) error {
	if n := len(pipeline.Inputs); n > 0 && (len(v.schema.Features) > 0 || n != len(v.reading.Values)) {
		return fmt.Errorf("inputs is for a model without named columns, and must name each of its %d values", len(v.reading.Values))
	}
	for _, feature := range v.named.Features {
		v.starts = append(v.starts, v.starts[len(v.starts)-1]+feature.Width())
	}
	if len(v.named.Features) == 0 {
		v.starts = append(v.starts, len(v.reading.Values))
	}
	for _, f := range feeders {
		if err := v.bindSource(f, pipeline.Rename); err != nil {
			return fmt.Errorf("source %s: %w", f.source.Name, err)
		}
	}
	names := labelNames(pipeline)
	for target, name := range names {
		if len(names) != len(v.labels) {
			var err error
			if target, err = table.Find(v.schema.Targets, strings.TrimSpace(name)); err != nil {
				return fmt.Errorf("labels must name one channel for each target, or channels called after their targets: %w", err)
			}
		}
		v.labelTargets = append(v.labelTargets, target)
	}
	return nil
}

func (v *view) bindSource(f *feeder, renamed map[string]string) (err error) {
	var b binding
	own, rename, used := table.Expected(v.named, nil), map[string]string{}, map[int]bool{}
	for feature, name := range table.Expected(v.named, renamed) {
		c := f.channel(name)
		rename[own[feature]], used[c.column] = f.options.Expect[c.column], true
		isText := len(v.named.Features) > 0 && len(v.named.Features[feature].Categories) > 0
		if !isText && (c.scale != 1 || c.offset != 0) {
			b.scaled = append(b.scaled, channel{feature, c.scale, c.offset})
		}
	}
	var others []int
	for column := range f.options.Expect {
		if !used[column] {
			others = append(others, column)
		}
	}
	b.encoder, err = table.NewEncoder(v.named, f.options.Expect, rename, others...)
	v.bindings = append(v.bindings, b)
	return err
}

// encode fills the reading's values from a source's latest row.
func (v *view) encode(f *feeder) []table.Fault {
	b, values := &v.bindings[f.index], v.reading.Values
	faults := b.encoder.Encode64(values, f.row)
	for _, c := range b.scaled {
		for i := v.starts[c.column]; i < v.starts[c.column+1]; i++ {
			values[i] = values[i]*c.scale + c.offset
		}
	}
	return faults
}

func (v *view) hasValues(f *feeder) bool { return v.err != nil || len(v.encode(f)) < len(v.starts)-1 }

// hold keeps the values of a joining source's latest row.
func (v *view) hold(f *feeder, expires time.Time) {
	if v.err != nil {
		return
	}
	if v.joined == nil {
		v.joined = make([]joined, len(v.reading.Values))
	}
	v.encode(f)
	for i, value := range v.reading.Values {
		if !math.IsNaN(value) {
			v.joined[i] = joined{value, expires}
		}
	}
}

// inherit takes over the held values of the features that an earlier view shares.
func (v *view) inherit(earlier *view) {
	if earlier.joined == nil {
		return
	}
	v.joined = make([]joined, len(v.reading.Values))
	if len(v.named.Features) == 0 {
		copy(v.joined, earlier.joined)
	}
	for i, feature := range v.named.Features {
		j := slices.IndexFunc(earlier.named.Features, func(f schema.Feature) bool { return f.Name == feature.Name })
		if j < 0 {
			continue
		}
		to, from := v.joined[v.starts[i]:v.starts[i+1]], earlier.joined[earlier.starts[j]:earlier.starts[j+1]]
		to[0] = from[0]
		for k, category := range feature.Categories {
			if to[k] = (joined{0, from[0].expires}); slices.Contains(earlier.named.Features[j].Categories, category) {
				to[k] = from[slices.Index(earlier.named.Features[j].Categories, category)]
			}
		}
	}
}

// join fills the reading's gaps with held values that are fresh enough.
func (v *view) join(now time.Time) {
	for i, latest := range v.joined {
		if math.IsNaN(v.reading.Values[i]) && now.Before(latest.expires) {
			v.reading.Values[i] = latest.value
		}
	}
}

// reason explains the first value that is still absent.
func (v *view) reason(faults []table.Fault) string {
	for _, fault := range faults {
		switch at := v.starts[fault.Feature]; {
		case !math.IsNaN(v.reading.Values[at]):
		case fault.Problem == table.Missing && v.joined != nil && !v.joined[at].expires.IsZero():
			return Stale
		default:
			return fault.Problem.String()
		}
	}
	return ""
}
