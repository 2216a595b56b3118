//go:build !linux

package mqtt

import "net"

func acknowledgeNow(net.Conn) {}
