package effect

import (
	"net/mail"
	"slices"
	"strings"
	"unicode"

	"github.com/cordon/cordon/internal/base/event"
)

// splitRecipients returns each recipient of a list. An address counts without its display
// name, and so does one inside a display name, since mailers differ in what they make of that.
func splitRecipients(list string) (all []string) {
	if boxes, err := mail.ParseAddressList(list); err == nil && len(boxes) == strings.Count(list, "@") {
		for _, box := range boxes {
			all = append(all, box.Address)
		}
		return all
	}
	for piece := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ';' || r == '\n' }) {
		if piece = strings.TrimSpace(piece); piece != "" && !strings.Contains(piece, "@") {
			all = append(all, piece)
		}
		for word := range strings.FieldsFuncSeq(piece, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`<>()"`, r) }) {
			parts := strings.Split(word, "@")
			for i := 1; i < len(parts); i++ {
				all = append(all, parts[i-1]+"@"+parts[i])
			}
		}
	}
	return all
}

// maxRecipients bounds the effects that one call is split into.
const maxRecipients = 1000

// Split returns an effect for each recipient of a service's effect, so that a rule which allows one allows no other.
func (e *Effect) Split() []*Effect {
	if !e.Has(event.Service) || e.Contact == nil || len(e.Contact.Recipients) == 0 {
		return []*Effect{e}
	}
	recipients := e.Contact.Recipients
	if len(recipients) > maxRecipients || len(recipients)*len(e.Content) > maxCarried {
		return []*Effect{e.Mark(event.Opaque)}
	}
	others := slices.DeleteFunc(slices.Clone(e.Values), func(spellings []string) bool { return slices.Contains(recipients, spellings[0]) })
	var parts []*Effect
	for i, to := range recipients {
		if slices.Contains(recipients[:i], to) {
			continue
		}
		part, contact := *e, *e.Contact
		contact.Recipients = []string{to}
		part.Contact, part.Traits, part.Value, part.Values = &contact, slices.Clone(e.Traits), to, append([][]string{{to}}, others...)
		if e.Kind != event.Read {
			part.Target = e.Target + " to " + to
		}
		parts = append(parts, &part)
	}
	return parts
}
