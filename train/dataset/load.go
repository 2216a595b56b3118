package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast/holdfast/internal/array"
)

// Limits on what files may hold.
const (
	MaxEnvironments = 1000
	MaxCategories   = 1000 // values of a text feature, or classes
	MaxWindow       = 10_000
)

// Task is the kind of prediction. Empty means that the targets decide: text, or
// only 0 and 1, is classified.
type Task string

// The tasks.
const (
	Regress  Task = "regress"
	Classify Task = "classify"
	// Anomaly has no target. The rows are normal, but for any that a column named anomaly marks.
	Anomaly Task = "anomaly"
)

// Options say what the columns are for. An item of Targets, Features or Ignore
// may list several, with commas between.
type Options struct {
	// Targets are the columns to predict. Empty means one named y, target, label or class.
	Targets []string
	// Env is the column that names each row's environment. Empty makes each file one.
	Env string
	// Features are the inputs, in order. Empty means every other usable column.
	Features []string
	// Ignore lists columns that are not inputs.
	Ignore []string
	// Missing adds to the usual marks for a missing value.
	Missing []string
	// Window is how many consecutive rows form one input. Its target is the last
	// row's. Zero means that each row stands alone.
	Window int
	// Stride is how many rows lie between two answers of a window model. Zero means 1.
	// Where windows are few, training takes them more densely.
	Stride int
	// Horizon makes the model a forecast of the targets that many rows later, from their past and the other inputs.
	Horizon int
	// Series says that rows are consecutive readings at a steady pace, so that a
	// model may read their history. A regular column of dates implies it.
	Series bool
	Task   Task
	// Date names the column, or several with commas between, by which each file's
	// rows are put in order. A window model finds them itself, unless Date is "none".
	Date string
	// Group names the column, or several, that tell series apart, so that no window mixes them.
	Group string
	// Long names the column of sensors' names and the column of their values, with a
	// comma between, in tables with a row for each sensor and time. Empty finds
	// them where that is plain, and "none" takes every table as it is.
	Long string
	// MaxAge is how long a value of such a table stays usable. Zero goes by each sensor's pace.
	MaxAge time.Duration
}

// Load reads tables or arrays, and chooses their schema. A path of "-" is
// standard input. Rows without a target are left out.
func Load(paths []string, opts Options) (*Set, error) {
	if opts.Task != "" && opts.Task != Regress && opts.Task != Classify && opts.Task != Anomaly {
		return nil, fmt.Errorf("unknown task %q: choose regress, classify or anomaly", opts.Task)
	}
	if opts.Task == Anomaly && len(opts.Targets) > 0 {
		return nil, errors.New("--task anomaly learns from normal rows, with no --target: leave a column of labels out with --ignore")
	}
	if opts.Window < 0 || opts.Window > MaxWindow {
		return nil, fmt.Errorf("a window of %d rows is outside the limit of 1 to 10,000", opts.Window)
	}
	if err := cmp.Or(opts.checkStride(), opts.checkHorizon()); err != nil {
		return nil, err
	}
	return load(paths, nil, opts)
}

// LoadAs reads files as a model with that schema reads them. Of the options it
// uses Env, Date, Group, Long, MaxAge, Missing and Ignore. For files without labels, pass a
// schema without Targets.
func LoadAs(schema Schema, paths []string, opts Options) (*Set, error) {
	opts.Window, opts.Targets, opts.Features = schema.Window, schema.Targets, nil
	opts.Missing = slices.Concat(schema.Missing, opts.Missing)
	return load(paths, &schema, opts)
}

func load(paths []string, schema *Schema, opts Options) (*Set, error) {
	if len(paths) == 0 {
		return nil, errors.New("no files given")
	}
	arrays := 0
	for _, path := range paths {
		if array.Is(path) {
			arrays++
		}
	}
	set, read := &Set{}, readTables
	if arrays > 0 && opts.Horizon > 0 {
		return nil, errForecastInputs
	} else if arrays == len(paths) {
		read = readArrays
	} else if arrays > 0 {
		return nil, errors.New("some files are tables and some are arrays: give one kind")
	}
	if schema != nil {
		set.Schema = *schema
	} else {
		set.Window, set.Missing, set.Series, set.Horizon = opts.Window, opts.Missing, opts.Series, opts.Horizon
		set.Long, set.MaxAge, set.Stride = opts.Long, opts.MaxAge.Seconds(), opts.Stride
		if opts.Task == Anomaly {
			set.Anomaly, set.Classes = true, verdicts
		}
	}
	raws, err := read(set, paths, schema != nil, opts)
	if err != nil {
		return nil, err
	}
	return set, set.assemble(raws, opts, schema != nil)
}

// inParallel runs work for each of n files, and returns the earliest file's error.
func inParallel(n int, work func(i int) error) error {
	errs := make([]error, n)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range n {
		group.Go(func() error {
			errs[i] = work(i)
			return nil
		})
	}
	return cmp.Or(group.Wait(), cmp.Or(errs...))
}

// fileNames names environments after their files, as briefly as tells them apart.
func fileNames(paths []string) ([]string, error) {
	if len(paths) > MaxEnvironments {
		return nil, errManyEnvironments
	}
	stem := func(path string) string {
		name := strings.TrimSuffix(filepath.Base(path), ".gz")
		return cmp.Or(strings.TrimSuffix(name, filepath.Ext(name)), name)
	}
	inFolder := func(path string) string { return filepath.Base(filepath.Dir(path)) + "/" + stem(path) }
	for _, name := range []func(string) string{stem, filepath.Base, inFolder, filepath.Clean} {
		names := make([]string, len(paths))
		for i, path := range paths {
			names[i] = name(path)
		}
		if len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(names) {
			return names, nil
		}
	}
	return nil, errors.New("the same file is given twice")
}

var errManyEnvironments = errors.New("more than the limit of 1,000 environments: name a column with fewer values in --env")
