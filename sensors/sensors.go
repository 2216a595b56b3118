// Package sensors defines what a source of readings is. Each kind of source
// has a package of its own below this one.
//
// Every source speaks in messages: a JSON object keyed by channel name, or a
// line of delimited text. So one decoder serves them all, and a source knows
// nothing of models.
package sensors

import (
	"context"
	"time"
)

// Source is a device, a file or a network peer that gives readings.
type Source interface {
	// Read connects, and hands over batches until ctx ends, deliver fails or
	// the connection does. It may then be called again. It returns nil only
	// when the source has ended for good.
	Read(ctx context.Context, deliver Deliver) error
}

// Deliver takes a batch, and keeps none of its messages. It is safe for concurrent use.
type Deliver func(Batch) error

// Batch holds the messages that were ready at one moment. An empty batch says
// that the source is connected.
type Batch struct {
	Messages []Message
	// Fresh marks the start of a new table, whose columns may differ.
	Fresh bool
	// Preamble marks messages that were handled before, and are repeated only
	// because they may name the columns.
	Preamble bool
	// Trouble says why a source that carries on gave less than it should.
	Trouble error
	// Refuse, if set, is told why a label was not used, and whether nothing else
	// in the batch was either. It is for a source that can answer its sender.
	Refuse func(why error, wholly bool)
	// Receipt is set if the source would give these messages again after a crash.
	Receipt Receipt
	// Patience, if set, is how long the receipt can go unsettled before that
	// probably holds up further readings. A later batch's replaces it.
	Patience time.Duration
	// Lost says why readings before this batch may be gone for good.
	Lost error
	// Caveat, on an empty batch, says what a source that works cannot promise.
	Caveat string
}

// Message is one reading, or a line such as a header.
type Message struct {
	Text []byte
	// Topic tells senders apart. It is set only by a subscription with a wildcard.
	Topic string
	// TooLong marks a message past the size limit. It has no text.
	TooLong bool
	// Unended marks a stream's last line, if it has no line end.
	Unended bool
	// Redelivered marks a message that may have been handled before a crash.
	Redelivered bool
}

// Receipt stands for a batch and for all before it.
type Receipt interface {
	// Position is what a Resumer needs to go on after the batch.
	Position() []byte
	// Settle says that the batch need never be given again.
	Settle()
}

// Resumer is a Source that can go on where an earlier process stopped.
type Resumer interface {
	// Resume is called before Read. It ignores a position that it cannot use.
	Resume(position []byte)
}
