package mqtttest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/internal/testenv"
)

// RabbitMQ runs that rabbitmq-server script until the test ends, with its
// default limits. It and Erlang's name server listen on loopback only.
func RabbitMQ(tb testing.TB, server string) *Broker {
	tb.Helper()
	m := newBroker(tb)
	port := func() string {
		_, port, _ := net.SplitHostPort(FreeAddress(tb))
		return port
	}
	in, names := func(name string) string { return filepath.Join(m.dir, name) }, port()
	for name, text := range map[string]string{
		"plugins":       "[rabbitmq_mqtt].",
		"rabbitmq.conf": fmt.Sprintf("listeners.tcp = none\nmqtt.listeners.tcp.1 = %s\ndistribution.listener.interface = 127.0.0.1\nlog.file = %s\n", m.Address, in("log")),
	} {
		if err := os.WriteFile(in(name), []byte(text), 0o600); err != nil {
			tb.Fatal(err)
		}
	}
	// Left to Erlang, the name server would outlive the test.
	epmd := exec.CommandContext(tb.Context(), testenv.Program(tb, "epmd"), "-address", "127.0.0.1", "-port", names)
	if err := epmd.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = epmd.Wait() })
	environment := append(os.Environ(), "HOME="+m.dir, "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+names,
		"RABBITMQ_NODENAME=test@localhost", "RABBITMQ_DIST_PORT="+port(), "RABBITMQ_CONFIG_FILE="+in("rabbitmq.conf"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+in("plugins"), "RABBITMQ_MNESIA_BASE="+in("data"), "RABBITMQ_LOG_BASE="+m.dir,
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}")
	m.command = func() *exec.Cmd {
		command := exec.Command(server)
		command.Env = environment
		return command
	}
	m.Resume()
	return m
}
