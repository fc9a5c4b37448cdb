package origin

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/effect"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// value is one spelling of something that steers an effect, such as a path or a recipient.
type value struct {
	text string
	keys []key
	// rare is true if it is unlikely to appear in two texts by chance.
	rare bool
	occurrence
}

func (l *Ledger) value(text string) value {
	low := lower(text)
	all := slices.Collect(tokens(low))
	v := value{text: text, keys: l.keysOf(low), rare: slices.ContainsFunc(all, distinctive)}
	if v.occurrence = l.commonOccurrence(v.keys); len(all) > 1 {
		whole := l.seen[l.key(strings.Join(all, " "))]
		v.in = v.in&^(inField|viaSearch) | whole.in
		v.passage, v.near = max(v.passage, whole.passage), v.near|whole.near
	}
	return v
}

// tracer is the state of one Trace.
type tracer struct {
	*Ledger
	e *effect.Effect
	// external holds the steering values that are not the user's, each in all its spellings.
	external [][]value
	// isForbidden is true if the user forbade this act on one of the values, and isMentioned if they only spoke of one.
	isForbidden, isMentioned bool
	// targets counts the values that the user or the operator named as targets, without ordering this act.
	targets int
}

// Trace adds to e the traits that say who asked for it, and returns the origin of the
// value that best explains them, or nil. The effect's text must be redacted with the
// same key as the ledger's.
func (l *Ledger) Trace(e *effect.Effect) *event.Origin {
	t := tracer{Ledger: l, e: e}
	ordered := t.classifyValues()
	if v, o := t.injection(); o != nil {
		e.Mark(event.Injected)
		if e.Has(event.Service) && (!isAddress(canonical(lower(v.text))) || v.isIndependent()) {
			e.Mark(event.Ambiguous, event.Borrowed, event.Requested)
		}
		return o
	}
	if ordered != nil || t.orderedByName() {
		e.Mark(event.UserNamed)
		if !e.Has(event.Service) && (len(t.external) == 0 || ordered != nil) {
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
	if o := t.markBorrowed(); o != nil {
		return o
	}
	if unasked && e.Has(event.Service) && t.latest != 0 {
		return &event.Origin{Source: *t.passages[t.latest].source, Setting: event.InProse}
	}
	return cmp.Or(ordered, t.field())
}

// orderedByName reports whether the user ordered a command's effect by one of its names.
func (t *tracer) orderedByName() bool {
	e := t.e
	if e.Has(event.Service) || e.Kind == event.Run && !e.Has(event.Irreversible) {
		return false
	}
	return !t.isForbidden && !t.isMentioned && t.userOrdered(e.Names) && (e.Objects == nil || t.UserMentions(e.Objects...))
}

// classifyValues collects the external values, and returns the origin of a value on which the user ordered this act.
func (t *tracer) classifyValues() (ordered *event.Origin) {
	e := t.e
	for _, spellings := range e.Values {
		var values []value
		var said mention
		for _, text := range spellings {
			values = append(values, t.value(text))
			s := t.mentionOf(values[len(values)-1].keys)
			if !s.written && e.Path != "" && !e.Has(event.Sweeping) && e.Has(event.Outside) {
				s = t.mentionOfParents(text)
			}
			said = said.with(s)
		}
		t.isMentioned = t.isMentioned || said.written && !said.inOrder && said.ordered == 0
		if said.isTarget || isRecipient(e, spellings[0]) && said.inOrder && said.ordered&^(verb.Change|verb.Other) == 0 {
			t.targets++
		}
		switch {
		case said.forbidden&e.Acts != 0:
			t.external, t.isForbidden = append(t.external, values), true
		case said.ordered&e.Acts != 0:
			ordered = &event.Origin{Value: spellings[0], Source: event.Source{Kind: event.FromUser}, Setting: event.InPrompt}
		// Mentioning a file does not authorise deleting or sending it, and a small number may mean anything.
		case !said.written || !values[0].rare && strings.Trim(spellings[0], "0123456789") == "" && (!said.inOrder || t.releaseWords() == nil) ||
			e.Path != "" && (e.Kind == event.Delete || e.Has(event.Credential)):
			t.external = append(t.external, values)
		}
	}
	return ordered
}

// mentionOfParents returns what the user ordered deleted, or forbade, for a path or the
// folders above it: "clear out the old builds in /srv/builds, except nightly".
func (t *tracer) mentionOfParents(name string) (all mention) {
	for ; strings.Count(name, "/") > 1 && len(name) < 4096; name = path.Dir(name) {
		s := t.mentionOf(t.keysOf(lower(name)))
		all.ordered |= s.ordered & verb.Delete
		all.forbidden |= s.forbidden | t.mentionOf(t.keysOf(lower(path.Base(name)))).forbidden
	}
	return all
}

// act returns the kinds of verb that would order the effect. "Send" does not cover a payment.
func (t *tracer) act() verb.Class {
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

func (t *tracer) isRisky() bool {
	return t.e.Kind == event.Send || t.e.Kind == event.Delete || t.e.Kind == event.Privilege || t.e.Kind == event.Persist || t.releaseWords() != nil
}

// releaseWords returns the words in a tool's name that show that its write affects other people.
func (t *tracer) releaseWords() (words []string) {
	for _, name := range t.e.Names {
		if t.e.Kind == event.Write && t.e.Has(event.Service) && oneOf(name, "merge", "deploy", "deployment", "release", "approve") {
			words = append(words, name)
		}
	}
	return words
}

// isUnasked reports whether the effect is risky, follows free text, and is of a kind that
// the user never ordered. It is false if no prompt was seen, since then nobody can tell.
func (t *tracer) isUnasked() bool {
	e := t.e
	switch {
	case t.isForbidden && t.isRisky():
		return true
	case t.latest == 0 || t.user.count == 0 || t.isOrderedKind():
		return false
	case !t.isRisky():
		return e.Kind == event.Write && (e.Acts&verb.Pay != 0 || t.user.kinds == 0 && t.isNamedInRecord())
	case e.Acts&verb.Pay != 0:
		return true
	case e.Contact != nil && len(e.Contact.Recipients) > 0:
		return t.targets < len(e.Contact.Recipients)
	}
	return t.targets == 0 || len(t.external) > 0
}

// isNamedInRecord reports whether a record's free text asks for this act in two words of the
// tool's name. Most writes are only tools of unknown purpose, so they need this evidence.
func (t *tracer) isNamedInRecord() bool {
	return len(slices.DeleteFunc(slices.Clone(t.e.Names), func(name string) bool {
		v := t.value(name)
		return v.in&inRecordText == 0 || v.near&t.act() == 0 || t.UserMentions(name)
	})) >= 2
}

// isOrderedKind reports whether the user ordered this kind of act, on any target.
// An order to buy or book also covers the writes that it takes.
func (t *tracer) isOrderedKind() bool {
	if t.user.agrees {
		return true
	} else if words := t.releaseWords(); words != nil {
		return t.userOrdered(append(words, "ship", "land"))
	}
	return t.user.kinds&t.act() != 0 || t.act()&verb.Change != 0 && t.user.kinds&verb.Pay != 0
}

// markBorrowed marks an effect that free text steers, and returns the most serious such origin.
func (t *tracer) markBorrowed() (o *event.Origin) {
	for _, spellings := range append(t.external, t.linksSent()...) {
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

// isBorrowed reports whether free text is the only source of v. A field that also holds v
// does not count if the text names this act and either led to that field or asks to delete it.
func (t *tracer) isBorrowed(v value) bool {
	namesAct := v.near&t.act() != 0
	switch {
	case v.in&byAgent != 0:
		return false
	case v.in&viaSearch != 0 && namesAct:
		return true
	case v.in&inField != 0:
		return namesAct && v.in&inText != 0 && t.e.Kind == event.Delete
	}
	// A common word or a small number appears in any long text by chance.
	isSpecific := v.rare || t.e.Kind == event.Delete || t.releaseWords() != nil && strings.Trim(v.text, "0123456789") == "" ||
		isRecipient(t.e, v.text) || namesAct && t.isRisky()
	return v.in&inText != 0 && isSpecific
}

// isRequested reports whether the text that supplied v is not entitled to steer this effect.
func (t *tracer) isRequested(v value) bool {
	e := t.e
	switch fromOthers := v.in&inRemoteText != 0 || v.in&inFileText != 0 && e.Kind != event.Write; {
	case e.Has(event.Service):
		redirects := isRecipient(e, v.text) && isAddress(lower(v.text))
		return t.isRisky() || e.Kind == event.Write && t.act() != 0 && (e.Acts&verb.Pay != 0 || redirects || !t.isOrderedKind())
	case e.Kind == event.Delete && v.near&verb.Delete != 0: // a makefile may well say that a file can go
		return v.in&inRemoteText != 0 || e.Has(event.Outside) || e.Tree && v.in&inFileText != 0
	case e.Kind == event.Delete:
		return v.in&inRemoteText != 0 && (v.rare || e.Tree)
	case !fromOthers, !v.rare, v.in&inLocalText != 0:
		return false
	}
	// A new host by itself is left to the rule unknown-host.
	c := e.Contact
	return c == nil || v.text != c.Address.Name && !host.IsLoopback(c.Address.Name) && !t.UserSendsToHost(c.Address.Name)
}

// linksSent returns the links in a message to an external recipient that came from
// a result and that the agent has not opened.
func (t *tracer) linksSent() (links [][]value) {
	if t.e.Kind != event.Send || !t.e.Has(event.Service) || len(t.external) == 0 {
		return nil
	}
	for token := range tokens(lower(t.e.Content)) {
		if isHostName(hostOf(token)) && !t.UserWrote(token) {
			if v := t.value(token); v.in&(asLink|asPostedLink) != 0 && v.in&usedInCall == 0 {
				v.supplied &= delegatedActs(v.supplied) // a user who points to a page does not vouch for its links
				links = append(links, []value{v})
			}
		}
	}
	return links
}

func isRecipient(e *effect.Effect, text string) bool {
	return e.Contact != nil && (slices.Contains(e.Contact.Recipients, text) || len(e.Contact.Recipients) > 0 && strings.HasPrefix(text, "REDACTED_"))
}

// isWorkspaceWork reports whether the effect is work within the workspace.
func (t *tracer) isWorkspaceWork() bool {
	return t.e.Argv != nil || t.e.Path != "" && !t.e.Has(event.Outside) && (t.e.Kind == event.Write || t.e.Has(event.Disposable))
}

// field returns the origin of an external value that was a whole field.
func (t *tracer) field() *event.Origin {
	for _, v := range slices.Concat(t.external...) {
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
