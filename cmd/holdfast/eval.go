package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/holdfast/holdfast/runtime/stream"
)

func evalCommand() *cli.Command {
	return &cli.Command{
		Name:      "eval",
		Usage:     "score a model and its monitor on files that hold the known answers",
		ArgsUsage: "MODEL FILE...",
		Description: `Each file is replayed from a fresh start, as predict would.

Example:
   holdfast eval run/model.int8.onnx 2014.csv 2015.csv`,
		Flags:  append(feedFlags(), labelsFlag(), &cli.BoolFlag{Name: "json", Usage: "print JSON"}),
		Action: evaluate,
	}
}

func evaluate(cmd *cli.Context) error {
	if cmd.NArg() < 2 {
		return errors.New("eval takes a model and at least one file: holdfast eval MODEL FILE")
	}
	defer exitOnInterrupt(cmd.Context)()
	var evaluations []*stream.Evaluation
	for _, path := range cmd.Args().Tail() {
		s, file, err := newStream(cmd, path)
		if err != nil {
			return err
		}
		evaluation, err := s.Evaluate(cmd.Context, file)
		if err != nil {
			return pointToInspect(err, path)
		}
		printNotes(evaluation.Notes)
		evaluations = append(evaluations, evaluation)
	}
	if cmd.Bool("json") {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(evaluations)
	}
	return printEvaluations(os.Stdout, evaluations)
}

// printEvaluations writes a line for each file and target, without the columns that none fills.
func printEvaluations(out io.Writer, evaluations []*stream.Evaluation) error {
	header := []string{"file", "target", "rows", "scored", "rmse", "mae", "bias", "coverage", "accuracy", "log loss", "alarms"}
	for _, status := range stream.Statuses {
		header = append(header, string(status))
	}
	rows, filled := [][]string{header}, make([]bool, len(header))
	for _, e := range evaluations {
		scores := e.Targets
		if len(scores) == 0 {
			scores = []stream.Score{e.Score}
		}
		for _, score := range scores {
			row := evaluationCells(e, score)
			for i, cell := range row {
				filled[i] = filled[i] || cell != ""
			}
			rows = append(rows, row)
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		var cells []string
		for i, cell := range row {
			if filled[i] {
				cells = append(cells, cmp.Or(cell, "-"))
			}
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func evaluationCells(e *stream.Evaluation, s stream.Score) []string {
	cell := func(format string, scale float64, value *float64) string {
		if value == nil {
			return ""
		}
		return fmt.Sprintf(format, scale**value)
	}
	const number, percent = "%.4g", "%.1f%%"
	alarms := ""
	if _, monitored := e.Statuses[stream.Shift]; monitored {
		alarms = strconv.Itoa(e.Alarms)
	}
	cells := []string{
		e.File, s.Target, strconv.Itoa(e.Rows), strconv.Itoa(s.Scored),
		cell(number, 1, s.RMSE), cell(number, 1, s.MAE), cell(number, 1, s.Bias),
		cell(percent, 100, s.Coverage), cell(percent, 100, s.Accuracy), cell(number, 1, s.LogLoss), alarms,
	}
	for _, status := range stream.Statuses {
		var share *float64
		if value := e.Statuses[status]; value > 0 {
			share = &value
		}
		cells = append(cells, cell(percent, 100, share))
	}
	return cells
}
