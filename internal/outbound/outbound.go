// Package outbound makes the connections that users ask the server to make, and keeps them from reaching the server's
// own network.
//
// A name is resolved once, and the very address that was checked is dialled, so a name that changes its answer gains
// nothing.
package outbound

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

// Guard dials the addresses that its rules allow. The zero value allows only public ones.
type Guard struct {
	Allowed []netip.Prefix // Private and loopback addresses that may be dialled.

	// Resolve and Dial replace the network, in tests.
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

func prefixes(texts ...string) (list []netip.Prefix) {
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

var (
	// never holds, beside link-local addresses, the others at which clouds hand out credentials, and "this host".
	never = prefixes("0.0.0.0/8", "100.100.100.200/32", "168.63.129.16/32", "192.0.0.0/24", "fd00:ec2::/32", "fd20:ce::/32", "::/128")
	// special holds what is not public, though [netip.Addr.IsPrivate] does not know it.
	special = prefixes("100.64.0.0/10", "198.18.0.0/15", "240.0.0.0/4", "::/96", "64:ff9b:1::/48", "2001::/32", "fec0::/10")

	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

// Check returns a [fault.Forbidden] error for an address that may not be dialled.
func (g *Guard) Check(addr netip.Addr) error {
	ip := addr.WithZone("").Unmap()
	if b := ip.As16(); nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(b[12:]))
	} else if sixToFour.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(b[2:6]))
	}
	in := func(list []netip.Prefix) bool {
		return slices.ContainsFunc(list, func(p netip.Prefix) bool { return p.Contains(ip) })
	}
	switch {
	case !ip.IsValid() || ip.IsLinkLocalUnicast() || ip.IsMulticast() || in(never):
		return fault.New(fault.Forbidden, "the server never calls %s, a link-local or reserved address", addr)
	case (ip.IsPrivate() || ip.IsLoopback() || in(special)) && !in(g.Allowed):
		return fault.New(fault.Forbidden, "%s is a private address, which the server calls only if --allow-outbound covers it", addr)
	}
	return nil
}

// DialContext connects to the first allowed address of a host that answers.
func (g *Guard) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	resolve, dial := g.Resolve, g.Dial
	if dial == nil {
		resolve, dial = net.DefaultResolver.LookupNetIP, (&net.Dialer{Timeout: 5 * time.Second}).DialContext
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := resolve(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	var refused, failed []error
	for _, addr := range addrs {
		if err := g.Check(addr); err != nil {
			refused = append(refused, err)
			continue
		}
		conn, err := dial(ctx, network, net.JoinHostPort(addr.Unmap().String(), port))
		if err == nil {
			return conn, nil
		}
		failed = append(failed, err)
	}
	if failed != nil {
		return nil, errors.Join(failed...)
	}
	return nil, errors.Join(append(refused, fault.New(fault.Forbidden, "%s has no address that may be called", host))...)
}

// Client returns an HTTP client that dials through g. It uses no proxy, which would dial unchecked, and follows no
// redirect, which would take a request's secrets elsewhere.
func (g *Guard) Client(timeout time.Duration) *http.Client {
	return &http.Client{
		Transport:     &http.Transport{DialContext: g.DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       timeout,
	}
}
