// Package updatetest makes small models and signs them, for tests of updates.
package updatetest

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"aead.dev/minisign"

	"github.com/holdfast/holdfast/firmware/fleet"
	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/runtime/schema"
	"github.com/holdfast/holdfast/train/network"
)

// Model describes a model that predicts y as the sum of its inputs, plus Bias.
type Model struct {
	Version int64
	// Task defaults to "y", and Features to the columns a and b.
	Task     string
	Features []schema.Feature
	Window   int
	Missing  []string
	// Schema, if set, replaces those three, and each input is then weighted by its place, from 1.
	Schema *schema.Schema
	Bias   float32
	// Gain, if set, multiplies the sum.
	Gain float32
	// Classes makes it a classifier: the second class if the sum is positive.
	Classes []string
	// Fragile makes its answer NaN where the sum is below -100.
	Fragile bool
	// Miscalculates makes it fail its self-test.
	Miscalculates bool
	// Monitor is its calibration, if any.
	Monitor json.RawMessage
	// Meant marks its signature so.
	Meant bool
	// Padding adds that many bytes to its file.
	Padding int
}

// Encode returns the model's file.
func (m Model) Encode(tb testing.TB) []byte {
	tb.Helper()
	described := schema.Manifest{Format: schema.Format, Task: cmp.Or(m.Task, "y"), Version: m.Version, Monitor: m.Monitor}
	described.Schema = schema.Schema{Features: m.Features, Window: m.Window, Missing: m.Missing, Targets: []string{"y"}, Classes: m.Classes}
	if m.Features == nil {
		described.Features = []schema.Feature{{Name: "a"}, {Name: "b"}}
	}
	weights := slices.Repeat([]float32{cmp.Or(m.Gain, 1)}, described.InputSize())
	if m.Schema != nil {
		described.Schema, weights = *m.Schema, nil
		for i := range described.InputSize() {
			weights = append(weights, float32(i+1))
		}
	}
	b := network.New(1)
	sum := b.Reshape(b.Sum(b.Mul(b.Flatten(b.Input("x", described.InputShape()...)), b.Constant(weights)), 0), 1)
	y := b.Shift(sum, m.Bias)
	if m.Fragile {
		y = b.Add(y, b.Sub(b.Log(b.Shift(sum, 100)), b.Log(b.Shift(sum, 100))))
	}
	described.SelfTest = &schema.SelfTest{Input: make([]float32, described.InputSize()), Output: []float32{m.Bias}, Tolerance: 1e-3}
	if m.Classes != nil {
		y = b.Concat(0, b.Neg(y), y)
		described.SelfTest.Output = []float32{-m.Bias, m.Bias}
	}
	if m.Miscalculates {
		described.SelfTest.Output[0]++
	}
	b.Output("y", y)
	net, err := b.Build()
	text, textErr := json.Marshal(described)
	if err = cmp.Or(err, textErr); err != nil {
		tb.Fatal(err)
	}
	net.SetMetadata(schema.Key, string(text))
	net.SetMetadata("padding", strings.Repeat("-", m.Padding))
	return net.Encode()
}

// Signer holds a key pair.
type Signer struct {
	Public minisign.PublicKey
	Secret minisign.PrivateKey
	tb     testing.TB
}

// NewSigner makes a key pair.
func NewSigner(tb testing.TB) *Signer {
	tb.Helper()
	public, secret, err := minisign.GenerateKey(nil)
	if err != nil {
		tb.Fatal(err)
	}
	return &Signer{public, secret, tb}
}

// Sign returns a model's file and its signature.
func (s *Signer) Sign(m Model) (model, signature []byte) {
	s.tb.Helper()
	return s.SignFile(m.Encode(s.tb), m.Meant)
}

// SignFile is Sign for a model that was exported.
func (s *Signer) SignFile(model []byte, meant bool) (same, signature []byte) {
	s.tb.Helper()
	described, err := update.Describe(model)
	if err != nil {
		s.tb.Fatal(err)
	}
	return model, fleet.Sign(s.Secret, model, described, meant)
}

// Recall returns a recall of versions of the task "y", and its signature.
func (s *Signer) Recall(versions ...int64) (file, signature []byte) {
	return []byte(update.RecallText), fleet.SignRecall(s.Secret, update.Recall{Task: "y", Versions: versions})
}

// Write saves a model at path and, unless it is nil, its signature beside it.
func Write(tb testing.TB, path string, model, signature []byte) {
	tb.Helper()
	err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, model, 0o644))
	if err == nil && signature != nil {
		err = os.WriteFile(path+update.SignatureSuffix, signature, 0o644)
	}
	if err != nil {
		tb.Fatal(err)
	}
}
