package train

import (
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast/holdfast/runtime"
	"github.com/holdfast/holdfast/train/network"
)

// member is one fitted network in a model.
type member struct {
	candidate
	fitted
	clamping clamping
}

// front declares the model's input, and computes the caller's features from it.
func (t *trainer) front(b *network.Builder) (input, features network.Value) {
	input = b.Input("input", t.set.InputShape()...)
	if t.Features == nil {
		return input, input
	}
	return input, t.Features(b, input)
}

// answerSize is the number of values that a model predicts for one row.
func (t *trainer) answerSize() int { return len(t.set.Targets) * max(len(t.set.Classes), 1) }

// body builds a network on scaled features. It returns the standardised
// predictions, or the class scores of each target, and any extra loss.
func (t *trainer) body(b *network.Builder, prefix string, m *member, z network.Value) ([]network.Value, network.Value) {
	body := m.net.Build(b, prefix, z, t.answerSize())
	if body.Output.Size() != t.answerSize() {
		b.Fail(fmt.Errorf("%s gives %d values for a row, and the targets need %d", m.net.Name, body.Output.Size(), t.answerSize()))
	}
	output := b.Flatten(body.Output)
	if !t.classifies() || len(t.set.Targets) == 1 {
		return []network.Value{output}, body.Loss
	}
	var scores []network.Value
	for i := range t.set.Targets {
		scores = append(scores, b.Slice(output, 0, i*len(t.set.Classes), (i+1)*len(t.set.Classes)))
	}
	return scores, body.Loss
}

// trainingGraph maps scaled features to what the loss is taken of. An extra
// loss is its last output.
func (t *trainer) trainingGraph(m *member, seed uint64) (net *network.Network, hasLoss bool, err error) {
	b := network.New(seed)
	outputs, loss := t.body(b, "", m, b.Input("scaled", t.shape...))
	if m.net.Raw && !t.classifies() {
		outputs[0] = b.Div(b.Sub(outputs[0], b.Constant(m.Targets.Mean)), b.Constant(m.Targets.Deviation))
	}
	if hasLoss = loss.Shape() != nil; hasLoss {
		outputs = append(outputs, b.Reshape(loss, 1))
	}
	for i, output := range outputs {
		b.Output(fmt.Sprint("result", i), output)
	}
	net, err = b.Build()
	return net, hasLoss, err
}

// scaler returns the model that turns raw rows into scaled features.
func (t *trainer) scaler(s scaling, c clamping) (*runtime.Model, error) {
	b := network.New(0)
	_, features := t.front(b)
	b.Output("scaled", t.scaled(b, features, s, c))
	net, err := b.Build()
	if err == nil && len(net.Weights) > 0 {
		err = errors.New("a feature graph cannot have weights: put them in a Net")
	}
	return load(net, err)
}

// answers builds a member from features to the user's units.
func (t *trainer) answers(b *network.Builder, prefix string, m *member, features network.Value) []network.Value {
	outputs, _ := t.body(b, prefix, m, t.scaled(b, features, m.Scaling, m.clamping))
	for i, y := range outputs {
		switch {
		case t.classifies() && m.Sharpness != nil:
			y = b.Softmax(b.Scale(y, m.Sharpness[i]), 0)
		case t.classifies():
			y = b.Softmax(y, 0)
		case !m.net.Raw:
			y = b.Add(b.Mul(y, b.Constant(m.Targets.Deviation)), b.Constant(m.Targets.Mean))
		}
		if outputs[i] = y; m.net.LogTargets {
			outputs[i] = b.Exp(y)
		}
	}
	return outputs
}

// assemble builds the model that averages the members, and leans on a fallback,
// if there is one, for novel rows. Only a final model gets the caller's additions.
func (t *trainer) assemble(members []member, lean *fallback, final bool) (*network.Network, error) {
	b := network.New(0)
	input, features := t.front(b)
	weights := map[string][]float32{}
	add := func(prefix string, m *member) []network.Value {
		for name, values := range m.Weights {
			weights[prefix+name] = values
		}
		return t.answers(b, prefix, m, features)
	}
	outputs := add("", &members[0])
	for i := 1; i < len(members); i++ {
		for j, y := range add(fmt.Sprintf("member%d.", i+1), &members[i]) {
			outputs[j] = b.Add(outputs[j], y)
		}
	}
	for j := 0; j < len(outputs) && len(members) > 1; j++ {
		outputs[j] = b.Scale(outputs[j], 1/float32(len(members)))
	}
	if lean != nil {
		lean.blend(b, t.scaled(b, features, lean.Scaling, clampAll), outputs, add("fallback.", &lean.member))
	}
	for j, y := range outputs {
		if final && t.Adjust != nil {
			y = t.Adjust(b, y)
		}
		b.Output(t.outputName(j), y)
	}
	if final && t.Outputs != nil {
		t.Outputs(b, input, features)
	}
	net, err := b.Build()
	if err != nil {
		return nil, err
	}
	values := make([][]float32, len(net.Weights))
	for i, name := range net.Weights {
		if values[i] = weights[name]; values[i] == nil {
			return nil, fmt.Errorf("the weight %q was not trained: only a Net may have weights, and their names must begin with its prefix", name)
		}
	}
	return net.WithValues(values), nil
}

func (t *trainer) outputName(i int) string {
	switch {
	case !t.classifies():
		return "prediction"
	case i == 0:
		return "probabilities"
	}
	return fmt.Sprint("probabilities_", i+1)
}

func load(net *network.Network, err error) (*runtime.Model, error) {
	if err != nil {
		return nil, err
	}
	return runtime.Load(net.Encode())
}

// predict returns a member's answers on each list of rows.
func (t *trainer) predict(m member, parts [][]row) ([][]float32, error) {
	model, err := load(t.assemble([]member{m}, nil, false))
	if err != nil {
		return nil, err
	}
	return t.predictWith(model, parts)
}

// predictWith returns answerSize values for each row: the targets in order, and
// a classifier's probabilities within each.
func (t *trainer) predictWith(model *runtime.Model, parts [][]row) ([][]float32, error) {
	session, declared, heads := model.NewSession(), model.Outputs(), 1
	if t.classifies() {
		heads = len(t.set.Targets)
	}
	answers := make([][]float32, len(parts))
	for p, rows := range parts {
		answers[p] = make([]float32, 0, len(rows)*t.answerSize())
		for chunk := range slices.Chunk(rows, 256) {
			outputs := make([][]float32, len(declared))
			for i, output := range declared {
				outputs[i] = make([]float32, len(chunk)*output.Size)
			}
			if err := session.RunAll(outputs, t.inputs(chunk)); err != nil {
				return nil, err
			}
			for i := range chunk {
				for head, output := range declared[:heads] {
					answers[p] = append(answers[p], outputs[head][i*output.Size:][:output.Size]...)
				}
			}
		}
	}
	return answers, nil
}
