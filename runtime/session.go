package runtime

import (
	"fmt"
	"math"

	"github.com/holdfast/holdfast/internal/engine"
)

// Session is the working memory of one goroutine. It allocates nothing once it
// has run a batch of the same size.
type Session struct {
	model   *Model
	runners []runner // one for each plan
	joined  []float32
}

type runner struct {
	frame   *engine.Frame
	input   *engine.Port
	outputs []*engine.Port
}

// NewSession returns a session for one goroutine.
func (m *Model) NewSession() *Session {
	return &Session{model: m, runners: make([]runner, len(m.plans))}
}

// Run reads any whole number of rows from src and writes their first output to
// dst. A row's answer is the same, to the bit, in any batch.
func (s *Session) Run(dst, src []float32) error { return s.RunAll([][]float32{dst}, src) }

// RunAll is Run for the first len(dst) outputs.
func (s *Session) RunAll(dst [][]float32, src []float32) error {
	return s.run(dst, src, s.model.inputSize)
}

// RunWithHistory is RunAll for rows that are each followed by their history,
// which a model of a series otherwise does without.
func (s *Session) RunWithHistory(dst [][]float32, src []float32) error {
	return s.run(dst, src, s.model.inputSize+s.model.HistorySize())
}

func (s *Session) run(dst [][]float32, src []float32, width int) error {
	m := s.model
	rows := len(src) / width
	if rows*width != len(src) {
		return fmt.Errorf("%d values are not a whole number of rows of %d", len(src), width)
	}
	if len(dst) > len(m.outputs) {
		return fmt.Errorf("%d outputs are asked of a model that has %d", len(dst), len(m.outputs))
	}
	for i, out := range dst {
		if size := m.outputs[i].Size; len(out) < rows*size {
			return fmt.Errorf("the destination holds %d values, but %d rows give %d", len(out), rows, rows*size)
		}
	}

	done := 0
	for i, plan := range m.plans {
		// A tile is worth running with a quarter of its lanes idle.
		for r := &s.runners[i]; rows-done >= plan.lanes-plan.lanes/4; {
			if r.frame == nil && !r.start(m, plan) {
				break
			}
			end := min(done+plan.lanes, rows)
			r.frame.Write(r.input, s.padded(src[done*width:end*width], width))
			r.frame.Run(0)
			for j, out := range dst {
				r.frame.Read(r.outputs[j], out[done*m.outputs[j].Size:end*m.outputs[j].Size])
			}
			done = end
		}
	}
	return nil
}

// padded gives rows that lack their history one that is all NaN.
func (s *Session) padded(rows []float32, width int) []float32 {
	whole := s.model.inputSize + s.model.HistorySize()
	if width == whole {
		return rows
	}
	count := len(rows) / width
	for len(s.joined) < count*whole {
		s.joined = append(s.joined, float32(math.NaN()))
	}
	for i := range count {
		copy(s.joined[i*whole:], rows[i*width:][:width])
	}
	return s.joined[:count*whole]
}

// start reports false if the plan is too wide for the memory limit, which the last never is.
func (r *runner) start(m *Model, plan plan) bool {
	program, err := plan.program()
	if err != nil {
		return false
	}
	r.frame, r.input = program.NewFrame(), program.Input(m.network.Input)
	r.frame.Use(engine.Memory{Tile: program.NewTile()})
	for _, n := range m.network.Outputs {
		r.outputs = append(r.outputs, program.Result(n))
	}
	return true
}
