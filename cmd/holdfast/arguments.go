package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/urfave/cli/v2"
)

// dispatch runs the command that args name.
func dispatch(ctx context.Context, app *cli.App, args []string) error {
	app.DisableSliceFlagSeparator = true // see list
	app.OnUsageError, app.Action = usageError, listCommands
	app.ExitErrHandler = func(*cli.Context, error) {} // run reports errors
	for _, command := range app.Commands {
		prepare(command)
	}
	app.Setup()
	command, rest := find(&cli.Command{Subcommands: app.Commands, Flags: app.Flags}, args)
	if n := len(rest) - 1; n >= 0 && rest[n] == completionRequest {
		complete(app.Writer, command, rest[:n])
		return nil
	}
	path := args[:len(args)-len(rest)]
	if command.HideHelpCommand {
		rest = flagsFirst(command, rest)
	}
	return app.RunContext(ctx, slices.Concat([]string{app.Name}, path, rest))
}

// find follows the names of subcommands at the start of args.
func find(command *cli.Command, args []string) (*cli.Command, []string) {
	for len(args) > 0 && command.Command(args[0]) != nil {
		command, args = command.Command(args[0]), args[1:]
	}
	return command, args
}

// flagsFirst moves a command's flags before its file names, since the parser
// stops at the first word that is no flag.
func flagsFirst(command *cli.Command, args []string) []string {
	var flags, files []string
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		switch {
		case word == "--":
			files, args = append(files, args...), nil
		case word == "--help" || word == "-h":
			return []string{word}
		case !isFlag(word):
			files = append(files, word)
		case !takesValue(command, word):
			flags = append(flags, word)
		case len(args) == 0:
			return append(flags, word) // the parser says that the value is missing
		default:
			flags, args = append(flags, word, args[0]), args[1:]
		}
	}
	return slices.Concat(flags, []string{"--"}, files)
}

// isFlag is false for "-" and for negative numbers.
func isFlag(word string) bool {
	name, dashed := strings.CutPrefix(word, "-")
	first, _ := utf8.DecodeRuneInString(name)
	return dashed && (first == '-' || unicode.IsLetter(first))
}

// takesValue reports whether the word after this one is its value.
func takesValue(command *cli.Command, word string) bool {
	return slices.ContainsFunc(command.Flags, func(flag cli.Flag) bool {
		_, isSwitch := flag.(*cli.BoolFlag)
		return !isSwitch && slices.Contains(flag.Names(), strings.TrimLeft(word, "-"))
	})
}

// prepare gives a mistyped command line one message, in place of a page of help
// among the results, and leaves the values of flags as they were typed.
func prepare(command *cli.Command) {
	command.OnUsageError = usageError
	command.Flags = append(command.Flags, cli.HelpFlag)     // in time to be listed and completed
	command.HideHelpCommand = len(command.Subcommands) == 0 // a file may be named "help"
	if command.Action == nil {
		command.Action = listCommands
	}
	for _, sub := range command.Subcommands {
		prepare(sub)
	}
	for _, flag := range command.Flags {
		switch flag := flag.(type) {
		case *cli.BoolFlag:
			flag.DisableDefaultText = true
		case *cli.StringSliceFlag:
			flag.KeepSpace = true
		case *cli.StringFlag:
			if flag.Required {
				flag.Required, command.Action = false, requiring(flag.Name, command.Action)
			}
		}
	}
}

// requiring replaces the library's check, which prints the help.
func requiring(name string, action cli.ActionFunc) cli.ActionFunc {
	return func(cmd *cli.Context) error {
		if !cmd.IsSet(name) {
			return usageError(cmd, fmt.Errorf("required flag %q not set", name), true)
		}
		return action(cmd)
	}
}

func usageError(cmd *cli.Context, err error, _ bool) error {
	return fmt.Errorf("%w: see %s --help", err, cmd.Command.HelpName)
}

// listCommands is the action of a command that only holds others.
func listCommands(cmd *cli.Context) error {
	switch {
	case cmd.Args().Present():
		return fmt.Errorf("there is no command %q: use %s", cmd.Args().First(), strings.Join(subcommandNames(cmd.Command), ", "))
	case cmd.Command.Name == cmd.App.Name:
		return cli.ShowAppHelp(cmd)
	}
	return cli.ShowSubcommandHelp(cmd)
}

func subcommandNames(command *cli.Command) (names []string) {
	for _, sub := range command.VisibleCommands() {
		names = append(names, sub.Name)
	}
	return names
}
