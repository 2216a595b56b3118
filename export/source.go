package export

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/internal/feed"
	"github.com/holdfast/holdfast/internal/onnx"
	"github.com/holdfast/holdfast/internal/table"
	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/train/dataset"
)

// FromFile reads any ONNX model, and files of the data that it should expect.
//
// A table's columns are the model's inputs, in order, unless opts says otherwise.
// When they fill only the last axis of the input, the model reads a window of
// rows. Naming targets gives a regressor intervals, which hold only if it was
// not fitted on those rows. A model that Holdfast exported keeps its own
// columns and task, and is calibrated afresh.
func FromFile(path string, dataPaths []string, opts dataset.Options) (*Source, error) {
	if len(dataPaths) == 0 {
		return nil, errors.New("name a file of typical inputs with --data")
	}
	m, err := onnx.ReadFile(path)
	if err != nil {
		return nil, err
	}
	readsHistory := m.Graph.HistorySize() > 0
	// Older files list weights among the inputs, where they could not be replaced.
	m.Graph.Inputs = slices.DeleteFunc(m.Graph.Inputs, func(v onnx.ValueInfo) bool {
		return m.Graph.Initializer(v.Name) != nil && !readsHistory
	})
	m.IRVersion = max(m.IRVersion, 4)
	m.Graph.Prune()
	source := &Source{Model: onnx.Encode(m), Task: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))}
	model, err := runtime.Load(source.Model)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	known, err := model.Manifest()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if known != nil {
		source.Task = known.Task
		source.Data, err = loadKnown(known.Schema, dataPaths, opts)
		return source, err
	}
	opts.Features, opts.Targets = splitNames(dataPaths[0], opts.Features, opts), splitNames(dataPaths[0], opts.Targets, opts)
	schema, err := schemaFor(model, dataPaths[0], opts)
	if err != nil {
		return nil, err
	}
	if source.Data, err = dataset.LoadAs(schema, dataPaths, opts); err != nil {
		return nil, err
	}
	// Nothing in the model says which column is which, so the user must see the guess.
	if len(schema.Features) > 0 && len(opts.Features) == 0 {
		source.Data.Notes = append(source.Data.Notes, fmt.Sprintf("the model's inputs are taken to be %s, in that order: if not, list them with --features",
			table.List(feed.Inputs(&schema))))
	}
	return source, nil
}

// loadKnown reads files for one of Holdfast's models, with labels if they have them.
func loadKnown(schema dataset.Schema, paths []string, opts dataset.Options) (*dataset.Set, error) {
	if len(opts.Features)+len(opts.Targets) > 0 {
		return nil, errors.New("the model already names its columns: leave out --features and --target")
	}
	set, err := dataset.LoadAs(schema, paths, opts)
	if !errors.Is(err, table.ErrNoColumn) && !errors.Is(err, array.ErrNoArray) {
		return set, err
	}
	unlabelled := schema
	unlabelled.Targets = nil
	if set, err = dataset.LoadAs(unlabelled, paths, opts); err != nil {
		return nil, err
	}
	set.Targets = schema.Targets
	set.Notes = append(set.Notes, "the data has no labels, so the new model gives no intervals")
	return set, nil
}

// schemaFor matches a model made elsewhere to a file of its data.
func schemaFor(model *runtime.Model, path string, opts dataset.Options) (dataset.Schema, error) {
	schema := dataset.Schema{Targets: opts.Targets, Missing: opts.Missing, Long: opts.Long, MaxAge: opts.MaxAge.Seconds()}
	shape := model.InputShape()
	for len(shape) > 1 && shape[0] == 1 {
		shape = shape[1:]
	}
	if len(shape) == 0 {
		shape = []int{1}
	}
	if array.Is(path) {
		schema.Grid = shape
		return schema, nil
	}
	names, isGrid, err := inputColumns(path, opts, model.InputSize(), shape[len(shape)-1])
	switch {
	case err != nil:
		return schema, err
	case isGrid:
		schema.Grid = shape
		return schema, nil
	case len(names) == model.InputSize():
	case len(shape) == 2 && len(names) == shape[1]:
		schema.Window = shape[0]
	default:
		return schema, fmt.Errorf("%s: the %d columns (%s) do not fit the model's input of shape %v: choose among them with --features or --ignore",
			path, len(names), table.List(names), shape)
	}
	for _, name := range names {
		schema.Features = append(schema.Features, dataset.Feature{Name: name})
	}
	return schema, nil
}

// openTable opens a file before the model's columns are known.
func openTable(path string, opts dataset.Options) (*table.Reader, error) {
	settings := feed.Names{Date: opts.Date, Group: opts.Group, Long: opts.Long}.Options(&schema.Schema{Missing: opts.Missing})
	settings.Inputs, settings.Targets = nil, table.Parts(opts.Targets...)
	settings.Expect = table.Parts(slices.Concat(opts.Features, opts.Targets, opts.Ignore, []string{opts.Env})...)
	return table.Open(path, settings)
}

// splitNames parts lists at the commas that belong to no name in the table. A pipe's names are not known yet.
func splitNames(path string, lists []string, opts dataset.Options) []string {
	parts := table.Parts(lists...)
	if info, err := os.Stat(path); len(parts) == len(lists) || path == "-" || err == nil && !info.Mode().IsRegular() {
		return parts
	}
	reader, err := openTable(path, opts)
	if err != nil {
		return parts // loading the file reports it
	}
	defer reader.Close()
	return table.NewIndex(reader.Columns()).Split(lists...)
}

// inputColumns lists the columns of a table that have no other role and do not
// hold dates, or reports that each row is one array. Columns without a number
// in the first rows are left out too, if that makes one of the wanted counts.
func inputColumns(path string, opts dataset.Options, wanted ...int) (names []string, isGrid bool, err error) {
	if len(opts.Features) > 0 {
		return opts.Features, false, nil
	}
	if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() {
		return nil, false, fmt.Errorf("%s cannot be read twice: name the model's columns with --features", path)
	}
	reader, err := openTable(path, opts)
	if err != nil {
		return nil, false, err
	}
	defer reader.Close()
	first, err := reader.Next()
	if errors.Is(err, io.EOF) {
		return nil, false, fmt.Errorf("%s has no rows", path)
	} else if err != nil {
		return nil, false, err
	}
	columns := reader.Columns()
	claimed := make([]bool, len(columns))
	for _, name := range slices.Concat(opts.Ignore, opts.Targets, []string{opts.Env, opts.Date, opts.Group}) {
		found, err := feed.Find(columns, name)
		if err != nil && name != schema.NoDate {
			return nil, false, fmt.Errorf("%s: %w", path, err)
		}
		for _, column := range found {
			claimed[column] = true
		}
	}
	if grid := slices.Index(columns, table.GridKey); grid >= 0 && first.ArrayShape(grid) != nil {
		return nil, true, nil
	}
	hasNumber, hasDate := glance(reader, first)
	var numeric []string
	for column, name := range columns {
		if claimed[column] || name == table.RowNames || hasDate[column] && !hasNumber[column] {
			continue
		}
		if names = append(names, name); hasNumber[column] && !strings.EqualFold(name, "date") {
			numeric = append(numeric, name)
		}
	}
	if !slices.Contains(wanted, len(names)) && slices.Contains(wanted, len(numeric)) {
		return numeric, false, nil
	}
	return names, false, nil
}

// glance marks the columns that hold a number, and a date, in row or the next
// few. A fault of the file is left for the full reading to report.
func glance(reader *table.Reader, row *table.Row) (hasNumber, hasDate []bool) {
	const mostRows = 200
	hasNumber, hasDate = make([]bool, len(reader.Columns())), make([]bool, len(reader.Columns()))
	for range mostRows {
		for column := range hasNumber {
			_, problem := row.Number(column)
			_, _, withUnit := row.Quantity(column)
			_, isBoolean := table.Boolean(row.Text(column))
			hasNumber[column] = hasNumber[column] || problem == table.OK || withUnit == table.OK || isBoolean && len(row.Text(column)) > 1
			hasDate[column] = hasDate[column] || table.IsDate(row.Text(column))
		}
		var err error
		if row, err = reader.Next(); err != nil {
			break
		}
	}
	return hasNumber, hasDate
}
