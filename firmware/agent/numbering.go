package agent

import (
	"crypto/rand"
	"os"
	"strings"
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
	// past the checkpoint. It is made before such a row goes out.
	marker string
	marked bool
	// severalSources says that the order of rows depends on timing.
	severalSources bool
	// unrepeatable counts such rows, and repeatable describes the latest row.
	unrepeatable uint64
	repeatable   bool
}

func (n *numbering) newRun() { n.run, n.renumbered = strings.ToLower(rand.Text()[:8]), true }

func (n *numbering) noteRow(repeatable bool) {
	if n.repeatable = repeatable && !n.severalSources; n.repeatable {
		return
	}
	if n.unrepeatable++; !n.marked {
		n.marked = true
		_ = os.WriteFile(n.marker, nil, 0o640) // if the disk refuses, so it does the checkpoint, and that starts a run
	}
}

// noteSaved is told of a checkpoint taken when unrepeatable had that value.
func (n *numbering) noteSaved(unrepeatable uint64) {
	if n.marked && n.repeatable && n.unrepeatable == unrepeatable {
		n.marked = os.Remove(n.marker) != nil
	}
}
