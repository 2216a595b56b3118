package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/urfave/cli/v2"

	"github.com/holdfast/holdfast/firmware/fleet"
	"github.com/holdfast/holdfast/firmware/update"
	"github.com/holdfast/holdfast/internal/retry"
)

func brokerFlags(others ...cli.Flag) []cli.Flag {
	return append(others,
		&cli.StringFlag{Name: "broker", Required: true, EnvVars: []string{"HOLDFAST_BROKER"}, Usage: "the `URL` that the devices have as update.broker"},
		&cli.StringFlag{Name: "username", Usage: "log in to the broker as `NAME`"},
		&cli.StringFlag{Name: "password-file", TakesFile: true, Usage: "the `FILE` with that login's password"},
		&cli.StringFlag{Name: "ca-file", TakesFile: true, Usage: "trust the certificates in `FILE`, in place of the system's"},
		&cli.StringFlag{Name: "cert-file", TakesFile: true, Usage: "a client certificate's `FILE`"},
		&cli.StringFlag{Name: "key-file", TakesFile: true, Usage: "the `FILE` with that certificate's key"},
	)
}

func connectFleet(cmd *cli.Context) (*fleet.Fleet, error) {
	return fleet.Connect(cmd.Context, cmd.String("broker"), update.Credentials{
		Username: cmd.String("username"), PasswordFile: cmd.String("password-file"),
		CAFile: cmd.String("ca-file"), CertFile: cmd.String("cert-file"), KeyFile: cmd.String("key-file"),
	})
}

func pushCommand() *cli.Command {
	return &cli.Command{
		Name:      "push",
		Usage:     "offer a signed model to a fleet, through its MQTT broker",
		ArgsUsage: "MODEL",
		Description: `Waits for the online devices to switch, prints what each runs, and fails if any
refused the model, holds it in shadow or rolled it back. Offline devices take it
when they return.

Example:
  holdfast firmware push run/model.int8.onnx --broker mqtt://broker.local --share 10%`,
		Flags: brokerFlags(
			&cli.StringFlag{Name: "share", Value: "100%", Usage: "the `PERCENT` of the fleet to offer it to"},
			&cli.DurationFlag{Name: "wait", Value: 30 * time.Second, Usage: "how long to wait for the devices, at most"},
		),
		Action: push,
	}
}

func push(cmd *cli.Context) error {
	if cmd.NArg() != 1 {
		return errors.New("name one signed model, as in: holdfast firmware push run/model.int8.onnx --broker mqtt://host")
	}
	// A bare 1 could mean the whole fleet or a hundredth of it.
	number, marked := strings.CutSuffix(cmd.String("share"), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !marked && percent <= 1 {
		return fmt.Errorf("--share %s: give a percentage, as in --share 10%%", cmd.String("share"))
	}
	model, signature, err := fleet.ReadSigned(cmd.Args().First())
	if err != nil {
		return err
	}
	f, err := connectFleet(cmd)
	if err != nil {
		return err
	}
	defer f.Close()
	rollout, err := f.Push(cmd.Context, model, signature, percent/100)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "offered version %d of %q to %g%% of the fleet\n", rollout.Version, rollout.Task, percent)
	devices, err := f.Devices()
	for end := time.Now().Add(cmd.Duration("wait")); err == nil && time.Now().Before(end); devices, err = f.Devices() {
		if n := rollout.Count(devices); n[fleet.Waiting]+n[fleet.Shadow] == 0 || !retry.Sleep(cmd.Context, 200*time.Millisecond) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("the offer stands, but: %w", err)
	}
	return printRollout(*rollout, devices)
}

func printRollout(rollout fleet.Rollout, devices []fleet.Device) error {
	counts := rollout.Count(devices)
	if len(counts) == 0 {
		fmt.Fprintf(os.Stderr, "no device that runs %q has reported yet; the offer waits for those that have this update.broker\n", rollout.Task)
		return nil
	}
	rows := [][]string{{"DEVICE", "RUNS", "UPDATE"}}
	for _, d := range devices {
		if held, runs := d.Model(rollout.Task); runs {
			outcome, reason := rollout.Outcome(d)
			rows = append(rows, []string{d.Name, fmt.Sprint(held.Answering().Version), strings.TrimSuffix(string(outcome)+": "+reason, ": ")})
		}
	}
	if err := printReported(rows); err != nil {
		return err
	}
	if failed := counts[fleet.Refused] + counts[fleet.RolledBack] + counts[fleet.Off] + counts[fleet.Held]; failed > 0 {
		return fmt.Errorf("%s; the offer stands until you push a newer model or use `holdfast firmware withdraw`", summarize(counts))
	}
	fmt.Fprintln(os.Stderr, summarize(counts))
	return nil
}

func summarize(counts map[fleet.Outcome]int) string {
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s: %d", outcome, counts[outcome]))
	}
	return printable(cmp.Or(strings.Join(parts, ", "), "no devices"))
}

// printable keeps what devices report from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}

func printReported(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = printable(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "show what each device of a fleet runs, and what is on offer",
		Description: `Example:
  holdfast firmware status --broker mqtt://broker.local`,
		Flags:  brokerFlags(&cli.BoolFlag{Name: "json", Usage: "print each device's report, as JSON Lines"}),
		Action: fleetStatus,
	}
}

func fleetStatus(cmd *cli.Context) error {
	f, err := connectFleet(cmd)
	if err != nil {
		return err
	}
	defer f.Close()
	devices, err := f.Devices()
	if err != nil {
		return err
	}
	if cmd.Bool("json") {
		for _, d := range devices {
			err = cmp.Or(err, json.NewEncoder(os.Stdout).Encode(d))
		}
		return err
	}
	rows := [][]string{{"DEVICE", "ONLINE", "AGENT", "TASK", "RUNS", "UPDATE"}}
	for _, d := range devices {
		for _, held := range d.Models {
			rows = append(rows, []string{d.Name, fmt.Sprint(d.Online), d.Agent, held.Task, fmt.Sprint(held.Answering().Version), news(d, held)})
		}
	}
	if err := printReported(rows); err != nil {
		return err
	}
	for _, r := range f.Rollouts() {
		fmt.Printf("\nOn offer (%s): version %d of %q. %s\n", r.Stage(), r.Version, r.Task, summarize(r.Count(devices)))
	}
	return nil
}

// news is the latest that has happened to a model.
func news(d fleet.Device, held update.Status) string {
	version, text := held.Good.Version, "none"
	if d.Off {
		text = string(fleet.Off)
	}
	for _, trial := range held.Trials {
		version, text = trial.Version, fmt.Sprintf("%d: %s", trial.Version, trial.Phase)
		if trial.Held != "" {
			text = fmt.Sprintf("%d %s: %s", trial.Version, fleet.Held, trial.Held)
		}
	}
	for _, r := range slices.Concat(d.Refusals, held.Rejected) {
		if r.Version > version {
			version, text = r.Version, fmt.Sprintf("%d failed: %s", r.Version, r.Reason)
		}
	}
	return text
}

func withdrawCommand() *cli.Command {
	return &cli.Command{
		Name:      "withdraw",
		Usage:     "take a model off a fleet's broker; devices that have it keep it",
		ArgsUsage: "VERSION",
		Description: `Example:
  holdfast firmware withdraw 20270301093000 --broker mqtt://broker.local`,
		Flags: brokerFlags(&cli.StringFlag{Name: "task", Usage: "the `TASK`, if several have that version on offer"}),
		Action: func(cmd *cli.Context) error {
			version, err := strconv.ParseInt(cmd.Args().First(), 10, 64)
			if err != nil || cmd.NArg() != 1 {
				return errors.New("name one version, as `holdfast firmware status` lists them")
			}
			f, err := connectFleet(cmd)
			if err != nil {
				return err
			}
			defer f.Close()
			return f.Withdraw(cmd.Context, cmd.String("task"), version)
		},
	}
}
