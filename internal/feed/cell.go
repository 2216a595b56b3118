package feed

import (
	"fmt"
	"math"
	"strconv"

	"github.com/holdfast/holdfast/internal/table"
)

// spelling is what is known of how one column writes its numbers, so that a
// boolean or a number with a unit is read only where it can mean nothing else.
type spelling struct {
	// unit is that of training if trained, or else the first that the column showed.
	unit    string
	trained bool
	// quantity says that training saw numbers other than 0 and 1, and bare that this table has shown one without a unit.
	quantity, bare bool
	// withUnit counts the cells that had the unit.
	withUnit int
}

// steadyCells is how many cells make a unit the column's own, so that a bare number is in doubt.
const steadyCells = 2

// number reads a cell as a number, a boolean, or a number in the column's unit.
func (s *spelling) number(row *table.Row, column int) (float64, table.Problem) {
	value, problem := row.Number(column)
	switch {
	case problem == table.OK && value != 0 && s.withUnit >= steadyCells:
		return math.NaN(), table.OtherUnit
	case problem == table.OK:
		s.sawBare(value)
		return value, problem
	case problem != table.Unreadable || row.Err != nil:
		return value, problem
	}
	if truth, ok := table.Boolean(row.Text(column)); ok && !s.quantity && !s.bare && s.unit == "" {
		return float64(truth), table.OK
	}
	value, unit, problem := row.Quantity(column)
	switch {
	case problem != table.OK:
		return value, problem
	case unit == s.unit:
	case !s.trained && !s.bare && s.mayTake(unit):
		s.unit, s.withUnit = unit, 0
	case table.IsUsualUnit(unit):
		return math.NaN(), table.OtherUnit
	default:
		return math.NaN(), table.Unreadable
	}
	s.withUnit++
	return value, table.OK
}

func (s *spelling) sawBare(value float64) { s.bare = s.bare || value != 0 && value != 1 }

// mayTake reports whether a column without a unit from training may have this one.
// A stray letter on the first line gives way to a unit that is well known.
func (s *spelling) mayTake(unit string) bool {
	if s.unit == "" {
		return len(unit) <= 2 || table.IsUsualUnit(unit)
	}
	return s.withUnit < steadyCells && !table.IsUsualUnit(s.unit) && table.IsUsualUnit(unit)
}

// spellingOf returns what is known of a column, by the model's name for it. It outlasts a new binding.
func (b *Binding) spellingOf(name string) *spelling {
	if b.spellings[name] == nil {
		if b.spellings == nil {
			b.spellings = map[string]*spelling{}
		}
		b.spellings[name] = new(spelling)
	}
	return b.spellings[name]
}

// bindSpellings gives every numeric input and answer its spelling.
func (b *Binding) bindSpellings() {
	b.doubted = b.doubted[:0]
	for i := range b.inputs {
		in := &b.inputs[i]
		if in.spelling = b.spellingOf(in.name); i >= len(b.schema.Features) {
			in.spelling.quantity = in.name == "" // a grid's values
		} else if f := b.schema.Features[i]; !in.spelling.trained {
			in.spelling.quantity = f.Quantity
			if f.Unit != "" && in.scale == 1 && in.offset == 0 {
				in.spelling.unit, in.spelling.trained = f.Unit, true
			}
		}
		b.doubted = append(b.doubted, i)
	}
	for _, answers := range [][]input{b.labels, b.truth} {
		for i := range answers {
			s := b.spellingOf("\x00" + answers[i].name)
			if answers[i].spelling, s.quantity = s, true; i < len(b.schema.TargetUnits) && b.schema.TargetUnits[i] != "" && answers[i].scale == 1 && answers[i].offset == 0 {
				s.unit, s.trained = b.schema.TargetUnits[i], true
			}
		}
	}
}

// sawPlain notes a row of bare numbers, for the inputs that are still in doubt.
func (b *Binding) sawPlain(values []float64) {
	doubted := b.doubted[:0]
	for _, i := range b.doubted {
		s := b.inputs[i].spelling
		if s.sawBare(values[i]); !s.bare && s.unit == "" && b.inputs[i].name != "" {
			doubted = append(doubted, i)
		}
	}
	b.doubted = doubted
}

// UnitError returns an error if a column has changed its unit, and nothing says which of them the model wants.
func (b *Binding) UnitError(row *table.Row, faults []Fault) error {
	for _, fault := range faults {
		if in := b.inputs[fault.Feature]; fault.Problem == table.OtherUnit && !in.spelling.trained && in.spelling.unit != "" {
			return fmt.Errorf("line %d: the unit of %q changes from %s, at %.30q: convert the column to one unit", row.Line, b.columns[in.column], in.spelling.unit, row.Text(in.column))
		}
	}
	return nil
}

// UnitNotes names the units that were passed over without training to vouch for them.
func (b *Binding) UnitNotes() (notes []string) {
	for _, in := range b.inputs {
		if s := in.spelling; !s.trained && s.unit != "" && in.name != "" {
			notes = append(notes, fmt.Sprintf("%q is in %s, which is taken to be the model's unit", in.name, s.unit))
		}
	}
	return notes
}

// spells reports whether a cell is a constant in another spelling: a boolean's, or with a unit.
func spells(row *table.Row, column int, constant string) bool {
	if truth, ok := table.Boolean(row.Text(column)); ok {
		other, ok := table.Boolean([]byte(constant))
		return ok && truth == other
	}
	value, _, problem := row.Quantity(column)
	number, err := strconv.ParseFloat(constant, 64)
	return problem == table.OK && err == nil && value == number
}
