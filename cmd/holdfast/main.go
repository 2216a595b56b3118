// Command holdfast trains, exports, runs and packages models that must
// withstand distribution shift.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/holdfast/holdfast/internal/version"
)

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks for a clean stop; a second one kills.
	context.AfterFunc(ctx, stop)
	if err := root().Run(ctx, os.Args); err != nil {
		fmt.Fprintln(os.Stderr, "holdfast:", err)
		return 1
	}
	return 0
}

func root() *cli.Command {
	return &cli.Command{
		Name:                  "holdfast",
		Usage:                 "train, export and run models that must withstand distribution shift",
		Version:               version.String(),
		EnableShellCompletion: true,
		Commands: []*cli.Command{
			// One line for each command.
			predictCommand(),
			evalCommand(),
			exportCommand(),
			epidemicCommand(),
			inspectCommand(),
			benchCommand(),
			firmwareCommand(),
			trainCommand(),
			mechanicsCommand(),
			demoCommand(),
		},
	}
}
