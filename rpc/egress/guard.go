package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// notPublic has the special-purpose ranges that netip's own tests leave out.
var notPublic = sync.OnceValue(func() (prefixes []netip.Prefix) {
	for _, text := range []string{
		"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15",
		"198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4",
		"168.63.129.16/32",       // Azure's agent on each host.
		"2001::/23", "2002::/16", // Teredo and 6to4 lead to IPv4 addresses.
		"2001:db8::/32", "3fff::/20",
	} {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
})

func within(prefixes []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(prefixes, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

func isPublic(address netip.Addr) bool {
	if netip.MustParsePrefix("64:ff9b::/96").Contains(address) { // NAT64 reaches the IPv4 address at its end.
		return isPublic(netip.AddrFrom4([4]byte(address.AsSlice()[12:])))
	}
	if address.Is6() && !netip.MustParsePrefix("2000::/3").Contains(address) {
		return false
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && !within(notPublic(), address)
}

const dialTimeout = 10 * time.Second

// dial connects to an address that it has itself resolved and judged, so that no second lookup can give
// another.
func (o Options) dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	addresses, err := o.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	for _, address := range addresses {
		if address = address.Unmap(); !isPublic(address) && !within(o.Allow, address) {
			return nil, fmt.Errorf("%w: the target is a private or loopback address, which the server allows only with --egress-allow", ErrRefused)
		}
	}
	err = errors.New("the host has no address")
	for _, address := range addresses {
		var connection net.Conn
		attempt, cancel := context.WithTimeout(ctx, dialTimeout)
		connection, err = o.Dial(attempt, network, net.JoinHostPort(address.Unmap().String(), port))
		if cancel(); err == nil {
			return connection, nil
		}
	}
	return nil, err
}

func (o Options) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	return o.Resolve(ctx, "ip", host)
}
