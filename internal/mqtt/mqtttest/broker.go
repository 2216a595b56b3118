// Package mqtttest gives a test a broker of its own, on loopback.
package mqtttest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast/holdfast/internal/mqtt"
	"github.com/holdfast/holdfast/internal/testenv"
)

// Broker is one that keeps its sessions across restarts.
type Broker struct {
	Address string // host and port
	tb      testing.TB
	dir     string
	own     string // the address, without any proxy
	command func() *exec.Cmd
	process *exec.Cmd
}

func newBroker(tb testing.TB) *Broker {
	address := FreeAddress(tb)
	m := &Broker{Address: address, own: address, tb: tb, dir: tb.TempDir()}
	tb.Cleanup(m.Stop)
	return m
}

// Start runs Mosquitto until the test ends, or skips the test if that is
// not installed. Each setting is one more line of mosquitto.conf.
func Start(tb testing.TB, settings ...string) *Broker {
	tb.Helper()
	m := newBroker(tb)
	me, err := user.Current()
	if err != nil {
		tb.Fatal(err)
	}
	host, port, _ := net.SplitHostPort(m.Address)
	text := fmt.Sprintf("user %s\npersistence true\npersistence_location %s/\nlog_dest file %s\nlistener %s %s\nallow_anonymous true\n%s\n",
		me.Username, m.dir, filepath.Join(m.dir, "log"), port, host, strings.Join(settings, "\n"))
	if err := os.WriteFile(filepath.Join(m.dir, "mosquitto.conf"), []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
	program := testenv.Program(tb, "mosquitto")
	m.command = func() *exec.Cmd { return exec.Command(program, "-c", filepath.Join(m.dir, "mosquitto.conf")) }
	m.Resume()
	return m
}

// FreeAddress returns a loopback address that nothing listens on. Its port is
// below those that the kernel hands to clients, which could take it meanwhile.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	// A child forked now would hold the port until it had started its program.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for range 100 {
		const first, count = 12000, 20000
		address := fmt.Sprint("127.0.0.1:", first+nextPort.Add(1)%count)
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			return address
		}
	}
	tb.Fatal("found no free port")
	return ""
}

// nextPort starts at random, so that packages tested side by side keep apart.
var nextPort atomic.Uint32

func init() { nextPort.Store(rand.Uint32()) }

// URL is the mqtt:// URL of a topic.
func (m *Broker) URL(topic string) string { return "mqtt://" + m.Address + "/" + topic }

// Dial connects a client until the test ends.
func (m *Broker) Dial(options mqtt.Options) *mqtt.Conn {
	m.tb.Helper()
	conn, err := mqtt.Dial(m.tb.Context(), mqtt.Broker{Address: m.Address}, options)
	if err != nil {
		m.tb.Fatal(err)
	}
	m.tb.Cleanup(conn.Close)
	return conn
}

// Stop shuts the broker down in good order.
func (m *Broker) Stop() {
	if m.process != nil {
		_ = m.process.Process.Signal(syscall.SIGTERM) // it may have exited by itself
		_ = m.process.Wait()
		m.process = nil
	}
}

// Resume starts a stopped broker on the same address, and waits until it listens.
func (m *Broker) Resume() {
	m.tb.Helper()
	process := m.command()
	if err := process.Start(); err != nil {
		m.tb.Fatal(err)
	}
	m.process = process
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", m.own); err == nil {
			conn.Close()
			return
		}
	}
	m.tb.Fatalf("the broker did not start:\n%s", m.Log())
}

// Log is what the broker has logged so far.
func (m *Broker) Log() string {
	text, _ := os.ReadFile(filepath.Join(m.dir, "log")) // absent until the first line
	return string(text)
}
