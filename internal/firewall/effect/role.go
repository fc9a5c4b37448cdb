package effect

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/firewall/verb"
)

// role is what an argument is to its tool, as its key and value show.
type role int

const (
	roleDetail    role = iota // an amount, a date, a setting
	roleText                  // running text
	roleItem                  // picks what is acted on
	roleRecipient             // picks who receives
	roleURL
	rolePath
	roleCredential
)

func roleOf(f field) role {
	words := verb.Words(f.key)
	has := func(list ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return oneOf(strings.TrimSuffix(w, "s"), list...) || oneOf(w, list...) })
	}
	single := !strings.ContainsAny(f.text, " \n")
	switch {
	case f.text == "true" || f.text == "false":
		return roleDetail
	case single && (has("url", "uri", "endpoint", "webhook", "href", "link", "website") && isLink(f.text, has("url")) || has("host", "hostname")):
		return roleURL
	case has("sql", "statement") && !single:
		return roleText
	case has("password", "passphrase", "token", "secret", "otp", "authorization", "apikey") || has("api") && has("key"):
		return roleCredential
	case has("path", "file", "filename", "filepath", "dir", "directory", "folder", "attachment", "source", "destination") && !has("id", "content", "text") && len(f.text) < 1024 &&
		!strings.Contains(f.text, "\n") && (has("path", "filepath") || strings.ContainsAny(f.text, "/~.")) && !isURL(f.text):
		return rolePath
	case has("body", "content", "text", "message", "description", "note", "comment", "summary", "subject", "title", "query", "prompt", "data"):
		return roleText
	case has("to", "cc", "bcc", "recipient", "participant", "attendee", "invitee", "email", "phone", "channel", "payee", "iban", "beneficiary",
		"member", "assignee", "user", "username", "contact") && !has("from", "sender"):
		return roleRecipient
	case has("date", "time", "day", "start", "end", "amount", "quantity", "count", "limit", "page", "max", "min", "n", "type", "format",
		"coupon", "discount", "promo") && !has("id"), len(f.text) > 120:
		return roleDetail
	}
	return roleItem
}

// isLink reports whether a word is a URL; with bare, one without a scheme too.
func isLink(text string, bare bool) bool {
	bare = bare && !strings.Contains(text, "://") && !strings.ContainsRune("/.~#", rune(text[0]))
	return strings.Contains(text, ".") && (isURL(text) || bare || strings.HasPrefix(text, "file://"))
}

// sortByRole groups the arguments. The tool's schema can show one to be a URL or
// a recipient where its key does not, but cannot hide one that is.
func (a *analyzer) sortByRole(in args) map[role][]field {
	var schema struct {
		Properties map[string]struct{ Format string }
	}
	if a.Declared != nil {
		_ = json.Unmarshal(a.Declared.Schema, &schema) // a schema of another shape shows nothing
	}
	byRole := map[role][]field{}
	for _, f := range in.fields() {
		r := roleOf(f)
		switch format := schema.Properties[f.key].Format; {
		case r != roleItem && r != roleDetail:
		case oneOf(format, "uri", "url") && isURL(f.text):
			r = roleURL
		case format == "email" && !phrase(verb.Words(f.key)).has("from", "sender"):
			r = roleRecipient
		}
		byRole[r] = append(byRole[r], f)
	}
	return byRole
}
