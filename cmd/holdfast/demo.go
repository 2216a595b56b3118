package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/holdfast/holdfast/internal/mechanics/demo"
)

func demoCommand() *cli.Command {
	return &cli.Command{
		Name:  "demo",
		Usage: "label, train, export and stream a material whose contrast shifts",
		Description: `Needs no download, and leaves a run folder with its models and data.

Example:
   holdfast demo --out holdfast-demo`,
		Flags: []cli.Flag{&cli.StringFlag{Name: "out", Value: "holdfast-demo", Usage: "work in `DIR`"}},
		Action: func(cmd *cli.Context) error {
			if cmd.Args().Present() {
				return fmt.Errorf("demo takes no file, but got %s: name its folder with --out", cmd.Args().First())
			}
			return demo.Demo{Dir: cmd.String("out"), Rows: 400, Steps: 600, Out: os.Stdout, Progress: os.Stderr}.Run(cmd.Context)
		},
	}
}
