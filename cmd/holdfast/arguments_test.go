package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestFlagsAmongFiles(t *testing.T) {
	for line, want := range map[string]string{
		"a --missing -200 b":                    `["a" "b"] ["-200"] [] false`,
		"a --json b --missing=-1,NA -missing ?": `["a" "b"] ["-1" "NA" "?"] [] true`,
		"- --json=false":                        `["-"] [] [] false`,
		"a --json -- --missing -h --":           `["a" "--missing" "-h" "--"] [] [] true`,
		"--missing -- a --missing --help":       `["a"] ["--" "--help"] [] false`,
		"help -5 --column x=a,b --column y=c":   `["help" "-5"] [] ["x=a,b" "y=c"] false`,
		"a --missing":                           "flag needs an argument: -missing: see holdfast outer inner --help",
		"a --bogus b":                           "flag provided but not defined: -bogus: see holdfast outer inner --help",
	} {
		var got string
		inner := &cli.Command{
			Name:  "inner",
			Flags: []cli.Flag{&cli.StringSliceFlag{Name: "missing"}, &cli.StringSliceFlag{Name: "column"}, &cli.BoolFlag{Name: "json"}},
			Action: func(cmd *cli.Context) error {
				got = fmt.Sprintf("%q %q %q %t", cmd.Args().Slice(), list(cmd, "missing"), cmd.StringSlice("column"), cmd.Bool("json"))
				return nil
			},
		}
		app := &cli.App{Name: "holdfast", Commands: []*cli.Command{{Name: "outer", Subcommands: []*cli.Command{inner}}}}
		if err := dispatch(t.Context(), app, strings.Fields("outer inner "+line)); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
