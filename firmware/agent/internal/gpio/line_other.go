//go:build !linux

package gpio

import "errors"

var errNoGPIO = errors.New("GPIO lines need Linux")

// Line is an output line, of which this system has none.
type Line struct{}

// Find fails.
func Find(string) (chip string, offset int, err error) { return "", 0, errNoGPIO }

// Open fails.
func Open(string, bool) (*Line, error) { return nil, errNoGPIO }

// Set fails.
func (*Line) Set(bool) error { return errNoGPIO }

// Close does nothing.
func (*Line) Close() error { return nil }
