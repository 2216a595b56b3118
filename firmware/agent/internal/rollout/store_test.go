package rollout_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/updatetest"
	"github.com/holdfast/holdfast/runtime/schema"
)

func (d *device) install(m model) {
	d.Helper()
	d.offer(m)
	d.feed(60, 0, 0)
	d.restart()
	d.expect(m.Version, m.Version, 0)
}

func TestRefusals(t *testing.T) {
	d := newDevice(t, model{Version: 1})
	d.install(model{Version: 5})
	file, signature := d.Sign(model{Version: 6})
	altered := slices.Clone(file)
	altered[len(file)/2] ^= 1
	refused := func(reason string) func(file, signature []byte) {
		return func(file, signature []byte) {
			t.Helper()
			if err := d.receive(file, signature); err == nil || !strings.Contains(err.Error(), reason) {
				t.Errorf("got %v, want a refusal with %q", err, reason)
			}
			d.feed(1, 0, 0)
			d.expect(5, 5, 0)
		}
	}
	refused("not signed")(file, nil)
	refused("altered")(altered, signature)
	refused("altered")(append(slices.Clone(file), 0), signature)
	refused("altered")(file, bytes.Replace(signature, []byte("version:6"), []byte("version:7"), 1))
	refused("truncated: 100 of")(file[:100], signature)
	refused("signature file is truncated")(file, signature[:len(signature)/2])
	refused("not among the trusted keys")(updatetest.NewSigner(t).Sign(model{Version: 6}))
	refused("already")(d.Sign(model{Version: 5}))
	refused("not newer")(d.Sign(model{Version: 5, Bias: 1}))
	refused("not newer")(d.Sign(model{Version: 4}))
	refused(`for the task "other"`)(d.Sign(model{Version: 6, Task: "other"}))
	refused("another task")(d.Sign(model{Version: 6, Features: []schema.Feature{{Name: "other"}}}))
	refused("classifier")(d.Sign(model{Version: 6, Classes: []string{"no", "yes"}}))
	refused(`column "a" is text`)(d.Sign(model{Version: 6, Features: []schema.Feature{{Name: "a", Categories: []string{"x"}}}}))
	refused("self-test")(d.Sign(model{Version: 6, Miscalculates: true}))
	refused("rolled back before")(d.Sign(model{Version: 6, Miscalculates: true}))
	d.must(d.receive(file, bytes.ReplaceAll(signature, []byte("\n"), []byte("\r\n"))))
}

func TestHugeFileIsRefusedUnread(t *testing.T) {
	d := newDevice(t, model{Version: 1})
	file, signature := d.Sign(model{Version: 2})
	path := filepath.Join(t.TempDir(), "huge.onnx")
	updatetest.Write(t, path, file, nil)
	d.must(os.Truncate(path, 1<<30))
	if err := d.updater.Receive(path, signature); err == nil || !strings.Contains(err.Error(), "limit of 256 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestTruncatedFilesLeaveAWholeModel(t *testing.T) {
	d := newDevice(t, model{Version: 1})
	for version := range int64(3) {
		d.install(model{Version: 2 + version})
	}
	files, _ := filepath.Glob(filepath.Join(d.dir, "models", "model", "*"))
	if len(files) != 6 {
		t.Fatalf("want two models, their signatures and two ledgers, got %q", files)
	}
	newest := d.store.Status().Good.Digest
	for _, path := range files {
		whole, err := os.ReadFile(path)
		d.must(err)
		want := int64(4)
		if strings.Contains(path, newest) {
			want = 3
		}
		// A signature is whole without its last newline.
		for size := range len(whole) - 1 {
			d.must(os.WriteFile(path, whole[:size], 0o600))
			d.start()
			d.expect(want, want, 0)
		}
		d.must(os.WriteFile(path, whole, 0o600))
	}
}

func TestUnwritableDiskRefusesAndRunsOn(t *testing.T) {
	d := newDevice(t, model{Version: 1})
	obstacle := filepath.Join(d.dir, "models")
	d.must(os.WriteFile(obstacle, nil, 0o600))
	if err := d.receive(d.Sign(model{Version: 2})); err == nil || !strings.Contains(err.Error(), "cannot be stored") {
		t.Fatalf("got %v", err)
	}
	d.feed(20, 0, 0)
	d.expect(1, 1, 0)
	d.must(os.Remove(obstacle))
	d.install(model{Version: 2})
}

func TestInstalledModelAndKeysOutrankTheStore(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*device)
		want   int64
	}{
		"older package": {func(d *device) { d.installed.Version = 2 }, 5},
		"newer package": {func(d *device) { d.installed.Version = 9 }, 9},
		"another task":  {func(d *device) { d.installed.Task = "other" }, 1},
		"revoked key":   {func(d *device) { d.Signer = updatetest.NewSigner(d) }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDevice(t, model{Version: 1})
			d.install(model{Version: 5})
			c.change(d)
			d.restart()
			d.expect(c.want, c.want, 0)
		})
	}
}

// The folder was written by the first release, during an earlier boot: version
// 2 is good, 3 was rolled back and 4 is on probation.
func TestFormat1SurvivesAPowerCut(t *testing.T) {
	d := newDevice(t, model{Version: 1})
	d.must(os.CopyFS(d.dir, os.DirFS("testdata/format1")))
	key, err := os.ReadFile("testdata/format1/key.pub")
	d.must(err)
	d.must(d.Public.UnmarshalText(key))
	d.start()
	d.expect(2, 4, 1)
	d.expectRollback(3, "non-finite")
	d.feed(45, 1, 2)
	d.expect(4, 4, 0)
	d.expectAnswers(0, map[int64]float32{4: 7})
}
