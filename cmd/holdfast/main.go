// Command holdfast trains, exports, runs and packages models that must
// withstand distribution shift.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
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
	cmd := root()
	explainMistakes(cmd)
	err := cmd.Run(ctx, os.Args)
	if err == nil {
		return 0
	}
	message := strings.TrimSuffix(err.Error(), context.Canceled.Error())
	if message != err.Error() {
		message += interrupted
	}
	fmt.Fprintln(os.Stderr, "holdfast:", message)
	return 1
}

const interrupted = "interrupted"

// exitOnInterrupt makes an interrupt end the program at once, until stop is
// called. It suits work that may block and has nothing to save.
func exitOnInterrupt(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() {
		fmt.Fprintln(os.Stderr, "holdfast:", interrupted)
		os.Exit(1)
	})
}

// explainMistakes gives a mistyped command line one message, in place of a page
// of help among the results.
func explainMistakes(cmd *cli.Command) {
	cmd.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error {
		return fmt.Errorf("%w: see %s --help", err, cmd.FullName())
	}
	if cmd.Action == nil {
		cmd.Action = listCommands
	}
	for _, sub := range cmd.Commands {
		explainMistakes(sub)
	}
}

// listCommands is the action of a command that only holds others.
func listCommands(_ context.Context, cmd *cli.Command) error {
	switch {
	case cmd.Args().Present():
		var names []string
		for _, sub := range cmd.VisibleCommands() {
			names = append(names, sub.Name)
		}
		return fmt.Errorf("there is no command %q: use %s", cmd.Args().First(), strings.Join(names, ", "))
	case cmd == cmd.Root():
		return cli.ShowRootCommandHelp(cmd)
	}
	return cli.ShowSubcommandHelp(cmd)
}

func root() *cli.Command {
	return &cli.Command{
		Name:                  "holdfast",
		Usage:                 "train, export and run models that must withstand distribution shift",
		Version:               version.String(),
		EnableShellCompletion: true,
		Commands: []*cli.Command{
			demoCommand(),
			trainCommand(),
			exportCommand(),
			predictCommand(),
			evalCommand(),
			inspectCommand(),
			benchCommand(),
			firmwareCommand(),
			mechanicsCommand(),
			epidemicCommand(),
		},
	}
}
