package function

import (
	"net/netip"
	"strings"
)

// ParseNetwork reads an IP address, or a CIDR range, of which it drops the host's bits. An IPv4 address written as
// IPv6 counts as IPv4.
func ParseNetwork(text string) (network netip.Prefix, ok bool) {
	if strings.IndexByte(text, '/') >= 0 {
		network, _ = netip.ParsePrefix(text)
	} else if address, err := netip.ParseAddr(text); err == nil {
		network = netip.PrefixFrom(address, address.BitLen())
	}
	if network = network.Masked(); network.Addr().Is4In6() {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
	}
	return network, network.IsValid()
}

// Containment is a function that tests whether one of its two arguments lies in the other.
type Containment struct {
	Range  int  // Which argument is the range.
	Strict bool // The other must be smaller.
}

// Containments has each such function by name.
var Containments = map[string]Containment{"ip_in_range": {1, false}, "<<": {1, true}, ">>=": {0, false}, ">>": {0, true}}

func init() {
	f := family("IP addresses")
	for _, e := range [][4]string{
		{"ip_in_range <<=", "(address, range), address <<= range",
			"Whether an IPv4 or IPv6 address or CIDR range lies in another. Text that is no address gives null, but a bad range is an error.",
			"IP_IN_RANGE('10.1.2.3', '10.0.0.0/8')"},
		{"<<", "address << range", "The same, but false if the two are equal.", "'2001:db8::1' << '2001:db8::/32'"},
		{">>=", "range >>= address", "`address <<= range`.", "'10.0.0.0/8' >>= '10.0.0.0/8'"},
		{">>", "range >> address", "`address << range`.", "'10.0.0.0/8' >> '10.1.0.0/16'"},
	} {
		how := Containments[strings.Fields(e[0])[0]]
		f.scalar(e[0], e[1], e[2], e[3], "true", fn2(func(_ *Call, a, b string) (truth, error) {
			texts := [...]string{a, b}
			outer, ok := ParseNetwork(texts[how.Range])
			if !ok {
				return 0, problemf("%s is not an IP address or CIDR range", brief(texts[how.Range]))
			}
			inner, ok := ParseNetwork(texts[1-how.Range])
			if !ok {
				return 0, errNull
			}
			return truthOf(outer.Contains(inner.Addr()) && inner.Bits() >= outer.Bits()+int(bit(how.Strict))), nil
		}))
	}
}
