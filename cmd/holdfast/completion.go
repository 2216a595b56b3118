package main

import (
	"embed"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"
)

//go:embed completion
var completionScripts embed.FS

// The scripts ask for candidates by running the line so far, then the word
// under the cursor if it starts with a dash or else "", then completionRequest.
const completionRequest = "--generate-shell-completion"

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print the script that completes commands and flags in a shell",
		ArgsUsage: "bash|zsh|fish|pwsh",
		Description: `Examples:
  source <(holdfast completion bash)    # in .bashrc
  source <(holdfast completion zsh)     # in .zshrc
  holdfast completion fish > ~/.config/fish/completions/holdfast.fish`,
		Action: func(cmd *cli.Context) error {
			script, err := completionScripts.ReadFile("completion/" + cmd.Args().First())
			if err != nil || cmd.NArg() != 1 {
				return fmt.Errorf("name one shell: %s %s", cmd.Command.HelpName, cmd.Command.ArgsUsage)
			}
			_, err = cmd.App.Writer.Write(script)
			return err
		},
	}
}

// complete prints the flags or subcommands that may end words, which follow
// the command's name. If it prints none, the shell offers files.
func complete(w io.Writer, command *cli.Command, words []string) {
	var last string
	if len(words) > 0 {
		last = words[len(words)-1]
	}
	names := subcommandNames(command)
	if strings.HasPrefix(last, "-") {
		names = nil
		for _, flag := range command.VisibleFlags() {
			names = append(names, "--"+flag.Names()[0])
		}
	}
	for _, name := range names {
		if strings.HasPrefix(name, last) {
			fmt.Fprintln(w, name)
		}
	}
}
