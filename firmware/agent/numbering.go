package agent

import (
	"crypto/rand"
	"encoding/binary"
	"os"
	"strings"
	"time"
)

// numbering keeps the promise that a device, a model, a run and a row together
// name one reading, so that a record sent twice can be recognised.
//
// After a kill, a pipeline goes back to its checkpoint. If its one source
// repeats the readings since then, they get the same rows again and the run goes
// on. Otherwise those rows would be given to other readings, so a new run starts.
type numbering struct {
	run string
	// renumbered says that this process started the run.
	renumbered bool
	// marker is a file that exists while rows that cannot be repeated may lie
	// past the checkpoint. It is made before such a row goes out, and counts the rows that have.
	marker  string
	counter *os.File
	marked  bool
	// severalSources says that the order of rows depends on timing.
	severalSources bool
	// unrepeatable counts such rows, and repeatable describes the latest row.
	unrepeatable uint64
	repeatable   bool
	// Rows from reusedFrom to before reusedTo may have been given out by an earlier run too.
	// Where nothing tells how far that came, the span grows until guessUntil.
	reusedFrom, reusedTo int64
	guessUntil           time.Time
}

// lostAtMost is more than the age of the last checkpoint that was synced before a power cut.
const lostAtMost = 2 * syncEvery

// noteLoss is told that an earlier run may have gone on past a row, where this one starts.
func (n *numbering) noteLoss(row int64, sameBoot bool) {
	if n.reusedTo <= row {
		n.reusedFrom, n.reusedTo = row, row
	}
	count, _ := os.ReadFile(n.marker) // there is none if every row could be repeated
	if len(count) == 8 {
		n.reusedTo = max(n.reusedTo, int64(binary.LittleEndian.Uint64(count)))
	}
	if len(count) != 8 || !sameBoot {
		n.guessUntil = time.Now().Add(lostAtMost)
	}
}

func (n *numbering) reused(row int64) bool { return n.reusedFrom <= row && row < n.reusedTo }

// noteAnswered is told the count of rows before their records go out.
func (n *numbering) noteAnswered(rows int64, now time.Time) {
	if now.Before(n.guessUntil) {
		n.reusedTo = max(n.reusedTo, rows)
	}
	if !n.marked {
		return
	}
	// If the disk refuses, so it does the checkpoint, and that starts a run.
	if n.counter == nil {
		n.counter, _ = os.OpenFile(n.marker, os.O_WRONLY|os.O_CREATE, 0o640)
	}
	var count [8]byte
	binary.LittleEndian.PutUint64(count[:], uint64(max(rows, n.reusedTo)))
	_, _ = n.counter.WriteAt(count[:], 0)
}

func (n *numbering) newRun() { n.run, n.renumbered = strings.ToLower(rand.Text()[:8]), true }

func (n *numbering) noteRow(repeatable bool) {
	if n.repeatable = repeatable && !n.severalSources; !n.repeatable {
		n.unrepeatable, n.marked = n.unrepeatable+1, true
	}
}

// noteSaved is told of a checkpoint taken when unrepeatable had that value.
func (n *numbering) noteSaved(unrepeatable uint64) {
	if n.marked && n.repeatable && n.unrepeatable == unrepeatable {
		_ = n.counter.Close() // it may be nil
		n.counter, n.marked = nil, os.Remove(n.marker) != nil
	}
}
