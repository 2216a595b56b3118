package agent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/holdfast/holdfast/firmware/internal/config"
)

// lockState keeps a second agent out of the state folder. A folder that cannot
// be made is no obstacle: the agent runs without its disk, and says so.
func lockState(dir string) (unlock func(), err error) {
	_ = os.MkdirAll(dir, 0o750)
	folder, _ := os.Open(dir)
	// An agent that was just killed may take a moment to let go.
	for start := time.Now(); errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK); {
		if time.Sleep(20 * time.Millisecond); time.Since(start) > time.Second {
			folder.Close()
			return nil, fmt.Errorf("another agent is using %s: stop it, or give this one its own state folder", dir)
		}
	}
	return func() { folder.Close() }, nil
}

// defaultDevice is the host's name, made unique if it is the one that every Pi starts with.
func defaultDevice() string {
	host, _ := os.Hostname() // empty is no name
	if config.CheckName("device", host) != nil {
		host = "device"
	} else if host != "raspberrypi" {
		return host
	}
	sum := sha256.Sum256(machineID())
	return fmt.Sprintf("%s-%x", host, sum[:3])
}

func machineID() []byte {
	id, _ := os.ReadFile("/etc/machine-id") // absent in some containers
	return id
}

func notify(state string) {
	_, _ = daemon.SdNotify(false, state) // systemd acts on a message that does not arrive
}
