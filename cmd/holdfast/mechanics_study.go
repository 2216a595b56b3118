package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/holdfast/holdfast/internal/mechanics/study"
	"github.com/holdfast/holdfast/internal/shard"
)

func mechanicsStudyCommand() *cli.Command {
	return &cli.Command{
		Name:      "study",
		Usage:     "compare ERM, IRM, REx and IGA on three networks, as the paper did",
		ArgsUsage: "SETS...",
		Description: `Each argument is a folder that "mechanics dataset" wrote. Those named digits and letters
are shown beside the paper's figures. An interrupted run resumes.

Example:
   holdfast mechanics study sets/digits sets/letters --out study`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "out", Required: true, Usage: "write tables and plots into `DIR`"},
			&cli.StringSliceFlag{Name: "net", Usage: "study only these of mlp, lenet and energy"},
			&cli.IntFlag{Name: "seeds", Usage: "fit `N` seeds for each ensemble", DefaultText: "3, or 15 with --paper"},
			&cli.IntFlag{Name: "steps", Usage: "train each network for `N` steps", DefaultText: "by network"},
			&cli.BoolFlag{Name: "paper", Usage: "use the paper's full protocol, which takes months on a small machine"},
			&cli.StringFlag{Name: "shard", Usage: "fit only share `I/N`; a last run without it writes the tables"},
		},
		Action: runMechanicsStudy,
	}
}

func runMechanicsStudy(cmd *cli.Context) error {
	share, err := shard.Parse(cmd.String("shard"))
	if err != nil {
		return err
	}
	options := study.Options{
		Nets: list(cmd, "net"), Seeds: cmd.Int("seeds"), Steps: cmd.Int("steps"), Paper: cmd.Bool("paper"),
		Out: cmd.String("out"), Share: share, Progress: os.Stderr,
	}
	for _, dir := range cmd.Args().Slice() {
		absolute, err := filepath.Abs(dir)
		if err != nil {
			return err
		}
		options.Collections = append(options.Collections, study.Collection{Name: filepath.Base(absolute), Dir: dir})
	}
	tables, err := study.Run(cmd.Context, options)
	if errors.Is(err, shard.ErrPartial) {
		fmt.Fprintln(os.Stderr, err)
		return nil
	}
	fmt.Print(tables)
	return err
}
