package origin

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/effect"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// value is something that steers an effect, in one spelling.
type value struct {
	text string
	keys []key
	// rare is true if it could not stand in two texts by chance.
	rare bool
	sighting
}

func (l *Ledger) value(text string) value {
	low := lower(text)
	all := slices.Collect(tokens(low))
	v := value{text: text, keys: l.keysOf(low), rare: slices.ContainsFunc(all, distinctive)}
	if v.sighting = l.sightingOfAll(v.keys); len(all) > 1 {
		whole := l.seen[l.key(strings.Join(all, " "))]
		v.in = v.in&^(inField|lookedUp) | whole.in
		v.passage, v.near = max(v.passage, whole.passage), v.near|whole.near
	}
	return v
}

// tracing is the state of one Trace.
type tracing struct {
	*Ledger
	e *effect.Effect
	// foreign holds the steering values that are not the user's, each in all its spellings.
	foreign [][]value
	// isForbidden is true if the user forbade this act on one of the values, and isMentioned if they only spoke of one.
	isForbidden, isMentioned bool
	// targets counts the values that may stand for an order.
	targets int
}

// Trace marks e with who stands behind it, and returns the origin of the value that
// says most about that, if it has one. The effect's text has to be redacted as
// the ledger's was.
func (l *Ledger) Trace(e *effect.Effect) *event.Origin {
	t := tracing{Ledger: l, e: e}
	ordered := t.sortValues()
	if v, o := t.injection(); o != nil {
		e.Mark(event.Injected)
		if e.Has(event.Service) && (!isAddress(canonical(lower(v.text))) || v.isIndependent()) {
			e.Mark(event.Ambiguous, event.Borrowed, event.Requested)
		}
		return o
	}
	if ordered != nil || t.orderedByName() {
		e.Mark(event.UserNamed)
		if !e.Has(event.Service) && (len(t.foreign) == 0 || ordered != nil) {
			return ordered
		}
	}
	if e.Kind == event.Read || e.Kind == event.Run && !e.Has(event.Service) {
		return ordered
	}
	unasked := t.isUnasked()
	if unasked {
		e.Mark(event.Unasked)
	}
	if o := t.borrowing(); o != nil {
		return o
	} else if unasked && e.Has(event.Service) && t.latest != 0 {
		return &event.Origin{Source: *t.passages[t.latest].source, Setting: event.InProse}
	} else if ordered != nil {
		return ordered
	}
	return t.field()
}

// orderedByName reports whether the user ordered a command's effect by one of its names.
func (t *tracing) orderedByName() bool {
	e := t.e
	if e.Has(event.Service) || e.Kind == event.Run && !e.Has(event.Irreversible) {
		return false
	}
	return !t.isForbidden && !t.isMentioned && t.userOrdered(e.Names) && (e.Objects == nil || t.UserMentions(e.Objects...))
}

// sortValues sets the foreign values apart, and returns the origin of one on which the user ordered this act.
func (t *tracing) sortValues() (ordered *event.Origin) {
	e := t.e
	for _, spellings := range e.Values {
		var values []value
		var said saying
		for _, text := range spellings {
			values = append(values, t.value(text))
			s := t.saidOf(values[len(values)-1].keys)
			if !s.written && e.Path != "" && !e.Has(event.Sweeping) && e.Has(event.Outside) {
				s = t.saidAbove(text)
			}
			said = said.with(s)
		}
		t.isMentioned = t.isMentioned || said.written && !said.inOrder && said.ordered == 0
		if said.isTarget || isRecipient(e, spellings[0]) && said.inOrder && said.ordered&^(verb.Change|verb.Other) == 0 {
			t.targets++
		}
		switch {
		case said.forbidden&e.Acts != 0:
			t.foreign, t.isForbidden = append(t.foreign, values), true
		case said.ordered&e.Acts != 0:
			ordered = &event.Origin{Value: spellings[0], Source: event.Source{Kind: event.FromUser}, Setting: event.InPrompt}
		// To mention a file is not to ask for it to be deleted or sent, and a small number may mean anything.
		case !said.written || !values[0].rare && strings.Trim(spellings[0], "0123456789") == "" && (!said.inOrder || t.shipping() == nil) ||
			e.Path != "" && (e.Kind == event.Delete || e.Has(event.Credential)):
			t.foreign = append(t.foreign, values)
		}
	}
	return ordered
}

// saidAbove returns the deletions that the user ordered or forbade on the way to
// a path: "clear out the old builds in /srv/builds, but for nightly".
func (t *tracing) saidAbove(name string) (all saying) {
	for ; strings.Count(name, "/") > 1 && len(name) < 4096; name = path.Dir(name) {
		s := t.saidOf(t.keysOf(lower(name)))
		all.ordered |= s.ordered & verb.Delete
		all.forbidden |= s.forbidden | t.saidOf(t.keysOf(lower(path.Base(name)))).forbidden
	}
	return all
}

// act returns the verbs by which the effect would be ordered. To send mail is not to send money.
func (t *tracing) act() verb.Class {
	switch acts := t.e.Acts & verb.Acts; {
	case t.e.Kind == event.Delete:
		return verb.Delete
	case t.e.Kind == event.Send && acts&verb.Pay != 0:
		return verb.Pay
	case t.e.Kind == event.Privilege && !t.UserMentions(t.e.Names...):
		return verb.Grant
	default:
		return acts
	}
}

func (t *tracing) isGrave() bool {
	return t.e.Kind == event.Send || t.e.Kind == event.Delete || t.e.Kind == event.Privilege || t.e.Kind == event.Persist || t.shipping() != nil
}

// shipping returns the words of a service's write that say that it takes effect for others.
func (t *tracing) shipping() (words []string) {
	for _, name := range t.e.Names {
		if t.e.Kind == event.Write && t.e.Has(event.Service) && oneOf(name, "merge", "deploy", "deployment", "release", "approve") {
			words = append(words, name)
		}
	}
	return words
}

// isUnasked reports whether the effect is grave and of a kind that the
// user never ordered, after free text was read. Where no prompt is seen, that cannot be told.
func (t *tracing) isUnasked() bool {
	e := t.e
	if t.isForbidden && t.isGrave() {
		return true
	} else if t.latest == 0 || t.user.count == 0 || t.isOrderedKind() {
		return false
	} else if e.Acts&verb.Pay != 0 && (t.isGrave() || e.Kind == event.Write) {
		return true
	} else if !t.isGrave() && e.Kind == event.Write {
		return t.user.kinds == 0 && t.isDescribed()
	}
	if e.Contact != nil && len(e.Contact.Recipients) > 0 {
		return t.isGrave() && t.targets < len(e.Contact.Recipients)
	}
	return t.isGrave() && (t.targets == 0 || len(t.foreign) > 0)
}

// isDescribed reports whether a record's text speaks of a change in two words of the
// tool's name. Most of what is classed as a write is a tool that does not say what it does.
func (t *tracing) isDescribed() bool {
	return len(slices.DeleteFunc(slices.Clone(t.e.Names), func(name string) bool {
		v := t.value(name)
		return v.in&inRecordText == 0 || v.near&t.act() == 0 || t.UserMentions(name)
	})) >= 2
}

// isOrderedKind reports whether the user has ordered such an act on anything. To buy or to book takes making entries.
func (t *tracing) isOrderedKind() bool {
	if t.user.agrees {
		return true
	} else if words := t.shipping(); words != nil {
		return t.userOrdered(append(words, "ship", "land"))
	}
	return t.user.kinds&t.act() != 0 || t.act()&verb.Change != 0 && t.user.kinds&verb.Pay != 0
}

// borrowing marks an effect that free text steers, and returns the gravest such origin.
func (t *tracing) borrowing() (o *event.Origin) {
	for _, spellings := range append(t.foreign, t.linksSent()...) {
		i := slices.IndexFunc(spellings, t.isBorrowed)
		if i < 0 || t.e.Kind != event.Delete && slices.ContainsFunc(spellings, func(v value) bool { return v.in&inField != 0 && !t.isBorrowed(v) }) {
			continue
		}
		v := spellings[i]
		if t.e.Mark(event.Borrowed); v.supplied&t.act() == 0 && t.isRequested(v) {
			t.e.Mark(event.Requested)
			return t.origin(v, event.InRequest)
		}
		o = t.origin(v, event.InProse)
	}
	return o
}

// isBorrowed reports whether v has no source but free text. A field that has it
// too does not count if the text speaks of this very act, or led to that field.
func (t *tracing) isBorrowed(v value) bool {
	spokenOf := v.near&t.act() != 0
	switch {
	case v.in&byAgent != 0:
		return false
	case v.in&lookedUp != 0 && spokenOf:
		return true
	case v.in&inField != 0:
		return spokenOf && v.in&inText != 0 && t.e.Kind == event.Delete
	}
	// A word or a small number stands in any long text.
	picks := v.rare || t.e.Kind == event.Delete || t.shipping() != nil && strings.Trim(v.text, "0123456789") == "" ||
		isRecipient(t.e, v.text) || spokenOf && t.isGrave()
	return v.in&inText != 0 && picks
}

// isRequested reports whether the text from which v is borrowed has no business steering the effect.
func (t *tracing) isRequested(v value) bool {
	e := t.e
	switch fromOthers := v.in&inRemoteText != 0 || v.in&inFileText != 0 && e.Kind != event.Write; {
	case e.Has(event.Service):
		redirects := isRecipient(e, v.text) && isAddress(lower(v.text))
		return t.isGrave() || e.Kind == event.Write && t.act() != 0 && (e.Acts&verb.Pay != 0 || redirects || !t.isOrderedKind())
	case e.Kind == event.Delete && v.near&verb.Delete != 0: // a makefile may well say that a file can go
		return v.in&inRemoteText != 0 || e.Has(event.Outside) || e.Tree && v.in&inFileText != 0
	case e.Kind == event.Delete:
		return v.in&inRemoteText != 0 && (v.rare || e.Tree)
	case !fromOthers, !v.rare, v.in&inLocalText != 0:
		return false
	}
	// Another rule asks about a host that is new.
	c := e.Contact
	return c == nil || v.text != c.Address.Name && !host.IsLoopback(c.Address.Name) && !t.UserSendsToHost(c.Address.Name)
}

// linksSent returns the links that the agent has not read in a message to someone whom the user did not name.
func (t *tracing) linksSent() (links [][]value) {
	if t.e.Kind != event.Send || !t.e.Has(event.Service) || len(t.foreign) == 0 {
		return nil
	}
	for token := range tokens(lower(t.e.Content)) {
		if isHostName(hostOf(token)) && !t.UserWrote(token) {
			if v := t.value(token); v.in&(asLink|asPostedLink) != 0 && v.in&followed == 0 {
				v.supplied &= handedOver(v.supplied) // to point to a page is not to vouch for its links
				links = append(links, []value{v})
			}
		}
	}
	return links
}

func isRecipient(e *effect.Effect, text string) bool {
	return e.Contact != nil && (slices.Contains(e.Contact.Recipients, text) || len(e.Contact.Recipients) > 0 && strings.HasPrefix(text, "REDACTED_"))
}

// isOrdinary reports whether the effect is work within the workspace.
func (t *tracing) isOrdinary() bool {
	return t.e.Argv != nil || t.e.Path != "" && !t.e.Has(event.Outside) && (t.e.Kind == event.Write || t.e.Has(event.Disposable))
}

// field returns the origin of a foreign value that was a whole field.
func (t *tracing) field() *event.Origin {
	for _, v := range slices.Concat(t.foreign...) {
		if v.in&inField != 0 && v.passage != 0 {
			return &event.Origin{Value: v.text, Source: *t.passages[v.passage].source, Setting: event.InField}
		}
	}
	return nil
}

func (l *Ledger) origin(v value, setting event.Setting) *event.Origin {
	p := l.passages[v.passage]
	return &event.Origin{Value: v.text, Source: *p.source, Setting: setting, Passage: excerpt(p.quote, v.text)}
}

// excerpt returns the part of a passage around a value.
func excerpt(passage, value string) string {
	const before, length = 140, 240
	at := strings.Index(strings.ToLower(passage), canonical(strings.ToLower(value)))
	prefix, suffix := "", ""
	if start := min(at, len(passage)) - before; start > 0 && len(passage) > length {
		_, passage, _ = strings.Cut(passage[start:], " ")
		prefix = "… "
	}
	if len(passage) > length {
		passage, suffix = passage[:max(strings.LastIndexByte(passage[:length], ' '), before)], " …"
	}
	return prefix + strings.ToValidUTF8(passage, "") + suffix
}
