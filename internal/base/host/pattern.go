package host

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"
)

// Pattern is one entry of an allowlist: a host, "*." and a domain for every host
// below it, or a range of addresses. With a port it matches that port alone.
// After "!" it is an exclusion.
type Pattern struct {
	Address
	Wildcard bool
	Block    netip.Prefix
	Excluded bool
}

// ParsePattern reads an allowlist entry. It also takes a host in capitals and a
// URL, but not one with a path, which would allow more than it says.
func ParsePattern(text string) (Pattern, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.Quotation_Mark, r) }) {
		return Pattern{}, fmt.Errorf("%s is not a host: its quotes are curly, or doubled", text)
	}
	entry, excluded := strings.CutPrefix(strings.TrimSpace(text), "!")
	if block, err := netip.ParsePrefix(entry); err == nil && !block.Addr().Is4In6() {
		return Pattern{Block: block.Masked(), Excluded: excluded}, nil
	}
	u := SplitURL(entry)
	if isMistypedRange(entry) {
		return Pattern{}, fmt.Errorf("%q is neither an address nor a range such as 192.0.2.0/24", text)
	}
	if u.User != "" || strings.Trim(u.Rest, "/") != "" {
		whole := u.Authority
		if _, err := Parse(strings.TrimPrefix(whole, "*.")); err != nil { // git's USER@HOST:PATH
			whole, _, _ = strings.Cut(whole, ":")
		}
		return Pattern{}, fmt.Errorf("%q is more than a host: write %q to allow the whole host", text, whole)
	}
	name, wildcard := strings.CutPrefix(u.Authority, "*.")
	if strings.Contains(name, "*") {
		return Pattern{}, fmt.Errorf(`%q: a wildcard is "*." before a domain, as in *.example.com`, text)
	}
	a, err := Parse(name)
	if err != nil {
		return Pattern{}, err
	}
	if _, err := netip.ParseAddr(a.Name); err == nil && wildcard {
		return Pattern{}, fmt.Errorf("%q: write a range of addresses as in 192.0.2.0/24", text)
	}
	return Pattern{Address: a, Wildcard: wildcard, Excluded: excluded}, nil
}

// isMistypedRange is true of 192.0.2.1-9, 192.0.2.300 and 192.0.2.0/33. Taken
// for a name, such an exclusion would exclude nothing.
func isMistypedRange(entry string) bool {
	_, isAddress := parseLooseIPv4(strings.TrimRight(entry, "./"))
	return !isAddress && strings.Contains(entry, ".") && strings.Trim(entry, "0123456789.-/") == ""
}

// String gives the pattern in the form that ParsePattern reads.
func (p Pattern) String() string {
	text := p.Address.String()
	if p.Block.IsValid() {
		text = p.Block.String()
	} else if p.Wildcard {
		text = "*." + text
	}
	if p.Excluded {
		return "!" + text
	}
	return text
}

// Match reports whether p allows a. An exclusion allows nothing.
func (p Pattern) Match(a Address) bool {
	return !p.Excluded && (p.Port == 0 || p.Port == a.Port) && p.covers(a.Name)
}

// excludes errs on the wide side: a name takes the hosts below it along, and a
// port that is not known may be the excluded one.
func (p Pattern) excludes(a Address) bool {
	return p.Excluded && (p.Port == 0 || a.Port == 0 || p.Port == a.Port) && (p.covers(a.Name) || p.Name != "" && strings.HasSuffix(a.Name, "."+p.Name))
}

func (p Pattern) covers(name string) bool {
	switch {
	case p.Block.IsValid():
		ip, err := netip.ParseAddr(name)
		return err == nil && p.Block.Contains(ip)
	case p.Wildcard:
		return strings.HasSuffix(name, "."+p.Name)
	}
	return name == p.Name
}

// List is an allowlist. An empty one allows nothing.
type List []Pattern

// ParseList reads each entry with ParsePattern.
func ParseList(entries []string) (List, error) {
	list := make(List, len(entries))
	for i, entry := range entries {
		var err error
		if list[i], err = ParsePattern(entry); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// Match reports whether some pattern allows a, and none excludes it.
func (l List) Match(a Address) bool {
	return slices.ContainsFunc(l, func(p Pattern) bool { return p.Match(a) }) && !l.Excludes(a)
}

// Excludes reports whether an exclusion covers a.
func (l List) Excludes(a Address) bool {
	return slices.ContainsFunc(l, func(p Pattern) bool { return p.excludes(a) })
}
