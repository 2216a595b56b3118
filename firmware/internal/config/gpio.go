package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// The levels of a line.
const (
	High = "high"
	Low  = "low"
)

// Unhealthy is a condition of a line, beside the statuses.
const Unhealthy = "unhealthy"

// GPIO is an output line that follows a condition.
type GPIO struct {
	// Line is the kernel's name for it, such as GPIO17, or a chip and an offset, as in gpiochip0:17.
	Line string `toml:"line"`
	// Pipeline and Group choose the records. An empty Group means any.
	Pipeline string `toml:"pipeline"`
	Group    string `toml:"group"`
	// The condition holds when any of these does.
	When  []string `toml:"when"`
	Class []string `toml:"class"`
	Above *float64 `toml:"above"`
	Below *float64 `toml:"below"`
	// Target is the one that Class, Above and Below look at. It defaults to the first.
	Target string `toml:"target"`
	// Hold keeps the line active for this long after the last record that met the condition.
	Hold *Duration `toml:"hold"`
	// Active is the level while the condition holds, and Safe the one while that cannot be known.
	Active string `toml:"active"`
	Safe   string `toml:"safe"`
}

func (s *Settings) completeGPIO() error {
	for i := range s.GPIO {
		g := &s.GPIO[i]
		g.Active, g.Hold = cmp.Or(g.Active, High), cmp.Or(g.Hold, &Duration{time.Second})
		if len(s.Pipelines) == 1 {
			g.Pipeline = cmp.Or(g.Pipeline, s.Pipelines[0].Name)
		}
		err := g.check()
		if !slices.ContainsFunc(s.Pipelines, func(p Pipeline) bool { return p.Name == g.Pipeline }) {
			err = errors.New("set pipeline to the name of the one that it follows")
		} else if slices.ContainsFunc(s.GPIO[:i], func(other GPIO) bool { return other.Line == g.Line }) {
			err = errors.New("it is listed twice")
		}
		if err != nil {
			return fmt.Errorf("gpio %s: %w", g.Line, err)
		}
	}
	return nil
}

func (g *GPIO) check() error {
	levels, conditions := []string{High, Low}, []string{"warming", "novel", "shift", "fault", Unhealthy}
	switch {
	case g.Line == "":
		return errors.New(`name its line, as in line = "GPIO17" or "gpiochip0:17"`)
	case !slices.Contains(levels, g.Safe):
		return errors.New(`say which level is safe when the agent stops: safe = "low" or "high"`)
	case !slices.Contains(levels, g.Active):
		return errors.New(`active is "high" or "low"`)
	case len(g.When)+len(g.Class) == 0 && g.Above == nil && g.Below == nil:
		return errors.New(`give it a condition: when = ["shift", "fault"], class, above or below`)
	case slices.ContainsFunc(g.When, func(c string) bool { return !slices.Contains(conditions, c) }):
		return fmt.Errorf(`when takes any of %q; for a line that is high while all is well, set active = "low"`, conditions)
	case g.Hold.Duration < 0:
		return errors.New("hold cannot be negative")
	}
	return nil
}
