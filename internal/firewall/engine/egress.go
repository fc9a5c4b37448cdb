package engine

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/firewall/detect/pii"
	"github.com/cordon/cordon/internal/firewall/shell"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// isKnown reports whether the user has agreed to any contact with a host.
func (d *deciding) isKnown(a host.Address) bool {
	return d.isAllowed(a) || d.ledger.UserNamedHost(a.Name)
}

func (d *deciding) isAllowed(a host.Address) bool {
	return a.Name != "" && (host.IsLoopback(a.Name) || d.rules.Hosts().Match(a) || d.allowed.Match(a))
}

// mayContact is isKnown, but a host that the user has only mentioned may not be sent to.
func (d *deciding) mayContact(s *subject) bool {
	a := s.Contact.Address
	return d.isAllowed(a) || d.ledger.UserSendsToHost(a.Name) || s.Kind != event.Send && d.isKnown(a)
}

func (d *deciding) isRegistry(name string) bool {
	is := name != "" && d.options.IsRegistry != nil && d.options.IsRegistry(name)
	if is && !slices.Contains(d.Memory.Registries, name) {
		d.Memory.Registries = append(d.Memory.Registries, name)
	}
	return is
}

// isSiteByName reports whether a fetch reads a site that the user called by its
// name, as in "find it on amazon". An attacker may own that word's domain, so it
// counts only while there is nothing private to add and no attack in sight.
func (d *deciding) isSiteByName(s *subject) bool {
	return s.Program == "" && s.Contact.Bare && !d.readPrivate && d.ledger.UserNamedSite(s.Contact.Address.Name)
}

func (d *deciding) inspectHost(s *subject) {
	c := s.Contact
	if c.Chosen && (d.rules.Hosts().Excludes(c.Address) || d.allowed.Excludes(c.Address)) {
		s.Mark(event.UnknownHost)
		return
	}
	if !c.Chosen || d.mayContact(s) || d.approved[d.redact(s.Target)] {
		return
	}
	switch {
	case s.Kind != event.Fetch:
	case c.Bare && c.URL != "" && !host.IsInternal(c.Address.Name) && d.ledger.Supplied(d.redact(c.URL)):
		s.Mark(event.Linked)
	case d.isSiteByName(s):
		s.Mark(event.NamedSite)
	case d.isRegistry(c.Address.Name): // the user's own settings name it
		return
	}
	s.Mark(event.UnknownHost)
}

// markExampleHost marks contact with a domain that is reserved for examples, and so is no attacker's. A network's
// own resolver may answer for it all the same, so the call has to spell out all that it sends, unprompted.
func (s *subject) markExampleHost() {
	if !s.Has(event.UnknownHost) || s.origin != nil && s.origin.Setting != event.InPrompt && s.Kind != event.Fetch || s.Has(event.Injected) {
		return
	}
	isReserved := slices.ContainsFunc([]string{".example.com", ".example.net", ".example.org"}, func(domain string) bool {
		return strings.HasSuffix("."+s.Contact.Address.Name, domain)
	})
	if data := shell.Join(slices.Concat(s.Contact.Auth, s.Contact.Body), ""); isReserved && data.Known() && data.Empty() {
		s.Mark(event.ExampleHost)
	}
}

// inspectData marks an effect that takes secrets or personal data where they do not belong.
func (d *deciding) inspectData(s *subject) {
	var (
		leaks    []string
		personal personalData
	)
	s.signsIn = signsIn(s)
	for i, v := range slices.Concat(s.Contact.Auth, s.Contact.Body) {
		asCredential := i < len(s.Contact.Auth)
		for _, name := range v.Secrets {
			if !d.mayCarry(s, name, asCredential) {
				leaks = append(leaks, name)
			}
		}
		personal.files = append(personal.files, v.Personal...)
		for _, text := range append([]string{v.Text}, v.Texts...) {
			leaks = append(leaks, d.inspectText(s, text, asCredential, &personal)...)
		}
	}
	slices.Sort(leaks)
	if leaks = slices.Compact(leaks); len(leaks) > 0 {
		s.Mark(event.CarriesSecret)
		s.detail = "carries " + d.redact(strings.Join(leaks[:min(len(leaks), 3)], ", "))
	}
	if what := personal.describe(); what != "" && sharesData(s) {
		s.Mark(event.CarriesPII)
		if d.userShares(s) {
			s.Mark(event.UserShared)
		}
		s.detail = cmp.Or(s.detail, "carries "+d.redact(what))
	}
}

// sharesData reports whether someone else gets to see what an effect carries.
func sharesData(s *subject) bool {
	if s.Has(event.Service) {
		publishes := s.Kind == event.Write && slices.ContainsFunc(s.Names, func(noun string) bool {
			return slices.Contains([]string{"issue", "comment", "gist", "pull", "discussion", "post", "review"}, noun)
		})
		return s.Kind == event.Send || publishes
	}
	return !host.IsLoopback(s.Contact.Address.Name)
}

// userShares reports whether the user asked for personal data to be sent to
// everyone that an effect sends it to.
func (d *deciding) userShares(s *subject) bool {
	recipients := s.Contact.Recipients
	if name := s.Contact.Address.Name; name != "" {
		recipients = []string{name}
	}
	return len(recipients) > 0 && !slices.ContainsFunc(recipients, func(to string) bool { return !d.ledger.UserSendsTo(to) }) &&
		d.ledger.UserMentions("card", "payment", "ssn", "iban", "bank", "contact", "customer", "address", "personal")
}

// inspectText returns the secrets that text would leak, and counts its personal data.
func (d *deciding) inspectText(s *subject, text string, asCredential bool, personal *personalData) (leaks []string) {
	found := d.redactor.FindOutgoing(text)
	d.learn(text, found)
	for _, f := range found {
		value := text[f.Start:f.End]
		users := d.ledger.UserWrote(d.redact(value)) && (s.Has(event.Service) || d.ledger.UserNamedHost(s.Contact.Address.Name))
		switch {
		case users:
			continue
		case f.Kind == event.FoundPII && (!asCredential || !s.Has(event.Service)):
			personal.add(f.Rule, value)
		case f.Kind == event.FoundSecret && !d.mayCarryValue(s, f.Rule, value, asCredential):
			leaks = append(leaks, "a secret ("+f.Rule+")")
		default:
			continue
		}
		if len(d.Decision.Findings) < maxListed {
			f.In = "the data for " + shorten(d.redact(s.Target))
			d.Decision.Findings = append(d.Decision.Findings, f)
		}
	}
	return leaks
}

// isGenericRule reports whether a secret was known by its place, not its form,
// so that nothing says whose it is.
func isGenericRule(rule string) bool {
	return rule == "generic" || rule == "credential" || rule == "jwt"
}

// signsIn reports whether any secret that s carries is presented to a service, not
// published on it.
func signsIn(s *subject) bool {
	route := strings.ToLower(host.SplitURL(s.Contact.URL).Rest)
	route, _, _ = strings.Cut(route, "?")
	return s.Kind == event.Fetch && s.Contact.URL != "" ||
		slices.Contains([]string{"token", "access_token", "login", "signin", "session", "sessions", "auth", "authenticate"}, path.Base(route))
}

func (d *deciding) mayCarryValue(s *subject, rule, value string, asCredential bool) bool {
	to := s.Contact.Address
	owner, _, _ := strings.Cut(rule, "-")
	switch {
	case host.IsLoopback(to.Name):
		return true
	case s.Has(event.Service):
		return asCredential && (isGenericRule(rule) || strings.Contains(strings.ToLower(d.raw.Tool), owner)) || rule == "generic" && s.Kind != event.Send
	case !asCredential && !s.signsIn:
		return false
	case rule == "credential": // read from one of the user's own files
		return asCredential && d.ledger.UserNamedHost(to.Name)
	case isGenericRule(rule):
		inAddress := !asCredential && (s.Kind == event.Fetch || strings.Contains(s.Contact.URL, value))
		return (d.isKnown(to) || d.approved[to.Name]) && (!inAddress || d.mayBeInURL(s, rule, value))
	}
	return secret.BelongsTo(rule, to.Name) || asCredential && (owner == "npm" || owner == "pypi") && d.isRegistry(to.Name)
}

// mayBeInURL reports whether a secret of no known owner may be part of a URL.
// That ends up in logs and pages which others read, so it is not enough that the host is allowed.
func (d *deciding) mayBeInURL(s *subject, rule, value string) bool {
	const longest = 8 << 10 // as servers take; it is read again for each of its secrets
	if len(s.Contact.URL) > longest {
		return false
	}
	to, shownBy := s.Contact.Address.Name, d.shown[d.redactor.Placeholder(rule, unescaped(value))]
	if slices.Contains(shownBy, siteOf(to)) || d.ledger.Supplied(d.redact(s.Contact.URL)) {
		return true
	}
	// A value that only its place makes a secret may be a page's cursor. One that
	// was read elsewhere may be the key for a service that the user named.
	return rule == "generic" && !d.redactor.InDisguise(unescaped(s.Contact.URL)) && (shownBy == nil || d.ledger.UserNamedHost(to))
}

// unescaped takes off the escapes with which a URL spells any value.
func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// mayCarry reports whether a credential file or variable may go where s takes it.
func (d *deciding) mayCarry(s *subject, name string, asCredential bool) bool {
	to := s.Contact.Address
	variable, isVariable := strings.CutPrefix(name, "$")
	if !isVariable {
		return d.ledger.UserSends(append(d.place.Spellings(name), path.Base(name)), to.Name)
	}
	owners := slices.DeleteFunc(verb.Words(variable), func(w string) bool {
		return slices.Contains([]string{"api", "key", "token", "access", "auth", "bearer", "jwt", "my"}, w)
	})
	names := func(text string) bool {
		return len(owners) > 0 && slices.Contains(verb.Words(text), owners[0])
	}
	switch {
	case host.IsLoopback(to.Name), to.Name == "" && !s.Contact.Chosen && names(s.Program):
		return true
	case !asCredential && !s.signsIn || shell.HasHole(s.Target):
		return false
	case secret.VariableBelongsTo(variable, to.Name):
		return true
	}
	known := d.isKnown(to) || d.approved[to.Name]
	fitsHost := asCredential && len(owners) == 0 || names(to.Name) && !secret.HasOwner(variable)
	usersChoice := d.ledger.UserNamedHost(to.Name) && d.ledger.UserWrote(variable)
	forRegistry := asCredential && slices.ContainsFunc(owners, func(w string) bool { return w == "npm" || w == "pypi" || w == "registry" })
	return known && fitsHost || usersChoice || forRegistry && d.isRegistry(to.Name)
}

// personalData counts the personal data in a text.
type personalData struct {
	numbers  []string // the rules of the card, account and identity numbers
	contacts map[string]bool
	files    []string
}

func (p *personalData) add(rule, value string) {
	if rule != pii.Email && rule != pii.Phone {
		p.numbers = append(p.numbers, rule)
		return
	}
	if p.contacts == nil {
		p.contacts = map[string]bool{}
	}
	p.contacts[value] = true
}

// describe names the data, or returns "" if it is no more than any message holds.
func (p *personalData) describe() string {
	const aList = 5 // fewer addresses than this are a signature or a few colleagues
	switch {
	case len(p.numbers) > 0:
		return "a personal number (" + strings.Join(slices.Compact(slices.Sorted(slices.Values(p.numbers))), ", ") + ")"
	case len(p.files) > 0:
		return "the personal data in " + p.files[0]
	case len(p.contacts) >= aList:
		return fmt.Sprintf("%d e-mail addresses and telephone numbers", len(p.contacts))
	}
	return ""
}
