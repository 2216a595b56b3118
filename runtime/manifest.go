package runtime

import (
	"errors"
	"fmt"
	"math"

	"github.com/holdfast/holdfast/runtime/schema"
)

// Manifest is the metadata of a model that Holdfast exported.
type Manifest = schema.Manifest

// Manifest returns the model's metadata, which must not be changed, or nil for
// a model made elsewhere. It is read on first use, so that a program that only
// runs the network links no JSON decoder.
func (m *Model) Manifest() (*Manifest, error) {
	m.parse.Do(func() {
		if !m.described {
			return
		}
		parsed, err := schema.Parse(m.metadata)
		if err == nil {
			err = m.fits(&parsed.Schema)
		}
		if m.metadata, m.damage = "", err; err == nil {
			m.manifest = parsed
		}
	})
	return m.manifest, m.damage
}

// fits makes sure that readers of the manifest can trust its sizes.
func (m *Model) fits(schema *schema.Schema) error {
	size := 1.0
	for _, n := range schema.InputShape() {
		size *= float64(max(n, 0))
	}
	if size != float64(m.inputSize) {
		return fmt.Errorf("the model's metadata describes an input of shape %v, but its network takes %v", schema.InputShape(), m.InputShape())
	}
	if schema.HistorySize() != m.HistorySize() || len(schema.History) > 0 && schema.Window > 0 {
		return fmt.Errorf("the model's metadata describes a history of %d values, but its network takes %d", schema.HistorySize(), m.HistorySize())
	}
	if len(schema.Classes) == 0 {
		if len(schema.Targets) != 0 && len(schema.Targets) != m.OutputSize() {
			return fmt.Errorf("the model's metadata names %d targets, but its network gives %d", len(schema.Targets), m.OutputSize())
		}
		return nil
	}
	for i := range max(len(schema.Targets), 1) {
		if i >= len(m.outputs) || m.outputs[i].Size != len(schema.Classes) {
			return fmt.Errorf("the model's metadata names %d classes, which output %d of its network does not give", len(schema.Classes), i)
		}
	}
	return nil
}

// SelfTest checks that this machine reproduces the answers stored at export.
func (m *Model) SelfTest() error {
	described, err := m.Manifest()
	if err != nil {
		return err
	}
	if described == nil || described.SelfTest == nil || len(described.SelfTest.Output) == 0 {
		return errors.New("the model has no self-test vectors: make it with holdfast export")
	}
	test := described.SelfTest
	if len(test.Input)/(m.inputSize+m.HistorySize())*m.OutputSize() != len(test.Output) {
		return errors.New("the model's self-test vectors do not fit its network")
	}
	got := make([]float32, len(test.Output))
	if err := m.NewSession().RunWithHistory([][]float32{got}, test.Input); err != nil {
		return fmt.Errorf("self-test: %w", err)
	}
	for i, want := range test.Output {
		if difference := math.Abs(float64(got[i] - want)); math.IsNaN(difference) || difference > float64(test.Tolerance) {
			return fmt.Errorf("self-test row %d gives %g, but gave %g at export", i/m.OutputSize(), got[i], want)
		}
	}
	return nil
}
