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

// Scope is what the operator has declared may be contacted. It never changes,
// and the zero value holds nothing.
type Scope struct{ entries host.List }

// ParseScope reads a scope's entries:
//
//	a.example      that host alone
//	*.a.example    every host below a.example, but not that one
//	192.0.2.0/24   a range of addresses
//	!x.a.example   excludes that host and its subdomains, whatever else is listed
func ParseScope(entries ...string) (Scope, error) {
	list, err := host.ParseList(entries)
	if err != nil {
		return Scope{}, fmt.Errorf("scope: %w", err)
	}
	return Scope{list}, nil
}

// Contains reports whether a host, HOST:PORT, URL or range of addresses lies
// wholly in the scope. Whatever cannot be read as one does not.
func (s Scope) Contains(target string) bool {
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

// owns is Contains for what an event found, which may also be an e-mail address.
func (s Scope) owns(value string) bool {
	if mailbox, domain, ok := strings.Cut(value, "@"); ok && mailbox != "" && !strings.ContainsFunc(mailbox, notInMailbox) && !strings.ContainsAny(domain, ":/") {
		value = domain
	}
	return s.Contains(value)
}

func notInMailbox(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._+-", r)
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

// Entries returns the entries, which are valid in any of Cordon's host allowlists.
func (s Scope) Entries() []string {
	entries := make([]string, len(s.entries))
	for i, p := range s.entries {
		entries[i] = p.String()
	}
	return entries
}

// Policy returns a policy file that makes the scope the allowlist of the
// firewall and the sandbox. It also denies each call that picks another host,
// which the default policy would ask about, or follow as a link.
func (s Scope) Policy() []byte {
	quoted := s.Entries()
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
