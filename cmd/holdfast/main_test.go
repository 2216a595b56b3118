package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"holdfast": main})
}

// TestScripts runs the command as a user would. A script that needs the public
// data begins with "[!data] skip" and finds it under $HOLDFAST_DATA.
func TestScripts(t *testing.T) {
	data := os.Getenv("HOLDFAST_DATA")
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOLDFAST_DATA", data)
			return nil
		},
		Condition: func(name string) (bool, error) { return name == "data" && data != "", nil },
	})
}
