package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/holdfast/holdfast/internal/feed"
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
	placeName   = regexp.MustCompile(`(?i)site|station|location|plant|device|machine|unit|sensor|serial|host|name|file|batch|lot$|run$|year|month|week|day$|date|time`)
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
			c.name, c.first, c.low, c.high = s.columns[i], p.first, p.low, p.high
		}
		c.low, c.high, c.steps = min(c.low, p.low), max(c.high, p.high), c.steps+p.steps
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
		c.joinUnits(p, s.path)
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
	return c.isBoolean() || c.words > c.numbers && (!c.manyNumbers && len(c.distinct) <= 4*words || words > fewNumbers)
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
	case c.prose && 2*c.arrays > c.words:
		return "it holds arrays"
	case c.prose && c.words > c.numbers:
		return "it holds texts past the limit of 256 bytes for a category"
	case c.isText() && len(c.labels.Names) > MaxCategories:
		return "it holds more than the limit of 1,000 different texts, such as " + c.firstWord
	}
	return ""
}

const neverChanges = "it never changes"

// isSetting tells a constant that could bear on the target from one that only says where or when the rows are from.
func (c *column) isSetting() bool {
	return !idName.MatchString(c.name) && !placeName.MatchString(c.name)
}

// value is that of a column that never changes.
func (c *column) value() string {
	if c.isText() {
		return c.labels.Names[0]
	}
	return strconv.FormatFloat(c.distinct[0], 'f', -1, 64)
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
	case bad > 1 && 2*bad > c.rows:
		return fmt.Sprintf("%d of its %d cells are missing", bad, c.rows)
	case values == 1:
		return neverChanges
	case idName.MatchString(c.name) && (!c.fractional || c.name == table.RowNames),
		c.name == "row" && !c.fractional && (c.manyNumbers || 2*values > good): // as the agent numbers the readings that it keeps
		return "it is an identifier"
	case dateName.MatchString(table.LastName(c.name)):
		return "it holds dates or times"
	case !c.isText():
		return ""
	case 2*c.arrays > c.words:
		return "it holds arrays"
	case values > usualCategories || values > 5 && 2*values > good:
		return fmt.Sprintf("it holds %d different texts, such as %s", values, c.firstWord)
	case !c.variesInEnv && values == environments:
		return "it only names the environment"
	}
	return ""
}

// isCounter reports whether a column only tells where a row stands in its file.
func (c *column) isCounter() bool {
	if c.isText() || c.falls || 2*c.steps < c.numbers-2 || inputName.MatchString(c.name) {
		return false
	}
	const year2001, year2040 = 1e9, 2.2e9
	isUnixTime := c.manyNumbers && (c.first > year2001 && c.first < year2040 || c.first > year2001*1e3 && c.first < year2040*1e3)
	return isUnixTime || feed.ElapsedUnit(c.name) > 0 || orderName.MatchString(c.name) || !c.skips && !c.fractional && c.manyNumbers
}
