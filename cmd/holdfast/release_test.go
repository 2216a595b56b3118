package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/holdfast/holdfast/internal/releasetest"
)

// TestReleasedFiles runs scripts among the files that the first release stored.
// "records FILE" compares the last output with the records that it gave.
// "answers FILE" leaves out the monitor, which a new export calibrates anew.
func TestReleasedFiles(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:   "testdata/release",
		Setup: func(env *testscript.Env) error { return releasetest.Copy(env.WorkDir) },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"records": compareWith(),
			"answers": compareWith("lower", "upper", "p_value", "status", "channels"),
		},
	})
}

func compareWith(except ...string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(releasetest.Compare([]byte(ts.ReadFile("stdout")), []byte(ts.ReadFile(args[0])), except...))
	}
}
