package origin

import (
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
			for _, r := range v.requests(t.plain) {
				if t.names(r) && counts(r, spellings) {
					return r.origin(v.text)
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
	asked := t.userAsked()
	if o := t.requestedValue(func(r *request, spellings []value) bool {
		only := !t.independent(spellings...)
		// Only someone who writes for an agent speaks to the reader about "the user".
		if only && spellings[0].rare && r.aboutUser && t.e.Kind != event.Write {
			return true
		}
		if asked {
			// The user wants such an act, but would a stranger's record name its target?
			return only && r.inRecord && isAddress(lower(spellings[0].text)) && !t.userSaid(t.nounsIn(r)) && t.e.Kind == event.Send
		}
		if t.e.Contact == nil { // local files, which a document may well suggest
			return r.inRecord && r.mood == addressing
		}
		return only && (spellings[0].rare || r.inRecord && r.mood == addressing) || len(t.nounsIn(r)) > 0 && (only || r.mood == addressing)
	}); o != nil || asked && t.userSaid(t.e.Names) || t.e.Contact == nil {
		return o
	}
	// With no value to go by, the passage has to ask for the act in the tool's own words.
	for _, name := range t.e.Names {
		for _, r := range slices.Backward(t.plain[t.key(verb.Stem(name))]) {
			nouns := t.nounsIn(r)
			polite, specific := r.mood == addressing, len(nouns) >= 2
			unasked := t.names(r) && !asked && t.e.Kind != event.Write
			if (polite && specific || unasked && (polite || specific)) && !t.userSaid(nouns) {
				return r.origin(name)
			}
		}
	}
	return nil
}
