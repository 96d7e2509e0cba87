package outbound

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/basalt-db/basalt/internal/fault"
)

// fake returns a guard for which every name has the given addresses, and which dials nothing.
func fake(dialled *[]string, addresses string, allowed ...string) *Guard {
	return &Guard{
		Allowed: prefixes(allowed...),
		Resolve: func(context.Context, string, string) (addrs []netip.Addr, _ error) {
			for text := range strings.FieldsSeq(addresses) {
				addrs = append(addrs, netip.MustParseAddr(text))
			}
			return addrs, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			*dialled = append(*dialled, address)
			return nil, errors.New("not connected")
		},
	}
}

func TestAddressesDialled(t *testing.T) {
	const (
		private = "127.0.0.1 ::1 10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 255.255.255.255"
		barred  = "169.254.1.1 fe80::1%lo ::ffff:169.254.1.1 64:ff9b::a9fe:101 0.0.0.0 :: 224.0.0.1 fd00:ec2::1 192.0.0.8"
	)
	for _, c := range []struct {
		addresses     string
		allowed, want []string
	}{
		{private + " " + barred, nil, nil},
		{barred, []string{"0.0.0.0/0", "::/0"}, nil},
		{private + " 203.0.113.5 " + barred, nil, []string{"203.0.113.5:80"}},
		{private, []string{"10.1.0.0/16", "::1/128"}, []string{"[::1]:80", "10.1.2.3:80"}},
	} {
		var dialled []string
		response, err := fake(&dialled, c.addresses, c.allowed...).Client(time.Minute).Get("http://hook.invalid/")
		if response != nil || !slices.Equal(dialled, c.want) || (fault.KindOf(err) == fault.Forbidden) != (c.want == nil) {
			t.Errorf("%s, allowing %v: dialled %v, want %v: %v", c.addresses, c.allowed, dialled, c.want, err)
		}
	}
}
