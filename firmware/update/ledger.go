package update

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/holdfast/holdfast/firmware/internal/state"
)

const ledgerFormat = 1

// The ledger is written twice, so that one damaged copy loses nothing.
var ledgerFiles = []string{"ledger.json", "ledger.copy.json"}

// ledger is what a store remembers. A model's files are on disk before the
// ledger names them and stay until it no longer does, so an update takes each
// step with one rename.
type ledger struct {
	Format int `json:"format"`
	// Good holds the digests of models that passed probation, newest first.
	Good []string `json:"good,omitempty"`
	// Trials are the models that have not passed yet, oldest first.
	Trials []*entry `json:"trials,omitempty"`
	// Boot identifies the machine's boot while trials run, and is empty after
	// a clean stop. Meeting it again means that the agent alone went down.
	Boot     string    `json:"boot,omitempty"`
	Rejected []Refusal `json:"rejected,omitempty"`
	// Recalled lists the versions that a signer has taken back.
	Recalled []int64 `json:"recalled,omitempty"`
}

// entry is a trial's progress.
type entry struct {
	Digest  string `json:"digest"`
	Version int64  `json:"version"`
	Phase   Phase  `json:"phase"`
	Crashes int    `json:"crashes,omitempty"`
	// Readings and Elapsed count from the start of the phase. Time is summed
	// while the agent runs, because a device's date may jump by decades.
	Readings int64         `json:"readings,omitempty"`
	Elapsed  time.Duration `json:"elapsed_ns,omitempty"`
	// Departed counts the answers, of the latest Compared, that were far from the good model's.
	Compared int64 `json:"compared,omitempty"`
	Departed int64 `json:"departed,omitempty"`
	// Held says why that keeps it in shadow, and Meant that it may depart.
	Held  string `json:"held,omitempty"`
	Meant bool   `json:"meant,omitempty"`
}

func (e *entry) enter(phase Phase) {
	e.Phase, e.Readings, e.Elapsed, e.Compared, e.Departed = phase, 0, 0, 0, 0
}

var errLaterFormat = errors.New("a later release wrote it: upgrade Holdfast, or remove its folder")

// readLedger returns an empty ledger, and perhaps an error, if it finds none.
func readLedger(dir string) (*ledger, error) {
	var problem error
	for _, name := range ledgerFiles {
		var l ledger
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = json.Unmarshal(text, &l)
		}
		switch {
		case l.Format > ledgerFormat:
			return new(ledger), fmt.Errorf("%s: %w", filepath.Join(dir, name), errLaterFormat)
		case err == nil && l.Format > 0 && !slices.Contains(l.Trials, nil):
			return &l, nil
		case !errors.Is(err, os.ErrNotExist):
			problem = fmt.Errorf("%s is damaged or unreadable", filepath.Join(dir, name))
		}
	}
	return new(ledger), problem
}

func (l *ledger) clone() *ledger {
	c := &ledger{Good: slices.Clone(l.Good), Boot: l.Boot, Rejected: slices.Clone(l.Rejected), Recalled: slices.Clone(l.Recalled)}
	for _, e := range l.Trials {
		c.Trials = append(c.Trials, new(*e))
	}
	return c
}

// write saves the ledger, then removes every file that it does not name.
func (l *ledger) write(dir string) error {
	l.Format = ledgerFormat
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	for _, name := range ledgerFiles {
		if err := writeFile(filepath.Join(dir, name), text); err != nil {
			return err
		}
	}
	files, _ := os.ReadDir(dir) // what is missed now goes next time
	for _, file := range files {
		digest, _, _ := strings.Cut(file.Name(), ".")
		onTrial := slices.ContainsFunc(l.Trials, func(e *entry) bool { return e.Digest == digest })
		if !onTrial && !slices.Contains(l.Good, digest) && !slices.Contains(ledgerFiles, file.Name()) {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
	return nil
}

// bootID is the same until the machine restarts. Where the kernel gives none,
// every unclean stop counts as a crash.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return "boot " + strings.TrimSpace(string(id))
}

func writeFile(path string, data []byte) error {
	if err := maybe.WriteFile(path, data, 0o640); err != nil {
		return err
	}
	return state.SyncDir(filepath.Dir(path))
}
