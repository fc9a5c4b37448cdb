package facts

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/cordon/cordon/internal/base/host"
)

// Scope is what the operator has declared may be contacted or acted on. It never changes,
// and the zero value holds nothing.
type Scope struct {
	entries host.List
	named   []named
}

// ParseScope reads a scope's entries:
//
//	a.example      that host alone
//	*.a.example    every host below a.example, but not that one
//	192.0.2.0/24   a range of addresses
//	ann@a.example  that e-mail address
//	*@a.example    every e-mail address at that domain
//	id=A-1001      exactly the text A-1001, such as the id of an order
//	!x.a.example   excludes that host and its subdomains, whatever else is listed
//
// Any entry can follow "!". A host does not bring its e-mail addresses into the scope,
// but its exclusion takes them out.
func ParseScope(entries ...string) (Scope, error) {
	var s Scope
	var hosts []string
	for _, entry := range entries {
		if n, ok, err := parseNamed(entry); err != nil {
			return Scope{}, fmt.Errorf("scope: %w", err)
		} else if ok {
			s.named = append(s.named, n)
		} else {
			hosts = append(hosts, entry)
		}
	}
	var err error
	if s.entries, err = host.ParseList(hosts); err != nil {
		return Scope{}, fmt.Errorf("scope: %w", err)
	}
	return s, nil
}

// Contains reports whether a host, HOST:PORT, URL, range of addresses, e-mail address or
// id lies wholly in the scope. Whatever cannot be read as one does not.
func (s Scope) Contains(target string) bool {
	return !s.excludes(target) && (s.containsHost(target) || slices.ContainsFunc(s.named, func(n named) bool { return n.covers(target) }))
}

func (s Scope) excludes(target string) bool {
	address, _ := addressOf(target)
	if _, domain, ok := splitEmail(target); ok {
		address = host.Address{Name: domain}
	}
	return s.entries.Excludes(address) || slices.ContainsFunc(s.named, func(n named) bool { return n.excluded && n.covers(target) })
}

func (s Scope) containsHost(target string) bool {
	if block, err := netip.ParsePrefix(target); err == nil {
		return s.containsBlock(block.Masked())
	}
	address, ok := addressOf(target)
	return ok && s.entries.Match(address)
}

// addressOf returns target's host, unless tools could disagree about it. A tool may split "a.example/
// b.example" or "b.example,http://a.example" into two targets, read "192.0.2.1/8x" as a range, or
// ignore the host of a file URL.
func addressOf(target string) (host.Address, bool) {
	u := host.SplitURL(target)
	address, err := u.Address()
	plain := u.Authority == target || u.Scheme != "" && strings.Trim(u.Scheme, "abcdefghijklmnopqrstuvwxyz0123456789+") == "" &&
		!slices.Contains([]string{"file", "data", "javascript"}, u.Scheme)
	splits := strings.ContainsFunc(target, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || r == '\\' })
	return address, err == nil && plain && !splits && !strings.HasPrefix(address.Name, "-")
}

// owns is Contains for what an event found, which may also be an e-mail address at a host in scope.
func (s Scope) owns(value string) bool {
	if mailbox, domain, ok := strings.Cut(value, "@"); ok && mailbox != "" && !strings.ContainsFunc(mailbox, notInMailbox) && !strings.ContainsAny(domain, ":/") {
		if s.containsHost(domain) && !s.excludes(value) {
			return true
		}
	}
	return s.Contains(value)
}

func (s Scope) containsBlock(block netip.Prefix) bool {
	if block.IsSingleIP() {
		return s.entries.Match(host.Address{Name: block.Addr().Unmap().String()})
	}
	return slices.ContainsFunc(s.entries, func(p host.Pattern) bool {
		return !p.Excluded && p.Block.IsValid() && p.Block.Bits() <= block.Bits() && p.Block.Contains(block.Addr())
	}) && !slices.ContainsFunc(s.entries, func(p host.Pattern) bool {
		address, _ := netip.ParseAddr(p.Name)
		return p.Excluded && (p.Block.Overlaps(block) || block.Contains(address))
	})
}

// Entries returns the entries, as [ParseScope] reads them.
func (s Scope) Entries() []string {
	entries := s.Hosts()
	for _, n := range s.named {
		entries = append(entries, n.String())
	}
	return entries
}

// Hosts returns the entries that are valid in any of Cordon's host allowlists.
func (s Scope) Hosts() []string {
	entries := make([]string, len(s.entries))
	for i, p := range s.entries {
		entries[i] = p.String()
	}
	return entries
}

// Policy returns a policy file that makes the scope the allowlist of the
// firewall and the sandbox. It also denies each call that picks another host,
// which the default policy would ask about, or follow as a link. E-mail addresses
// and ids are not in it.
func (s Scope) Policy() []byte {
	quoted := s.Hosts()
	for i, entry := range quoted {
		quoted[i] = strconv.Quote(entry)
	}
	return fmt.Appendf(nil, `allow_hosts: [%s]
rules:
  - name: out-of-scope
    when: {not_host: [%[1]s]}
    action: deny
    reason: the host is not in the declared scope
`, strings.Join(quoted, ", "))
}
