package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"aead.dev/minisign"
	"github.com/google/renameio/v2/maybe"
	"github.com/urfave/cli/v2"

	"github.com/holdfast/holdfast/firmware/fleet"
	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/internal/retry"
)

func rollbackCommand() *cli.Command {
	flags := brokerFlags(
		keyFlag(),
		&cli.StringFlag{Name: "task", Usage: "the `TASK`, if the fleet runs several"},
		&cli.DurationFlag{Name: "wait", Value: 30 * time.Second, Usage: "how long to wait for the devices, at most"},
		&cli.StringFlag{Name: "out", TakesFile: true, Usage: "use no broker: write the recall to `FILE` and FILE.minisig, for a device's inbox"},
	)
	for _, flag := range flags {
		if text, ok := flag.(*cli.StringFlag); ok {
			text.Required = false // with --out there is no broker
		}
	}
	return &cli.Command{
		Name:      "rollback",
		Usage:     "return a fleet to its previous model",
		ArgsUsage: "[VERSION]",
		Description: `Signs a recall of VERSION, by default the fleet's newest update. Each device that
has it returns to the model that it ran before, and never takes that version again.

Examples:
  holdfast firmware rollback --broker mqtt://broker.local
  holdfast firmware rollback 20270301093000 --task NOX --out recall`,
		Flags:  flags,
		Action: rollback,
	}
}

func rollback(cmd *cli.Context) error {
	version, err := strconv.ParseInt(cmp.Or(cmd.Args().First(), "0"), 10, 64)
	switch {
	case err != nil || cmd.NArg() > 1:
		return errors.New("name at most one version, as `holdfast firmware status` lists them")
	case cmd.IsSet("out") && (version == 0 || !cmd.IsSet("task")):
		return errors.New("with --out, name the version and its --task, as `holdfast inspect` shows them")
	case !cmd.IsSet("out") && cmd.String("broker") == "":
		return errors.New("name the fleet's --broker, or write the recall for an inbox with --out")
	}
	key, err := readKey(cmd)
	if err != nil {
		return err
	}
	if !cmd.IsSet("out") {
		return rollbackFleet(cmd, key, version)
	}
	path, signature := cmd.String("out"), fleet.SignRecall(key, update.Recall{Task: cmd.String("task"), Versions: []int64{version}})
	if _, err := os.Stat(path); err == nil {
		return fmt.Errorf("%s exists: choose another name with --out", path)
	}
	if err := cmp.Or(maybe.WriteFile(path, []byte(update.RecallText), 0o644), maybe.WriteFile(path+update.SignatureSuffix, signature, 0o644)); err != nil {
		return err
	}
	fmt.Printf("%s\n%s\n", path, path+update.SignatureSuffix)
	return nil
}

func rollbackFleet(cmd *cli.Context, key minisign.PrivateKey, version int64) error {
	f, err := connectFleet(cmd)
	if err != nil {
		return err
	}
	defer f.Close()
	task, version, err := f.Latest(cmd.String("task"), version)
	if err != nil {
		return err
	}
	signature, err := f.Recall(cmd.Context, key, task, version)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "recalled version %d of %q\n", version, task)
	for end := time.Now().Add(cmd.Duration("wait")); ; {
		devices, err := f.Devices()
		if err != nil {
			return fmt.Errorf("the recall stands, but: %w", err)
		}
		rows, counts := [][]string{{"DEVICE", "RUNS", "RECALL"}}, map[fleet.Outcome]int{}
		for _, d := range devices {
			if held, runs := d.Model(task); runs {
				outcome, reason := fleet.RecallOutcome(d, task, version, signature)
				rows = append(rows, []string{d.Name, fmt.Sprint(held.Answering().Version), strings.TrimSuffix(string(outcome)+": "+reason, ": ")})
				counts[outcome]++
			}
		}
		if counts[fleet.Waiting] > 0 && time.Now().Before(end) && retry.Sleep(cmd.Context, 200*time.Millisecond) {
			continue
		}
		if err := printReported(rows); err != nil || counts[fleet.Refused]+counts[fleet.Waiting] == 0 {
			return err
		}
		return fmt.Errorf("%s; the recall stands, but an agent of the first release ignores it: use `holdfast firmware sign --renew` for those", summarize(counts))
	}
}
