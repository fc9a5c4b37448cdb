package facts

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/cordon/cordon/internal/base/host"
)

const idPrefix = "id="

// named is an entry of a scope that is no host: an id, or else a mailbox at a domain.
type named struct {
	excluded        bool
	id              string
	mailbox, domain string
}

// parseNamed returns false for an entry that is to be read as a host.
func parseNamed(entry string) (_ named, ok bool, _ error) {
	text, excluded := strings.CutPrefix(strings.TrimSpace(entry), "!")
	if id, isID := strings.CutPrefix(text, idPrefix); isID {
		if id == "" || strings.ContainsFunc(id, func(r rune) bool { return r == '*' || !unicode.IsPrint(r) }) {
			return named{}, false, fmt.Errorf("%q: an id is printable text that must match exactly, with no wildcard", entry)
		}
		return named{excluded: excluded, id: id}, true, nil
	}
	if domain, whole := strings.CutPrefix(text, "*@"); whole {
		_, domain, ok = splitEmail("any@" + domain)
		return named{excluded: excluded, mailbox: "*", domain: domain}, ok, nil
	}
	mailbox, domain, ok := splitEmail(text)
	return named{excluded: excluded, mailbox: mailbox, domain: domain}, ok, nil
}

// splitEmail takes only one bare address. With a display name, a list, quotes or a "%"
// route, a mailer might deliver elsewhere than it reads.
func splitEmail(text string) (mailbox, domain string, ok bool) {
	mailbox, domain, _ = strings.Cut(text, "@")
	if mailbox == "" || mailbox[0] == '-' || strings.ContainsFunc(mailbox, notInMailbox) || strings.ContainsFunc(domain, notInMailbox) {
		return "", "", false
	}
	address, err := host.Parse(domain)
	return strings.Map(lowerASCII, mailbox), address.Name, err == nil
}

func notInMailbox(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._+-", r)
}

// lowerASCII does not turn a look-alike, such as the Kelvin sign, into a plain letter.
func lowerASCII(r rune) rune {
	if r > unicode.MaxASCII {
		return r
	}
	return unicode.ToLower(r)
}

// covers errs on the wide side for an exclusion, which also takes an id in any case, a
// mailbox with a "+" tag, and the domains below its own.
func (n named) covers(target string) bool {
	if n.id != "" {
		return target == n.id || n.excluded && strings.EqualFold(target, n.id)
	}
	mailbox, domain, ok := splitEmail(target)
	return ok && (domain == n.domain || n.excluded && strings.HasSuffix(domain, "."+n.domain)) &&
		(n.mailbox == "*" || mailbox == n.mailbox || n.excluded && strings.HasPrefix(mailbox, n.mailbox+"+"))
}

func (n named) String() string {
	text := n.mailbox + "@" + n.domain
	if n.id != "" {
		text = idPrefix + n.id
	}
	if n.excluded {
		return "!" + text
	}
	return text
}
