package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
)

// list returns the values of a flag that may be repeated or given as A,B.
// Names of columns may hold commas, and go unsplit to whoever reads the table.
func list(cmd *cli.Context, name string) (values []string) {
	for _, value := range cmd.StringSlice(name) {
		values = append(values, strings.Split(value, ",")...)
	}
	return values
}

// columns returns a flag's columns with commas between them. The table's own names settle where they part.
func columns(cmd *cli.Context, name string) string { return strings.Join(cmd.StringSlice(name), ",") }

// longFlags say how to read a table with a row for each sensor and time.
func longFlags(category string) []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Category: category, Name: "long", Usage: "each row is one sensor's, named and valued in the columns `NAME,VALUE`; none reads rows as they are", DefaultText: "where that is plain"},
		&cli.DurationFlag{Category: category, Name: "max-age", Usage: "a value of a long table is missing once older than `TIME`, such as 10m", DefaultText: "by each sensor's pace",
			Action: func(cmd *cli.Context, age time.Duration) error {
				if age <= 0 {
					return invalid(cmd, "max-age", age.String(), "it must be above 0")
				}
				return nil
			}},
	}
}

func numberList(cmd *cli.Context, name string) (numbers []float64, err error) {
	for _, value := range list(cmd, name) {
		number, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		if err != nil {
			return nil, invalid(cmd, name, value, "it must be a number")
		}
		numbers = append(numbers, number)
	}
	return numbers, nil
}

// between is the Action of a flag whose value has bounds.
func between(name string, low, high int) func(*cli.Context, int) error {
	return func(cmd *cli.Context, n int) error {
		if n < low || n > high {
			return invalid(cmd, name, strconv.Itoa(n), fmt.Sprintf("it must be from %d to %d", low, high))
		}
		return nil
	}
}

func atLeastOne[T int | int64](name string) func(*cli.Context, T) error {
	return func(cmd *cli.Context, n T) error {
		if n < 1 {
			return invalid(cmd, name, fmt.Sprint(n), "it must be at least 1")
		}
		return nil
	}
}

func invalid(cmd *cli.Context, name, value, reason string) error {
	return usageError(cmd, fmt.Errorf("invalid value %q for flag -%s: %s", value, name, reason), true)
}

func noArguments(cmd *cli.Context) error {
	if cmd.NArg() > 0 {
		return fmt.Errorf("%s takes only flags, not %q: see --help", cmd.Command.HelpName, cmd.Args().First())
	}
	return nil
}
