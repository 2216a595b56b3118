package releasetest

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestCompare(t *testing.T) {
	want := []byte(`{"row":3,"prediction":[20,1],"status":"ok"}` + "\n")
	for got, equal := range map[string]bool{
		`{"row":3,"prediction":[20.001,1],"status":"ok","new":1}`: true,
		`{"row":4,"prediction":[20,1],"status":"ok"}`:             false,
		`{"row":3,"prediction":[20,1.01],"status":"ok"}`:          false,
		`{"row":3,"prediction":[20,1],"status":"novel"}`:          false,
		`{"row":3,"status":"ok"}`:                                 false,
		``:                                                        false,
	} {
		if err := Compare([]byte(got), want); (err == nil) != equal {
			t.Errorf("%s: %v", got, err)
		}
	}
}

func TestProgramFromTheReleasedManual(t *testing.T) {
	dir := t.TempDir()
	program := filepath.Join(dir, "manual")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "./testdata/manual").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	run := exec.CommandContext(t.Context(), program)
	run.Dir = dir
	const want = `files: 400 200 1
export: true true
runtime: 111 NOX
monitor: ok 111 true
0 [111] ok
1 [111] ok
`
	out, err := run.CombinedOutput()
	if got := regexp.MustCompile(`111\.\d+`).ReplaceAllString(string(out), "111"); err != nil || got != want {
		t.Errorf("%v: got\n%swant\n%s", err, out, want)
	}
}
