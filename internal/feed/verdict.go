package feed

import (
	"math"

	"github.com/holdfast/holdfast/internal/table"
)

// verdict reads whether a row is known to be an anomaly: by a verdict's name, as a
// boolean, or as the number of a fault, with 0 for none. It is NaN if the cell does not say.
func (b *Binding) verdict(row *table.Row, column int) float64 {
	if row.Err != nil || row.IsMissing(column) {
		return math.NaN()
	}
	if number, problem := row.Number(column); problem == table.OK && number >= 0 {
		return min(math.Ceil(number), 1)
	}
	if class, problem := row.Level(column, b.classes); problem == table.OK {
		return float64(class)
	}
	if value, isBoolean := table.Boolean(row.Text(column)); isBoolean {
		return float64(value)
	}
	b.UnreadLabels++
	return math.NaN()
}
