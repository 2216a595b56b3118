package array_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/array"
	"github.com/holdfast/holdfast/internal/testenv"
)

func save(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "array")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func counting(shape ...int) *array.Array {
	a, size := &array.Array{Shape: shape}, 1
	for _, n := range shape {
		size *= n
	}
	for i := range size {
		a.Data = append(a.Data, float32(i))
	}
	return a
}

func npz(t *testing.T, arrays map[string]*array.Array) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := array.WriteNPZ(&file, arrays); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

const numpyScript = `
import sys, numpy as np
folder, ours = sys.argv[1:]
x = np.arange(60).reshape(5, 3, 4)
assert (np.load(ours)["x"] == x).all() and np.load(ours)["y"].shape == (5,)
for kind in "f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8".split():
    for name, end in (("little", "<"), ("big", ">")):
        for order in "CF":
            a = x.astype(end + kind, order=order)
            stem = f"{folder}/{kind}-{name}-{order}"
            np.save(stem, a)
            np.savez(stem, x=a)
            np.savez_compressed(stem + "-packed", X=a)
np.savez(ours, x=np.array([-2.5, 6e-8, np.inf], "f2"), y=np.array(["ok", "trés"]))
`

func TestAgreesWithNumPy(t *testing.T) {
	folder, want := t.TempDir(), counting(5, 3, 4)
	ours := save(t, npz(t, map[string]*array.Array{"x": want, "y": counting(5)}))
	if out, err := testenv.Python(t, "-c", numpyScript, folder, ours).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	paths, _ := filepath.Glob(filepath.Join(folder, "*"))
	if len(paths) != 132 {
		t.Fatalf("NumPy wrote %d files", len(paths))
	}
	for _, path := range paths {
		r, err := array.Open(path, "x")
		if err != nil || !array.Is(path) {
			t.Fatal(path, err)
		}
		var got []float32
		for part := make([]float32, 30); err == nil; {
			var rows int
			rows, err = r.Read(part)
			got = append(got, part[:rows*r.RowSize()]...)
		}
		if !errors.Is(err, io.EOF) || !slices.Equal(got, want.Data) || !slices.Equal(r.Shape(), want.Shape) {
			t.Errorf("%s: %v %v %v", path, err, r.Shape(), got)
		}
		r.Close()
	}
	halves, err := array.Load(ours+".npz", "x")
	if err != nil || halves.Data[0] != -2.5 || halves.Data[1] != 0x1p-24 || halves.Data[2] < 1e38 {
		t.Errorf("half precision: %v %v", halves, err)
	}
	r, err := array.Open(ours+".npz", "y")
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if texts, err := r.ReadText(); err != nil || !slices.Equal(texts, []string{"ok", "trés"}) {
		t.Errorf("text: %q %v", texts, err)
	}
}

func TestReadsMNIST(t *testing.T) {
	a, err := array.Load(testenv.Data(t, "mechanics", "t10k-images-idx3-ubyte.gz"), "x")
	if err != nil {
		t.Fatal(err)
	}
	// The first bitmap is a 7 whose first inked pixels are these.
	if !slices.Equal(a.Shape, []int{10000, 28, 28}) || !slices.Equal(a.Row(0)[201:205], []float32{0, 84, 185, 159}) {
		t.Errorf("shape %v, pixels %v", a.Shape, a.Row(0)[201:205])
	}
}

func TestDamageIsAnError(t *testing.T) {
	want := counting(4, 3)
	var plain bytes.Buffer
	if err := array.WriteNPY(&plain, want); err != nil {
		t.Fatal(err)
	}
	packed := npz(t, map[string]*array.Array{"x": want})
	for _, file := range [][]byte{plain.Bytes(), packed} {
		for size := range file {
			if _, err := array.Load(save(t, file[:size]), "x"); err == nil {
				t.Fatalf("%d of %d bytes loaded", size, len(file))
			}
		}
	}
	for i := range packed {
		changed := bytes.Clone(packed)
		changed[i] ^= 0x10
		if got, err := array.Load(save(t, changed), "x"); err == nil && !slices.Equal(got.Data, want.Data) {
			t.Fatalf("a change to byte %d went unseen", i)
		}
	}
}

func TestRefusals(t *testing.T) {
	npy := func(descr, shape string) []byte {
		text := "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}\n"
		return append([]byte{0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, byte(len(text)), 0}, text...)
	}
	var boast bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&boast, gzip.NoCompression)
	_, _ = zipper.Write(append(npy("'|u1'", "(90000000,)"), make([]byte, 100_000)...))
	zipper.Close()
	for _, c := range []struct {
		file []byte
		want string
	}{
		{npy("'<f4'", "(1000000, 100)"), "cut short"},
		{boast.Bytes(), "cut short"},
		{npy("'<f4'", "(99999999999999999999999, 2)"), "limit"},
		{npy("'<f4'", "(0, 4294967296, 4294967296)"), "limit"},
		{npy("'<f4'", "(3, 0)"), "nothing in its rows"},
		{npy("'|O'", "(1,)"), "objects"},
		{npy("[('a', '<f4')]", "(1,)"), "records"},
		{[]byte("\x00\x00\x08\x03\x7f\xff\xff\xff\x00\x00\x00\x1c\x00\x00\x00\x1c"), "limit"},
		{npz(t, map[string]*array.Array{"arr_0": counting(1)}), `no array "x" among ["arr_0"]`},
		{[]byte("a,b\n1,2\n"), "not an .npy"},
	} {
		if _, err := array.Load(save(t, c.file), "x"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
