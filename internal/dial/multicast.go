package dial

import (
	"context"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	// Wi-Fi does not repeat a lost multicast packet, so the question is put again.
	askEvery = 400 * time.Millisecond
	askFor   = 3 * time.Second
	// ipv6After gives IPv4 the lead: many small servers listen only there.
	ipv6After = time.Second
)

var (
	group4 = netip.MustParseAddrPort("224.0.0.251:5353")
	group6 = netip.MustParseAddrPort("[ff02::fb]:5353")
)

// multicast asks on every network for a host's addresses. It makes the one-shot
// query of RFC 6762, section 5.1: sent from an ordinary port, it is answered
// there, so it works beside Avahi and needs no privilege.
func multicast(ctx context.Context, host string) []string {
	name, err := dnsmessage.NewName(host + ".")
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, askFor)
	defer cancel()
	found := make(chan []string)
	links, _ := net.Interfaces() // without them, the default route still serves
	go ask(ctx, name, netip.IPv4Unspecified(), group4, found)
	for _, link := range links {
		if link.Flags&net.FlagUp == 0 || link.Flags&net.FlagMulticast == 0 {
			continue
		}
		addresses, _ := link.Addrs() // it may have gone
		for _, address := range addresses {
			// A multicast packet leaves by the interface that has its source address.
			prefix, _ := netip.ParsePrefix(address.String())
			if own := prefix.Addr(); own.Is4() {
				go ask(ctx, name, own, group4, found)
			} else if own.IsLinkLocalUnicast() {
				defer time.AfterFunc(ipv6After, func() {
					ask(ctx, name, own.WithZone(link.Name), netip.AddrPortFrom(group6.Addr().WithZone(link.Name), group6.Port()), found)
				}).Stop()
			}
		}
	}
	select {
	case ips := <-found:
		return ips
	case <-ctx.Done():
		return nil
	}
}

// ask puts the question on one network until it is answered or ctx ends.
func ask(ctx context.Context, name dnsmessage.Name, own netip.Addr, group netip.AddrPort, found chan<- []string) {
	question := dnsmessage.Question{Name: name, Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
	if own.Is6() {
		question.Type = dnsmessage.TypeAAAA
	}
	query, err := (&dnsmessage.Message{Header: dnsmessage.Header{ID: uint16(rand.Uint32())}, Questions: []dnsmessage.Question{question}}).Pack()
	if err != nil {
		return
	}
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(own, 0)))
	if err != nil {
		return
	}
	defer socket.Close()
	for packet := make([]byte, 9000); ctx.Err() == nil; {
		_, _ = socket.WriteToUDPAddrPort(query, group) // another network may answer
		for err = socket.SetReadDeadline(time.Now().Add(askEvery)); err == nil; {
			var n int
			n, err = socket.Read(packet)
			if ips := addressesIn(packet[:max(n, 0)], name, own.Zone()); len(ips) > 0 {
				select {
				case found <- ips:
				case <-ctx.Done():
				}
				return
			}
		}
	}
}

func addressesIn(packet []byte, name dnsmessage.Name, zone string) (ips []string) {
	var parser dnsmessage.Parser
	if header, err := parser.Start(packet); err != nil || !header.Response || parser.SkipAllQuestions() != nil {
		return nil
	}
	answers, _ := parser.AllAnswers() // a malformed packet has none
	for _, answer := range answers {
		if !strings.EqualFold(answer.Header.Name.String(), name.String()) {
			continue
		}
		switch body := answer.Body.(type) {
		case *dnsmessage.AResource:
			ips = append(ips, netip.AddrFrom4(body.A).String())
		case *dnsmessage.AAAAResource:
			ips = append(ips, netip.AddrFrom16(body.AAAA).WithZone(zone).String())
		}
	}
	return ips
}
