package mqtt

import (
	"crypto/tls"
	"net"
	"syscall"
)

// acknowledgeNow sends the TCP acknowledgement that Linux would delay by 40 ms.
func acknowledgeNow(socket net.Conn) {
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	if raw, err := socket.(*net.TCPConn).SyscallConn(); err == nil {
		// A failure costs only time.
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) })
	}
}
