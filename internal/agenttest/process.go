package agenttest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/sensortest"
)

const asAgent = "HOLDFAST_TEST_AS_AGENT"

// Main is a TestMain under which the test binary can stand in for holdfastd.
func Main(m *testing.M, holdfastd func()) {
	if os.Getenv(asAgent) == "" {
		os.Exit(m.Run())
	}
	holdfastd()
}

// Agent is a settings file, a state folder and at most one process on them.
type Agent struct {
	Settings, State string
	// Stdin leads to the process, once started.
	Stdin io.WriteCloser
	// Prepare may change each command before it starts.
	Prepare func(*exec.Cmd)

	tb       testing.TB
	cmd      *exec.Cmd
	ended    chan error
	out, log buffer
}

type buffer struct {
	mu   sync.Mutex
	text []byte
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text = append(b.text, p...)
	return len(p), nil
}

func (b *buffer) bytes() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clip(b.text)
}

// New writes settings, to which it adds a state folder and a status page on a free port.
func New(tb testing.TB, format string, args ...any) *Agent {
	tb.Helper()
	text := "state = 'state'\n" + fmt.Sprintf(format, args...)
	if !strings.Contains(text, "listen =") {
		text = "listen = '127.0.0.1:0'\n" + text
	}
	a := &Agent{tb: tb, Settings: File(tb, "holdfast.toml", text)}
	a.State = filepath.Join(filepath.Dir(a.Settings), "state")
	tb.Cleanup(func() {
		if a.Kill(); tb.Failed() {
			tb.Logf("the agent's log:\n%s", a.Log()[max(0, len(a.Log())-3000):])
		}
	})
	return a
}

// Start starts the process. Its output adds to that of earlier ones.
func (a *Agent) Start(args ...string) *Agent {
	a.tb.Helper()
	program, err := os.Executable()
	Must(a.tb, err)
	cmd := exec.Command(program, append([]string{"--config", a.Settings}, args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), asAgent+"=1"), &a.out, &a.log
	if a.Prepare != nil {
		a.Prepare(cmd)
	}
	a.Stdin, err = cmd.StdinPipe()
	Must(a.tb, err)
	Must(a.tb, cmd.Start())
	ended := make(chan error, 1)
	a.cmd, a.ended = cmd, ended
	go func() { ended <- cmd.Wait() }()
	return a
}

// Run puts input through a process, and returns how that ended.
func (a *Agent) Run(input string, args ...string) error {
	a.tb.Helper()
	_, _ = io.WriteString(a.Start(args...).Stdin, input) // it may refuse to start
	a.Stdin.Close()
	return a.Wait()
}

// Wait waits for the process to end.
func (a *Agent) Wait() error {
	cmd := a.cmd
	a.cmd = nil
	defer time.AfterFunc(sensortest.Patience, func() { _ = cmd.Process.Signal(syscall.SIGQUIT) }).Stop()
	return <-a.ended
}

// Stop ends the process as systemd would, and expects an orderly exit.
func (a *Agent) Stop() {
	a.tb.Helper()
	Must(a.tb, a.cmd.Process.Signal(syscall.SIGTERM))
	Must(a.tb, a.Wait())
}

// Kill ends the process at once.
func (a *Agent) Kill() {
	if a.cmd != nil {
		_ = a.cmd.Process.Kill() // it may have ended
		_ = a.Wait()
	}
}

// Output is what the processes have written to standard output.
func (a *Agent) Output() []byte { return a.out.bytes() }

// Log is what they have written to standard error.
func (a *Agent) Log() string { return string(a.log.bytes()) }

// Records waits until the output holds at least n records, and returns them all.
func (a *Agent) Records(n int) (records []Record) {
	a.tb.Helper()
	a.until(fmt.Sprint(n, " records"), func() bool { return bytes.Count(a.Output(), []byte("\n")) >= n })
	out := a.Output()
	for line := range bytes.Lines(out[:bytes.LastIndexByte(out, '\n')+1]) {
		records = append(records, Parse(a.tb, line))
	}
	return records
}

var pageLine = regexp.MustCompile(`status page url=(\S+)/`)

// URL is the address of the latest process's status page.
func (a *Agent) URL() (url string) {
	a.tb.Helper()
	a.until("the status page", func() bool {
		if found := pageLine.FindAllStringSubmatch(a.Log(), -1); found != nil {
			url = found[len(found)-1][1]
		}
		return url != ""
	})
	return url
}

// Get returns the body of a path on the status page's server, or nothing.
func (a *Agent) Get(path string) string {
	a.tb.Helper()
	response, err := http.Get(a.URL() + path)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // callers wait for what they expect
	return string(body)
}

// Ready waits until the agent is healthy.
func (a *Agent) Ready() *Agent {
	a.tb.Helper()
	a.until("health", func() bool { return a.Get("/healthz") == "ok\n" })
	return a
}

// Metric adds up the samples whose lines begin with holdfast_ and prefix.
func (a *Agent) Metric(prefix string) (sum int) {
	a.tb.Helper()
	for line := range strings.Lines(a.Get("/metrics")) {
		if fields := strings.Fields(line); strings.HasPrefix(line, "holdfast_"+prefix) {
			value, err := strconv.Atoi(fields[len(fields)-1])
			Must(a.tb, err)
			sum += value
		}
	}
	return sum
}

// until is Until, but gives up at once if the process has ended.
func (a *Agent) until(what string, done func() bool) {
	a.tb.Helper()
	Until(a.tb, what, func() bool {
		ended := a.cmd == nil || len(a.ended) > 0
		if done() {
			return true
		} else if ended {
			a.tb.Fatal("the agent ended before", what)
		}
		return false
	})
}

// Until waits for something that must happen.
func Until(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > sensortest.Patience {
			tb.Fatal("gave up waiting for", what)
		}
	}
}
