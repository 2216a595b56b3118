package sensortest

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// Plug makes link name a new pseudo-terminal, as udev does for a USB adapter,
// and returns the device's end. Closing that unplugs it.
func Plug(tb testing.TB, link string) *os.File {
	tb.Helper()
	must := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
	}
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	must(err)
	device := os.NewFile(uintptr(fd), "ptmx")
	tb.Cleanup(func() { device.Close() })
	must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(unix.IoctlSetTermios(fd, unix.TCSETS, &unix.Termios{Cflag: unix.CS8 | unix.CREAD | unix.B9600})) // raw, as a wire is
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	must(err)
	must(os.Symlink(fmt.Sprint("/dev/pts/", number), link+".new"))
	must(os.Rename(link+".new", link))
	return device
}

// Unplug removes a device that Plug made. The link goes first, since another
// program may be given the same terminal next.
func Unplug(tb testing.TB, link string, device *os.File) {
	tb.Helper()
	if err := os.Remove(link); err != nil {
		tb.Fatal(err)
	}
	device.Close()
}
