// Package file follows a text file as it grows, through rotation and restarts.
package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/holdfast/holdfast/internal/retry"
	"github.com/holdfast/holdfast/sensors"
	"github.com/holdfast/holdfast/sensors/lines"
)

const lookEvery = 100 * time.Millisecond

// Source reads a file from its start, or from where it was resumed. If the file
// was rotated meanwhile, it first reads the rest of the older ones beside it.
type Source struct {
	Path string
	at   position
	// caughtUp says that nothing followed that position when last seen.
	caughtUp bool
}

// Resume implements sensors.Resumer.
func (s *Source) Resume(data []byte) { s.at = parsePosition(data) }

// Read implements sensors.Source.
func (s *Source) Read(ctx context.Context, deliver sensors.Deliver) error {
	for in := (*input)(nil); ; {
		var err error
		if in == nil {
			if in, err = s.locate(deliver); err != nil {
				return err
			}
		}
		next, err := s.follow(ctx, in, deliver)
		if in.file.Close(); err != nil {
			return err
		}
		in = next
	}
}

// locate opens the file that holds the source's position, at that position.
// Failing that, it opens the first that was written since.
func (s *Source) locate(deliver sensors.Deliver) (*input, error) {
	for range 3 { // it may be renamed just as it is found
		if in := find(s.Path, s.at); in != nil {
			return in, nil
		}
	}
	in, err := openAfter(s.Path, s.at, nil)
	if err != nil || s.at.Offset == 0 || s.caughtUp {
		return in, err
	}
	lost := fmt.Errorf("%s was replaced, and no file beside it holds the old one, so any lines that followed its byte %d are lost", s.Path, s.at.Offset)
	if err := deliver(sensors.Batch{Lost: lost}); err != nil {
		in.file.Close()
		return nil, err
	}
	s.caughtUp = true
	return in, nil
}

// follow reads a file until another has taken its place, and returns that one,
// or nil if this one was written over.
func (s *Source) follow(ctx context.Context, in *input, deliver sensors.Deliver) (next *input, err error) {
	defer func() {
		if err != nil && next != nil {
			next.file.Close()
		}
	}()
	first := sensors.Batch{Messages: in.preamble(), Fresh: true, Preamble: true}
	if s.at == (position{}) { // so that even a file that is empty now can be found again
		s.at = in.position(0)
		first.Receipt = s.at
	}
	if err := deliver(first); err != nil {
		return nil, err
	}
	give := func(messages []sensors.Message, held int) error {
		s.at, s.caughtUp = in.position(held), false
		return deliver(sensors.Batch{Messages: messages, Receipt: s.at})
	}
	for scanner := lines.NewScanner(in); ctx.Err() == nil; {
		if next == nil && in.overwritten() {
			return nil, nil
		}
		messages, err := scanner.Scan()
		switch {
		case len(messages) > 0:
			err = give(messages, scanner.Held())
		case err == nil:
		case !errors.Is(err, io.EOF) && in.compressed && in.file.Name() != s.Path: // it will never be read further
			if next, _ = openAfter(s.Path, in.position(0), in); next != nil {
				return next, deliver(sensors.Batch{Lost: fmt.Errorf("the end of %s cannot be read: %w", in.file.Name(), err)})
			}
		case !errors.Is(err, io.EOF):
		case next != nil:
			if rest := scanner.Rest(); len(rest) > 0 {
				return next, give(rest, 0)
			}
			return next, nil
		default:
			s.caughtUp = true
			if next, err = successor(s.Path, in); next == nil { // else read once more, for the last lines
				retry.Sleep(ctx, lookEvery)
			}
		}
		if err != nil {
			return next, err
		}
	}
	return next, ctx.Err()
}
