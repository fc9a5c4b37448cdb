package host

import (
	"fmt"
	"slices"
	"strings"
)

// Pattern is one entry of an allowlist: a host, or "*." and a domain for every
// host below it. With a port it matches that port alone.
type Pattern struct {
	Address
	Wildcard bool
}

// ParsePattern reads an allowlist entry. It also takes a host in capitals and a
// URL, but not one with a path, which would allow more than it says.
func ParsePattern(text string) (Pattern, error) {
	u := SplitURL(text)
	if u.User != "" || strings.Trim(u.Rest, "/") != "" {
		return Pattern{}, fmt.Errorf("%q is more than a host: write %q to allow the whole host", text, u.Authority)
	}
	name, wildcard := strings.CutPrefix(u.Authority, "*.")
	if strings.Contains(name, "*") {
		return Pattern{}, fmt.Errorf(`%q: a wildcard is "*." before a domain, as in *.example.com`, text)
	}
	a, err := Parse(name)
	if err != nil {
		return Pattern{}, err
	}
	return Pattern{a, wildcard}, nil
}

// String gives the pattern in the form that ParsePattern reads.
func (p Pattern) String() string {
	if p.Wildcard {
		return "*." + p.Address.String()
	}
	return p.Address.String()
}

// Match reports whether p covers a.
func (p Pattern) Match(a Address) bool {
	if p.Port != 0 && p.Port != a.Port {
		return false
	}
	if p.Wildcard {
		return strings.HasSuffix(a.Name, "."+p.Name)
	}
	return a.Name == p.Name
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

// Match reports whether any pattern covers a.
func (l List) Match(a Address) bool {
	return slices.ContainsFunc(l, func(p Pattern) bool { return p.Match(a) })
}
