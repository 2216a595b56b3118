package serial

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rs485 is the kernel's struct serial_rs485.
type rs485 struct {
	flags uint32
	_     [7]uint32
}

const rs485Enabled, rtsOnSend, rtsAfterSend = 1 << 0, 1 << 1, 1 << 2

// prepare sets what the serial library cannot. The port stays open until release.
func (p Port) prepare() (release func(), err error) {
	fd, err := unix.Open(p.Path, unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	// An Arduino resets when DTR rises. If closing leaves it high, no later opening raises it.
	if settings, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil {
		settings.Cflag &^= unix.HUPCL
		_ = unix.IoctlSetTermios(fd, unix.TCSETS, settings) // the library reports a port that takes no settings
	}
	if p.RS485 {
		if err := switchByRTS(fd); err != nil {
			unix.Close(fd)
			return nil, fmt.Errorf("its driver has no RS-485 mode (most USB adapters switch by themselves, so remove rs485): %w", err)
		}
	}
	return func() { unix.Close(fd) }, nil
}

// switchByRTS keeps any polarity and delays that the device tree has set.
func switchByRTS(fd int) error {
	var mode rs485
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGRS485, uintptr(unsafe.Pointer(&mode))); errno != 0 {
		return errno
	}
	if mode.flags |= rs485Enabled; mode.flags&rtsAfterSend == 0 {
		mode.flags |= rtsOnSend
	}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCSRS485, uintptr(unsafe.Pointer(&mode))); errno != 0 {
		return errno
	}
	return nil
}
