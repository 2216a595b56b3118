// Package progress shows how far a long job has come: a bar on a terminal, and
// sparse lines anywhere else, so that logs stay readable.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// lineInterval is the shortest time between two lines in a log.
const lineInterval = 10 * time.Second

// Meter counts the finished units of one job. It is safe to share between
// goroutines, and a nil Meter shows nothing.
type Meter struct {
	mu       sync.Mutex
	out      io.Writer
	bar      *progressbar.ProgressBar // nil when out is not a terminal
	label    string
	note     string
	done     int
	total    int
	started  time.Time
	lastLine time.Time
}

// New starts a meter for total units on out, usually standard error. A nil out
// gives a nil Meter.
func New(out io.Writer, label string, total int) *Meter {
	if out == nil {
		return nil
	}
	now := time.Now()
	m := &Meter{out: out, label: label, total: total, started: now, lastLine: now}
	if file, ok := out.(*os.File); ok && total > 0 && term.IsTerminal(int(file.Fd())) {
		m.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(out),
			progressbar.OptionSetDescription(label),
			progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionClearOnFinish())
	}
	return m
}

// Add counts n more finished units.
func (m *Meter) Add(n int) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.done = min(m.done+n, m.total)
	switch {
	case m.bar != nil:
		_ = m.bar.Set(m.done) // a lost display must not stop the job
	case m.done < m.total && time.Since(m.lastLine) >= lineInterval:
		m.printLine()
	}
}

// Note sets a short remark, such as the latest error, shown beside the count.
func (m *Meter) Note(note string) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.note = note
	if m.bar != nil {
		m.bar.Describe(m.label + " " + note)
	}
}

// Done replaces the bar with one line that says how far the job came.
func (m *Meter) Done() {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.bar != nil {
		_ = m.bar.Finish()
	}
	m.printLine()
}

func (m *Meter) printLine() {
	m.lastLine = time.Now()
	elapsed := m.lastLine.Sub(m.started).Round(100 * time.Millisecond)
	line := fmt.Sprintf("%s: %d/%d in %s, %s", m.label, m.done, m.total, elapsed, m.note)
	fmt.Fprintln(m.out, strings.TrimSuffix(line, ", "))
}
