package functions

import (
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"

	"github.com/forebear-dev/forebear/datalog/schema"
	"github.com/forebear-dev/forebear/datalog/value"
)

func hostFunctions() []schema.Function {
	return []schema.Function{
		ofText("registrable_domain", value.Strings, registrableDomain,
			"registrable_domain(host): the part that one owner controls, by the Public Suffix List."),
		ofTexts("host_within", value.Bools, hostWithin, "host_within(host, domain): the host is that domain or lies under it."),
		checkConstant(ofTexts("in_cidr", value.Bools, inCIDR, `in_cidr(address, range): the IP address is in a range such as "10.0.0.0/8".`),
			1, func(text string) error {
				_, err := parseCIDR(text)
				return err
			}),
		ofText("private_host", value.Bools, privateHost,
			"private_host(host): an address that is not on the public internet, or a name reserved for local use."),
	}
}

func notAHost() value.Value { return value.Unknown("the text is not a host name or an IP address") }

// canonicalHost spells a host as clients look it up. The address is valid if the host is one.
func canonicalHost(host string) (name string, address netip.Addr, ok bool) {
	const longest = 1024 // Punycode is quadratic.
	if len(host) > longest {
		return "", address, false
	}
	if strings.Contains(host, ":") {
		if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
			host = host[1 : len(host)-1]
		}
		address, err := netip.ParseAddr(host)
		return address.Unmap().String(), address.Unmap(), err == nil && address.Zone() == ""
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r > '~' }) {
		// Clients follow one of two editions of IDNA, which send ß and a few others to different hosts.
		modern, err := idnaProfiles()[0].ToASCII(host)
		if older, _ := idnaProfiles()[1].ToASCII(host); err != nil || older != modern {
			return "", address, false
		}
		host = modern
	}
	name = strings.TrimSuffix(strings.ToLower(host), ".")
	if name == "" || name[0] == '.' || name[len(name)-1] == '.' || strings.Contains(name, "..") || strings.ContainsFunc(name, notInHost) {
		return "", address, false
	}
	if last := name[strings.LastIndexByte(name, '.')+1:]; strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		address, ok = parseIPv4(name)
		return address.String(), address, ok
	}
	return name, address, true
}

func notInHost(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '.' && r != '-' && r != '_'
}

var idnaProfiles = sync.OnceValue(func() [2]*idna.Profile {
	return [2]*idna.Profile{
		idna.New(idna.MapForLookup(), idna.StrictDomainName(false)),
		idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.Transitional(true)),
	}
})

// parseIPv4 reads every spelling that browsers and the C library do, such as 127.1 and 0x7f000001.
func parseIPv4(host string) (netip.Addr, bool) {
	parts := strings.Split(host, ".")
	if len(parts) > 4 || strings.ContainsAny(host, "_o") || strings.Contains("."+host, ".0b") { // Only Go allows these.
		return netip.Addr{}, false
	}
	var n uint64
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 8 * (4 - i)
		}
		number, err := strconv.ParseUint(part, 0, bits)
		if err != nil {
			return netip.Addr{}, false
		}
		n = n<<bits | number
	}
	return netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}), true
}

func registrableDomain(host string) value.Value {
	name, address, ok := canonicalHost(host)
	if !ok {
		return notAHost()
	}
	if domain, err := publicsuffix.EffectiveTLDPlusOne(name); err == nil && !address.IsValid() {
		return value.String(domain)
	}
	return value.String(name)
}

func hostWithin(host, domain string) value.Value {
	name, address, hostOK := canonicalHost(host)
	domain, _, domainOK := canonicalHost(domain)
	if !hostOK || !domainOK {
		return notAHost()
	}
	return value.Bool(name == domain || !address.IsValid() && strings.HasSuffix(name, "."+domain))
}

func parseCIDR(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if err != nil || prefix.Addr().Is4In6() {
		return prefix, errors.New(`the range is not in the form "10.0.0.0/8" or "fd00::/8"`)
	}
	return prefix, nil
}

func inCIDR(host, cidr string) value.Value {
	prefix, err := parseCIDR(cidr)
	if err != nil {
		return value.Unknown(err.Error())
	}
	_, address, ok := canonicalHost(host)
	if !ok || !address.IsValid() {
		return value.Unknown("the text is not an IP address, and names are not looked up")
	}
	return value.Bool(prefix.Contains(address))
}

// The ranges that package netip counts as global but that do not lead to the public internet, or that embed
// an IPv4 address which may not.
var reservedRanges = sync.OnceValue(func() (ranges []netip.Prefix) {
	for cidr := range strings.FieldsSeq("0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 198.18.0.0/15 240.0.0.0/4 ::/96 64:ff9b::/32 2001::/32 2002::/16 fec0::/10") {
		ranges = append(ranges, netip.MustParsePrefix(cidr))
	}
	return ranges
})

func privateHost(host string) value.Value {
	name, address, ok := canonicalHost(host)
	if !ok {
		return notAHost()
	}
	if address.IsValid() {
		return value.Bool(!address.IsGlobalUnicast() || address.IsPrivate() ||
			slices.ContainsFunc(reservedRanges(), func(prefix netip.Prefix) bool { return prefix.Contains(address) }))
	}
	return value.Bool(!strings.Contains(name, ".") || slices.ContainsFunc(
		[]string{".localhost", ".local", ".localdomain", ".internal", ".home.arpa"},
		func(suffix string) bool { return strings.HasSuffix(name, suffix) }))
}
