package onnx_test

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/holdfast/holdfast/internal/onnx"
)

func sample() *onnx.Model {
	bias := onnx.IntTensor("", onnx.Int64, []int{2}, []int{-1, 7})
	shape := []onnx.Dim{{Size: onnx.Free, Name: "N"}, {Size: 2}}
	return &onnx.Model{
		IRVersion: 8, Producer: "test", Opset: 17, MLOpset: 2, Metadata: []onnx.Entry{{Key: "key", Value: "value"}},
		Graph: onnx.Graph{
			Name: "g",
			Nodes: []onnx.Node{{Op: "Any", Domain: onnx.DomainML, Name: "n", Inputs: []string{"x", "", "w"}, Outputs: []string{"y"}, Attributes: []onnx.Attribute{
				onnx.IntAttribute("i", -3), onnx.IntsAttribute("is", 1, -2), {Name: "f", Kind: onnx.KindFloat, Float: 0.5}, onnx.StringAttribute("s", "text"),
				{Name: "t", Kind: onnx.KindTensor, Tensor: &bias},
				onnx.FloatsAttribute("fs", 1, 2),
				onnx.StringsAttribute("ss", "a", "b"),
			}}, {Op: "Standard"}},
			Initializers: []onnx.Tensor{onnx.FloatTensor("w", []int{2}, []float32{1.5, -2})},
			Inputs:       []onnx.ValueInfo{{Name: "x", Type: onnx.Float, Shape: shape}},
			Outputs:      []onnx.ValueInfo{{Name: "y", Type: onnx.Float}},
		},
	}
}

func TestRoundTrip(t *testing.T) {
	got, err := onnx.Decode(onnx.Encode(sample()))
	if err != nil || !reflect.DeepEqual(got, sample()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	file := onnx.Encode(sample())
	for length := range file {
		if _, err := onnx.Decode(file[:length]); err == nil {
			t.Errorf("the first %d of %d bytes were read as a model", length, len(file))
		}
	}
}

func field(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func varint(number protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), value)
}

// withGraph is a file whose graph has an output and the given fields.
func withGraph(fields ...[]byte) []byte {
	return slices.Concat(field(7, field(12, field(1, []byte("y"))), slices.Concat(fields...)), field(8, varint(2, 17)))
}

// vector is an initializer of the given length and type.
func vector(length uint64, t onnx.Type, fields ...[]byte) []byte {
	return field(5, varint(1, length), varint(2, uint64(t)), field(8, []byte("w")), slices.Concat(fields...))
}

func TestListedElements(t *testing.T) {
	minusOne := protowire.AppendVarint(nil, 1<<64-1)
	for _, tensor := range [][]byte{
		vector(2, onnx.Int64, field(7, minusOne, []byte{5})),
		vector(2, onnx.Int8, varint(5, 1<<64-1), varint(5, 5)),
		vector(2, onnx.Float, field(4, onnx.FloatTensor("", nil, []float32{-1, 5}).Data)),
	} {
		m, err := onnx.Decode(withGraph(tensor))
		if err != nil {
			t.Fatal(err)
		}
		if got := m.Graph.Initializer("w").Floats(); !slices.Equal(got, []float32{-1, 5}) {
			t.Errorf("got %v", got)
		}
	}
}

func TestLimits(t *testing.T) {
	for want, file := range map[string][]byte{
		"limit of 256 MiB":        withGraph(vector(1<<40, onnx.Float)),
		"does not hold the 60000": withGraph(vector(60_000_000, onnx.Float, field(4, make([]byte, 8)))),
		"100000 nodes":            withGraph(bytes.Repeat(field(1), onnx.MaxNodes+1)),
		"12 dimensions":           withGraph(vector(1, onnx.Float, field(1, bytes.Repeat([]byte{1}, 12)))),
		"names and attributes":    withGraph(field(1, bytes.Repeat(field(1), 2_000_001))),
		"larger than the limit":   withGraph(field(1, field(5, field(1, []byte("a")), field(8, make([]byte, 1<<25+1))))),
		"not an ONNX model":       []byte("time,value\n1,2\n"),
	} {
		if _, err := onnx.Decode(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestExternalWeights(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "model")
	weights := append([]byte("skip"), onnx.FloatTensor("", nil, []float32{3, 4}).Data...)
	for _, err := range []error{
		os.Mkdir(dir, 0o755),
		os.WriteFile(filepath.Join(dir, "w.data"), weights, 0o644),
		os.WriteFile(filepath.Join(dir, "short.data"), weights[:8], 0o644),
		os.WriteFile(filepath.Join(outside, "w.data"), weights, 0o644),
		os.Symlink("../w.data", filepath.Join(dir, "link.data")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	entry := func(key, value string) []byte { return field(13, field(1, []byte(key)), field(2, []byte(value))) }
	read := func(location string) (*onnx.Model, error) {
		file, path := withGraph(vector(2, onnx.Float, entry("location", location), entry("offset", "4"))), filepath.Join(dir, "m.onnx")
		if _, err := onnx.Decode(file); err == nil {
			t.Error("Decode accepted a model without its weights")
		}
		if err := os.WriteFile(path, file, 0o644); err != nil {
			t.Fatal(err)
		}
		return onnx.ReadFile(path)
	}
	if m, err := read("w.data"); err != nil || !slices.Equal(m.Graph.Initializers[0].Floats(), []float32{3, 4}) {
		t.Errorf("got %+v, %v", m, err)
	}
	for _, location := range []string{"../w.data", filepath.Join(outside, "w.data"), "link.data", "short.data", "absent", ".", ""} {
		if _, err := read(location); err == nil || !strings.Contains(err.Error(), "within the model's folder") {
			t.Errorf("%q: got %v", location, err)
		}
	}
}
