// Package host gives every host one spelling, so that what is checked is what
// is contacted, and matches hosts against allowlists.
package host

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// Address is a canonical host name or IP address, with a port if one is known.
type Address struct {
	Name string
	Port int
}

// String gives the address as NAME or NAME:PORT.
func (a Address) String() string {
	if a.Port == 0 {
		return a.Name
	}
	return net.JoinHostPort(a.Name, strconv.Itoa(a.Port))
}

// Canonical returns the one spelling of a host: lower-case ASCII without a
// final dot, or an IP address in its standard form.
func Canonical(name string) (string, error) {
	given := name
	if strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") {
		name = name[1 : len(name)-1]
	}
	if strings.Contains(name, ":") {
		ip, err := netip.ParseAddr(name)
		if err != nil || ip.Zone() != "" {
			return "", fmt.Errorf("%q is not a host name or an IP address", given)
		}
		return ip.Unmap().String(), nil
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r >= 0x80 }) {
		ascii, err := idna.Lookup.ToASCII(name)
		if err != nil {
			return "", fmt.Errorf("%q is not a host name: %w", given, err)
		}
		name = ascii
	}
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	if ip, ok := parseLooseIPv4(name); ok {
		return ip.String(), nil
	}
	if len(name) > 253 {
		return "", fmt.Errorf("the host name %.40q… is too long", given)
	}
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > 63 || strings.ContainsFunc(label, notInLabel) {
			return "", fmt.Errorf("%q is not a host name or an IP address", given)
		}
	}
	return name, nil
}

func notInLabel(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

// parseLooseIPv4 reads the forms that resolvers accept beside the dotted quad,
// such as 127.1, 0x7f000001 and 0177.0.0.1.
func parseLooseIPv4(name string) (netip.Addr, bool) {
	if name == "" || name[0] < '0' || name[0] > '9' || strings.ContainsAny(name, "_o") || strings.Count(name, ".") > 3 {
		return netip.Addr{}, false
	}
	parts := strings.Split(name, ".")
	var ip uint64
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		n, err := strconv.ParseUint(part, 0, bits)
		if err != nil || strings.HasPrefix(part, "0b") {
			return netip.Addr{}, false
		}
		ip = ip<<bits | n
	}
	return netip.AddrFrom4([4]byte{byte(ip >> 24), byte(ip >> 16), byte(ip >> 8), byte(ip)}), true
}

// Parse reads HOST or HOST:PORT.
func Parse(hostport string) (Address, error) {
	name, port := hostport, 0
	if h, p, err := net.SplitHostPort(hostport); err == nil {
		name = h
		if p != "" {
			n, err := strconv.ParseUint(p, 10, 16)
			if err != nil || n == 0 {
				return Address{}, fmt.Errorf("the port of %q is not a number from 1 to 65535", hostport)
			}
			port = int(n)
		}
	}
	name, err := Canonical(name)
	return Address{name, port}, err
}

// IsLoopback reports whether a canonical name means this machine.
func IsLoopback(name string) bool {
	if ip, err := netip.ParseAddr(name); err == nil {
		return ip.IsLoopback() || ip.IsUnspecified()
	}
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// IsInternal reports whether a canonical name can only mean a machine of the
// local network, where a cloud's metadata service lives too.
func IsInternal(name string) bool {
	if ip, err := netip.ParseAddr(name); err == nil {
		carrierGrade := netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10)
		return !ip.IsGlobalUnicast() || ip.IsPrivate() || carrierGrade.Contains(ip)
	}
	return !strings.Contains(name, ".") || strings.HasSuffix(name, ".internal") || strings.HasSuffix(name, ".local")
}
