package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/holdfast/holdfast/internal/timing"
	"github.com/holdfast/holdfast/runtime"
)

func benchCommand() *cli.Command {
	return &cli.Command{
		Name:      "bench",
		Usage:     "time a model on one core of this machine, beside its int8 form if that lies next to it",
		ArgsUsage: "MODEL",
		Description: `Example:
   holdfast bench run/model.onnx --batch 64`,
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "batch", Value: 1, Usage: "rows in each call"},
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
		},
		Action: bench,
	}
}

type benchResult struct {
	Model string `json:"model"`
	Bytes int    `json:"bytes"`
	timing.Speed
	Int8 *benchResult `json:"int8,omitempty"`
}

func bench(cmd *cli.Context) error {
	defer exitOnInterrupt(cmd.Context)()
	if cmd.NArg() != 1 {
		return errors.New("name one model: an ONNX file or a built-in name")
	}
	results := []benchResult{{Model: cmd.Args().First()}}
	if stem, ok := strings.CutSuffix(results[0].Model, ".onnx"); ok {
		if _, err := os.Stat(stem + ".int8.onnx"); err == nil {
			results = append(results, benchResult{Model: stem + ".int8.onnx"})
		}
	}
	variants := make([]*runtime.Model, len(results))
	for i, r := range results {
		file, err := selfContained(r.Model)
		if err != nil {
			return err
		}
		if variants[i], err = runtime.Load(file); err != nil {
			return fmt.Errorf("%s: %w", r.Model, err)
		}
		results[i].Bytes = len(file)
	}
	speeds, err := timing.Models(cmd.Int("batch"), variants...)
	if err != nil {
		return err
	}
	for i, s := range speeds {
		results[i].Speed = s
	}
	if cmd.Bool("json") {
		if len(results) > 1 {
			results[0].Int8 = &results[1]
		}
		return json.NewEncoder(os.Stdout).Encode(results[0])
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "model\tbytes\tkernels\tbatch\tµs\trows/s\tRMS difference")
	for _, r := range results {
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%.3f\t%.0f\t%.3g\n", r.Model, r.Bytes, r.Kernels, r.Batch, r.Microseconds, r.RowsPerSecond, r.Difference)
	}
	return table.Flush()
}
