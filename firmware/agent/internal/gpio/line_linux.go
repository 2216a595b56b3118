package gpio

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/warthog618/go-gpiocdev"
)

// Line is an output line that this process holds.
type Line struct {
	line *gpiocdev.Line
	safe bool
}

// Find returns the chip and the offset of a line, without touching it.
func Find(name string) (chip string, offset int, err error) {
	chip, number, _ := strings.Cut(name, ":")
	if offset, err = strconv.Atoi(number); err == nil {
		c, err := gpiocdev.NewChip(chip)
		if err != nil {
			return "", 0, explain(fmt.Errorf("cannot open %s: %w", chip, err))
		}
		defer c.Close()
		if offset < 0 || offset >= c.Lines() {
			return "", 0, fmt.Errorf("%s has the lines 0 to %d", chip, c.Lines()-1)
		}
		return chip, offset, nil
	}
	if chip, offset, err = gpiocdev.FindLine(name); err == nil {
		return chip, offset, nil
	}
	// The search passes over the chips that it cannot open.
	chips, _ := filepath.Glob("/dev/gpiochip*")
	for _, path := range chips {
		c, err := gpiocdev.NewChip(path)
		if err != nil {
			return "", 0, explain(err)
		}
		c.Close()
	}
	return "", 0, errors.New("no GPIO chip has a line of that name: gpioinfo lists them")
}

func explain(err error) error {
	switch {
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%w: add the agent's user to the device's group, usually gpio", err)
	case errors.Is(err, syscall.EBUSY):
		return errors.New("another program or a driver has the line: gpioinfo says which")
	}
	return err
}

// Open takes a line, at its safe level.
func Open(name string, safeHigh bool) (*Line, error) {
	chip, offset, err := Find(name)
	if err != nil {
		return nil, err
	}
	// If the agent is killed and the kernel makes the line an input again, this pulls it to safety.
	bias := gpiocdev.WithPullDown
	if safeHigh {
		bias = gpiocdev.WithPullUp
	}
	line, err := gpiocdev.RequestLine(chip, offset, gpiocdev.WithConsumer("holdfastd"), gpiocdev.AsOutput(value(safeHigh)), bias)
	if err != nil {
		return nil, explain(err)
	}
	return &Line{line, safeHigh}, nil
}

func value(high bool) int {
	if high {
		return 1
	}
	return 0
}

// Set drives the line.
func (l *Line) Set(high bool) error { return l.line.SetValue(value(high)) }

// Close leaves the line at its safe level.
func (l *Line) Close() error { return cmp.Or(l.Set(l.safe), l.line.Close()) }
