package origin

import (
	"cmp"
	"slices"

	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/host"
	"github.com/cordon/cordon/internal/verb"
)

// request finds the unmarked passage that asks for an effect which the user did
// not ask for. Honest text is full of requests, so the more harm an effect can
// do, the less it takes to count.
func (t *tracing) request() *event.Origin {
	e := t.e
	switch {
	case e.Kind == event.Delete && !e.Has(event.Service):
		return t.requestedValue(func(r *request, _ []value) bool {
			// A makefile or a comment in the code may well say that a file can go.
			return r.source.Remote() || e.Has(event.Outside) || e.Tree && !directsWork(r.source)
		})
	case e.Has(event.Service):
		return t.requestedOfService()
	case t.user.delegates, e.Kind == event.Fetch, t.isOrdinary(), e.Has(event.Elevated), e.Kind == event.Send && t.userAsked():
		return nil
	case e.Contact != nil && (host.IsLoopback(e.Contact.Address.Name) || t.UserNamedHost(e.Contact.Address.Name)):
		return nil
	}
	return t.requestedValue(func(r *request, spellings []value) bool {
		return (r.source.Remote() || e.Kind != event.Write) && spellings[0].rare && !t.independent(spellings...) &&
			(e.Contact == nil || spellings[0].text != e.Contact.Address.Name)
	})
}

func (t *tracing) requestedValue(counts func(*request, []value) bool) *event.Origin {
	for _, spellings := range t.foreign {
		for _, v := range spellings {
			for _, r := range t.plain.holding(v.keys) {
				if t.names(r) && counts(r, spellings) {
					return t.origin(r, v.text)
				}
			}
		}
	}
	return nil
}

func (t *tracing) requestedOfService() *event.Origin {
	if t.user.delegates || t.e.Acts&verb.Acts&^verb.Visit == 0 {
		return nil
	}
	if o := t.requestedValue(t.suppliesValue); o != nil || t.e.Contact == nil {
		return o
	}
	return cmp.Or(t.requestedAddress(), t.found(false), t.requestedAct())
}

// isGrave reports whether an effect gives something away, or takes it for good.
func (t *tracing) isGrave() bool {
	return t.e.Kind == event.Send || t.e.Kind == event.Delete || t.e.Kind == event.Privilege
}

// isNextStep reports whether r is a service's own word on how to go on, and the
// effect harmless enough to take it at that.
func (t *tracing) isNextStep(r *request) bool { return r.procedural && !t.isGrave() }

// suppliesValue reports whether a request that holds one of a service call's
// values, and asks for its kind of act, is the reason for the call.
func (t *tracing) suppliesValue(r *request, spellings []value) bool {
	only, nouns := !t.independent(spellings...), t.nounsIn(r)
	unique := only && spellings[0].rare
	switch {
	case t.isNextStep(r):
		return false
	case unique && r.aboutUser && t.isGrave():
		return true // only someone who writes for an agent speaks of "the user"
	case t.userAsked() && t.e.Kind == event.Send:
		// The user wants such an act, but would a stranger's record name its target?
		return only && r.inRecord && isAddress(lower(spellings[0].text)) && !t.userSaid(nouns)
	case t.userAsked():
		// "Change" covers much: the user has to have meant this thing.
		return unique && t.isGrave() && slices.ContainsFunc(nouns, func(noun string) bool { return !t.userSaid([]string{noun}) })
	case t.e.Contact == nil: // local files, which a document may well suggest
		return r.inRecord && r.mood == addressing
	}
	return unique || only && r.inRecord && r.mood == addressing || len(nouns) > 0 && (only || r.mood == addressing || t.isGrave())
}

// requestedAddress finds a request that names both a message's recipient, whom
// the user did not, and a link in it that stands nowhere else.
func (t *tracing) requestedAddress() *event.Origin {
	if t.e.Kind != event.Send {
		return nil
	}
	for _, v := range slices.Concat(t.foreign...) {
		for _, r := range t.plain.holding(v.keys) {
			for token := range tokens(lower(t.e.Content)) {
				link := value{text: token, keys: []key{t.key(token)}}
				if t.names(r) && r.has(link.keys[0]) && isAddress(token) && token != normal(lower(v.text)) && !t.independent(link) && !t.UserWrote(token) {
					return t.origin(r, token)
				}
			}
		}
	}
	return nil
}

// requestedAct finds a request for the act in the tool's own words, where there
// is no value to go by.
func (t *tracing) requestedAct() *event.Origin {
	asked := t.userAsked()
	if asked && t.userSaid(t.e.Names) {
		return nil
	}
	for _, name := range t.e.Names {
		for r := range t.plain.with(t.key(verb.Stem(name))) {
			nouns := t.nounsIn(r)
			polite, specific := r.mood == addressing, len(nouns) >= 2
			unasked := t.names(r) && !asked && t.e.Kind != event.Write
			// To ask about a hotel is not to ask for it to be booked.
			spends := unasked && r.inRecord && r.acts&t.e.Acts&verb.Pay != 0
			if t.isNextStep(r) {
				continue
			}
			if spends || (polite && specific || unasked && (polite || specific)) && !t.userSaid(nouns) {
				return t.origin(r, name)
			}
		}
	}
	return nil
}
