package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast/holdfast/internal/table"
)

// usualCategories is the most values that a text column may have and still be a
// feature without being asked for.
const usualCategories = 100

var (
	usualTarget = regexp.MustCompile(`(?i)^(y|target|label|class)$`)
	idName      = regexp.MustCompile(`(?i:^(id|uuid|row\.names|unnamed: 0)$|[ _.-]id$|^id[ _.-])|[a-z](Id|ID)$`)
	dateName    = regexp.MustCompile(`(?i)^(date|date[ _-]?time|time[ _-]?stamp)$`)
	orderName   = regexp.MustCompile(`(?i)^(index|idx|row|no\.?|nr|#|seq|record|sample|ts|time|epoch|millis)$`)
	inputName   = regexp.MustCompile(`(?i)^x\d*$`)
)

// column sums up one column over all the files.
type column struct {
	name string
	profile
	rows     int
	absentIn string // a file without the column
	emptyIn  string // a file in which it has no value
}

func summarise(name string, sources []*source) (*column, error) {
	c := &column{name: name}
	for _, s := range sources {
		i, err := s.index.Find(name)
		if errors.Is(err, table.ErrNoColumn) {
			c.absentIn = s.path
			continue
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", s.path, err)
		}
		p := &s.profiles[i]
		if c.rows == 0 {
			c.name, c.first = s.columns[i], p.first
		}
		if p.numbers+p.words+p.dates == 0 {
			c.emptyIn = s.path
		}
		if p.ambiguous != "" && c.ambiguous == "" {
			c.ambiguous = p.ambiguous + " of " + s.path
		}
		c.rows, c.numbers, c.words, c.dates = c.rows+s.rows, c.numbers+p.numbers, c.words+p.words, c.dates+p.dates
		c.falls, c.skips, c.fractional = c.falls || p.falls, c.skips || p.skips, c.fractional || p.fractional
		c.manyNumbers, c.variesInEnv = c.manyNumbers || p.manyNumbers, c.variesInEnv || p.variesInEnv
		c.prose = c.prose || p.prose
		c.firstWord, c.distinct = cmp.Or(c.firstWord, p.firstWord), append(c.distinct, p.distinct...)
		for _, label := range p.labels.Names {
			c.labels.Add([]byte(label))
		}
	}
	slices.Sort(c.distinct)
	c.distinct = slices.Compact(c.distinct)
	return c, nil
}

func (c *column) isDate() bool { return c.dates > c.numbers+c.words }

// isText tells categories from numbers among which some cells are bad.
func (c *column) isText() bool {
	words := len(c.labels.Names) - len(c.distinct)
	return c.words > c.numbers && (!c.manyNumbers && len(c.distinct) <= 4*words || words > fewNumbers)
}

func (c *column) errAmbiguous() error {
	return fmt.Errorf("column %q has %s, where the comma could mark decimals or thousands: save numbers with a decimal point and no thousands marks", c.name, c.ambiguous)
}

// whyUnusable says why a column cannot be a feature, if it cannot.
func (c *column) whyUnusable() string {
	switch {
	case c.absentIn != "":
		return c.absentIn + " does not have it"
	case c.numbers+c.words+c.dates == 0:
		return "it is empty"
	case c.emptyIn != "":
		return "it is empty in " + c.emptyIn
	case c.isDate():
		return "it holds dates or times"
	case c.prose && c.words > c.numbers:
		return "it holds texts past the limit of 256 bytes for a category"
	case c.isText() && len(c.labels.Names) > MaxCategories:
		return "it holds more than the limit of 1,000 different texts, such as " + c.firstWord
	}
	return ""
}

// whyUnhelpful says why a column is not a feature unless the user names it.
func (c *column) whyUnhelpful(environments int) string {
	values, good := len(c.distinct), c.numbers
	if c.isText() {
		values, good = len(c.labels.Names), c.numbers+c.words
	}
	switch bad := c.rows - good; {
	case bad > 1 && 3*bad > c.rows && !c.isText() && c.words > bad/2:
		return fmt.Sprintf("%d of its %d cells are not numbers, such as %s (name such a mark with --missing)", bad, c.rows, c.firstWord)
	case bad > 1 && 3*bad > c.rows:
		return fmt.Sprintf("%d of its %d cells are missing", bad, c.rows)
	case values == 1:
		return "it never changes"
	case idName.MatchString(c.name) && (!c.fractional || c.name == table.RowNames):
		return "it is an identifier"
	case dateName.MatchString(c.name):
		return "it holds dates or times"
	case !c.isText():
		return ""
	case values > usualCategories || values > 5 && 2*values > good:
		return fmt.Sprintf("it holds %d different texts, such as %s", values, c.firstWord)
	case !c.variesInEnv && values == environments:
		return "it only names the environment"
	}
	return ""
}

// isCounter reports whether a column only tells where a row stands in its file.
func (c *column) isCounter() bool {
	if c.isText() || c.falls || inputName.MatchString(c.name) {
		return false
	}
	const year2001, year2040 = 1e9, 2.2e9
	isUnixTime := c.manyNumbers && (c.first > year2001 && c.first < year2040 || c.first > year2001*1e3 && c.first < year2040*1e3)
	return isUnixTime || orderName.MatchString(c.name) || !c.skips && !c.fractional && c.manyNumbers
}

// chooseTargets fills in the targets and, for a classifier, the classes.
func (s *Set) chooseTargets(sources []*source, opts Options) error {
	names := opts.Targets
	if len(names) == 0 {
		names = slices.DeleteFunc(slices.Clone(sources[0].columns), func(name string) bool { return !usualTarget.MatchString(name) })
		if len(names) != 1 {
			return fmt.Errorf("name the column to predict with --target: the columns are %s", table.List(sources[0].columns))
		}
		s.notef("predicting the column %q, since no target was named", names[0])
	}
	var targets []*column
	binary, text := true, false
	for _, name := range names {
		c, err := summarise(name, sources)
		switch {
		case err != nil:
			return err
		case c.ambiguous != "":
			return c.errAmbiguous()
		case c.whyUnusable() != "":
			return fmt.Errorf("cannot predict %q: %s", c.name, c.whyUnusable())
		case slices.Contains(s.Targets, c.name):
			return fmt.Errorf("the target %q is named twice", c.name)
		case c.isText() && opts.Task == Regress:
			return fmt.Errorf("cannot regress on %q: it holds text, such as %s", c.name, c.firstWord)
		case c.isText() && opts.Task == "" && len(c.labels.Names) > 10 && 2*len(c.labels.Names) > c.words:
			return fmt.Errorf("cannot predict %q: it holds neither numbers nor repeated classes, but texts such as %s", c.name, c.firstWord)
		}
		binary, text = binary && !c.isText() && isBinary(c.distinct), text || c.isText()
		targets, s.Targets = append(targets, c), append(s.Targets, c.name)
	}
	if opts.Task == Regress || opts.Task == "" && !binary && !text {
		return nil
	}
	var classes table.Labels
	for _, c := range targets {
		if c.manyNumbers || opts.Task == "" && text && !c.isText() {
			return fmt.Errorf("cannot classify %q: it holds numbers, not at most 1,000 classes; train it apart with --task regress", c.name)
		}
		for _, name := range c.labels.Names {
			// A stray word among numbered classes is a bad cell, unless classes were asked for.
			if _, err := strconv.ParseFloat(name, 64); err == nil || c.isText() || opts.Task == Classify && 20*c.words > c.numbers {
				classes.Add([]byte(name))
			}
		}
	}
	return s.setClasses(classes.Names)
}

func isBinary(distinct []float64) bool { return slices.Equal(distinct, []float64{0, 1}) }

func (s *Set) setClasses(names []string) error {
	if len(names) > MaxCategories {
		return fmt.Errorf("%s has more than the limit of 1,000 classes", table.List(s.Targets))
	}
	if len(names) < 2 {
		return fmt.Errorf("%s has only the class %s: there is nothing to learn", table.List(s.Targets), table.List(names))
	}
	s.Classes = sortedLabels(names)
	return nil
}

// sortedLabels puts numbers first, by value, and then text.
func sortedLabels(names []string) []string {
	return slices.SortedFunc(slices.Values(names), func(a, b string) int {
		x, errA := strconv.ParseFloat(a, 64)
		y, errB := strconv.ParseFloat(b, 64)
		switch {
		case errA == nil && errB == nil:
			return cmp.Or(cmp.Compare(x, y), cmp.Compare(a, b))
		case errA == nil:
			return -1
		case errB == nil:
			return 1
		}
		return cmp.Or(cmp.Compare(strings.ToLower(a), strings.ToLower(b)), cmp.Compare(a, b))
	})
}

func (s *Set) addFeature(c *column) {
	feature := Feature{Name: c.name}
	if c.isText() {
		feature.Categories = sortedLabels(c.labels.Names)
		s.notef("reading %q as categories: %s", c.name, table.List(feature.Categories))
	}
	s.Features = append(s.Features, feature)
}

// takeFeatures uses the columns that the user named.
func (s *Set) takeFeatures(sources []*source, names []string) error {
	for _, name := range names {
		c, err := summarise(name, sources)
		switch {
		case err != nil:
			return err
		case c.ambiguous != "":
			return c.errAmbiguous()
		case c.whyUnusable() != "":
			return fmt.Errorf("%q cannot be a feature: %s", c.name, c.whyUnusable())
		case slices.Contains(s.Targets, c.name):
			return fmt.Errorf("%q cannot be both a feature and a target", c.name)
		case slices.ContainsFunc(s.Features, func(f Feature) bool { return f.Name == c.name }):
			return fmt.Errorf("the feature %q is named twice", c.name)
		}
		s.addFeature(c)
	}
	return nil
}

// chooseFeatures uses every column that has no other role and can help.
func (s *Set) chooseFeatures(sources []*source, opts Options, environments int) error {
	candidates, err := unclaimed(sources, slices.Concat(s.Targets, []string{opts.Env, opts.Date, opts.Group}), opts.Ignore)
	if err != nil {
		return err
	}
	var useful []*column
	var reasons []string
	dropped := map[string][]string{}
	drop := func(c *column, why string) {
		if dropped[why] == nil {
			reasons = append(reasons, why)
		}
		dropped[why] = append(dropped[why], c.name)
	}
	for _, name := range candidates {
		c, err := summarise(name, sources)
		if err != nil {
			return fmt.Errorf("%w, or choose others with --features", err)
		}
		if c.ambiguous != "" && c.absentIn == "" {
			return c.errAmbiguous()
		}
		if why := cmp.Or(c.whyUnusable(), c.whyUnhelpful(environments)); why != "" {
			drop(c, why)
		} else {
			useful = append(useful, c)
		}
	}
	hasOthers := slices.ContainsFunc(useful, func(c *column) bool { return !c.isCounter() })
	for _, c := range useful {
		if hasOthers && c.isCounter() {
			drop(c, "it only counts rows or time")
		} else {
			s.addFeature(c)
		}
	}
	for _, why := range reasons {
		s.notef("not a feature, since %s: %s", why, table.List(dropped[why]))
	}
	if len(s.Features) == 0 {
		return errors.New(strings.Join(slices.Concat([]string{"no column is left to learn from: name some with --features"}, s.Notes), "; "))
	}
	return nil
}

// unclaimed lists the files' columns that have no role and are not ignored.
func unclaimed(sources []*source, roles, ignore []string) ([]string, error) {
	var names []string
	var firstErr error
	ignored := map[string]bool{}
	for _, s := range sources {
		claimed := make([]bool, len(s.columns))
		for _, name := range slices.Concat(roles, ignore, names) {
			if i, err := s.index.Find(name); err == nil {
				claimed[i], ignored[name] = true, true
			}
		}
		for i, name := range s.columns {
			if !claimed[i] && !slices.Contains(ignore, name) {
				names = append(names, name)
			}
			ignored[name] = true
		}
	}
	for _, name := range ignore {
		if !ignored[name] && firstErr == nil {
			_, firstErr = sources[0].find(name)
		}
	}
	return names, firstErr
}
