package dial

import (
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/internal/testenv"
)

// role says which of two private hosts the test binary plays. No question
// leaves their network.
const role = "HOLDFAST_TEST_HOST"

// The device has two networks and no default route. Avahi answers for the
// other host, which is on the second.
const hosts = `set -e
mount -t tmpfs none /run
printf 'root:x:0:0::/:\navahi:x:0:0::/:\n' >/run/passwd; mount --bind /run/passwd /etc/passwd
printf 'root:x:0:\navahi:x:0:\n' >/run/group; mount --bind /run/group /etc/group
echo '127.0.0.1 listed.local' >/run/hosts; mount --bind /run/hosts /etc/hosts
printf '[server]\nhost-name=broker\nenable-dbus=no\n' >/run/avahi.conf
ip link set lo up
ip link add idle type veth peer name unused
ip addr add 192.0.2.1/24 dev idle; ip link set idle up; ip link set unused up
ip netns add other
ip link add near type veth peer name far netns other
ip addr add 198.51.100.1/24 dev near; ip link set near up
ip -n other addr add 198.51.100.2/24 dev far; ip -n other link set far up
ip netns exec other avahi-daemon -f /run/avahi.conf --no-drop-root --no-chroot --no-rlimits 2>/run/avahi.log &
` + role + `=server ip netns exec other "$@" &
for i in $(seq 300); do grep -q 'startup complete' /run/avahi.log && break; sleep 0.1; done
` + role + `=device "$@" || { cat /run/avahi.log; exit 1; }`

func TestLocalNames(t *testing.T) {
	if os.Getenv(role) == "" {
		testenv.Program(t, "avahi-daemon")
		testenv.Program(t, "ip")
		if err := exec.Command("unshare", "-rnm", "true").Run(); err != nil {
			t.Skip("this test needs a network namespace:", err)
		}
		// With a process namespace, all that the script starts ends with it.
		if out, err := exec.Command("unshare", "-rnmpf", "--kill-child", "sh", "-c", hosts, "sh", os.Args[0], "-test.run=^TestLocalNames$").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	listener, err := net.Listen("tcp", ":1883")
	if err != nil {
		t.Fatal(err)
	}
	greet := func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, os.Getenv(role))
			conn.Close()
		}
	}
	if os.Getenv(role) == "server" {
		greet()
	}
	go greet()
	for name, want := range map[string]string{"broker.local": "server", "Broker.LOCAL.": "server", "listed.local": "device"} {
		conn, err := Context(t.Context(), "tcp", name+":1883")
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(conn); string(got) != want {
			t.Errorf("%s reached %q, want %q", name, got, want)
		}
		conn.Close()
	}
	if _, err := Context(t.Context(), "tcp", "absent.local:1883"); err == nil || !strings.Contains(err.Error(), "nothing answers to the name absent.local") {
		t.Errorf("an absent host gave %v", err)
	}
}
