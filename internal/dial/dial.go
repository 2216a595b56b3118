// Package dial connects to hosts by name, including names under .local, which
// Go's own resolver does not look for on the local network.
package dial

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/holdfast/holdfast/internal/retry"
)

// headStart lets /etc/hosts answer before the network is asked.
const headStart = 50 * time.Millisecond

// Context is net.Dialer's DialContext, with multicast DNS for .local names.
func Context(ctx context.Context, network, address string) (conn net.Conn, err error) {
	var dialer net.Dialer
	host, port, err := net.SplitHostPort(address)
	if host = strings.TrimSuffix(host, "."); err != nil || !strings.HasSuffix(strings.ToLower(host), ".local") {
		return dialer.DialContext(ctx, network, address)
	}
	ips, err := lookUp(ctx, host)
	for _, ip := range ips {
		if conn, err = dialer.DialContext(ctx, network, net.JoinHostPort(ip, port)); err == nil {
			break
		}
	}
	return conn, err
}

// lookUp takes whichever answers first, since some sites keep .local in their ordinary DNS.
func lookUp(ctx context.Context, host string) ([]string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan []string, 2)
	go func() {
		ips, _ := net.DefaultResolver.LookupHost(ctx, host) // it usually knows no such name
		answers <- ips
	}()
	go func() {
		var ips []string
		if retry.Sleep(ctx, headStart) {
			ips = multicast(ctx, host)
		}
		answers <- ips
	}()
	for range 2 {
		if ips := <-answers; len(ips) > 0 {
			return ips, nil
		}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("nothing answers to the name %s, by multicast DNS on the local network or by DNS", host)
}
