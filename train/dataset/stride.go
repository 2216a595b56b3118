package dataset

import "fmt"

const (
	// MaxStride is the most rows between two answers.
	MaxStride = 100_000_000
	// Training cuts up to mostOverlap windows in a stride, while that gives at most enoughWindows.
	mostOverlap, enoughWindows = 4, 4000
)

func (o Options) checkStride() error {
	switch {
	case o.Stride < 0 || o.Stride > MaxStride:
		return fmt.Errorf("a stride of %d rows is outside the limit of 1 to 100,000,000", o.Stride)
	case o.Stride > 1 && o.Window < 2:
		return fmt.Errorf("a stride is the rows between two windows: add a window, such as --window %d", min(o.Stride, MaxWindow))
	}
	return nil
}

// hop is the rows between the windows that training takes.
func (s *Set) hop(raws []*rawEnvironment) int {
	rows := 0
	for _, p := range raws {
		rows += len(p.rows)
	}
	return max(min(s.Stride, max(min(s.Stride, s.Window)/mostOverlap, rows/enoughWindows)), 1)
}

// Answered lists the examples of an environment that lie a stride apart, as a model's answers do.
func (s *Set) Answered(e *Environment) (rows []int) {
	apart := min(s.Stride, s.Window) * s.ReadingSize()
	for i := range e.Rows {
		if s.Stride <= 1 || e.Starts == nil || i == 0 || e.Starts[i]-e.Starts[rows[len(rows)-1]] >= apart {
			rows = append(rows, i)
		}
	}
	return rows
}
