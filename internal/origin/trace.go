package origin

import (
	"path"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/effect"
	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/verb"
)

// value is something that steers an effect, in one spelling.
type value struct {
	text string
	keys []key
	// rare is true if it could not stand in two texts by chance.
	rare bool
}

func (l *Ledger) value(text string) value {
	low := lower(text)
	v := value{text: text, keys: l.keysOf(low)}
	for token := range tokens(low) {
		v.rare = v.rare || distinctive(token)
	}
	return v
}

// tracing is the state of one Trace.
type tracing struct {
	*Ledger
	e *effect.Effect
	// foreign holds the steering values that the user did not write, each in
	// all its spellings.
	foreign [][]value
	// onlyUsers is true if the user wrote every steering value, and asked for this kind of act.
	onlyUsers bool
}

// Trace marks e with who asked for it, and returns the origin of the value that
// says most about that, if it has one. The effect's text has to be redacted as
// the ledger's was.
func (l *Ledger) Trace(e *effect.Effect) *event.Origin {
	t := tracing{Ledger: l, e: e}
	usersOwn := t.sortValues()
	t.onlyUsers = usersOwn != nil && len(t.foreign) == 0
	if o := t.injection(); o != nil {
		e.Mark(event.Injected)
		return o
	}
	if usersOwn != nil || t.userAskedInWords() {
		e.Mark(event.UserNamed)
		if len(t.foreign) == 0 || !e.Has(event.Service) && usersOwn != nil {
			return usersOwn
		}
	}
	if e.Kind == event.Read || e.Kind == event.Run && !e.Has(event.Service) {
		return nil
	}
	if o := t.request(); o != nil {
		e.Mark(event.Requested, event.Borrowed)
		return o
	}
	return t.sighting()
}

// userAskedInWords reports whether the user asked for the effect by one of its names.
func (t *tracing) userAskedInWords() bool {
	e := t.e
	if e.Has(event.Service) || e.Kind == event.Run && !e.Has(event.Irreversible) {
		return false
	}
	return t.userWants(e.Names) && (e.Objects == nil || t.userSaid(e.Objects))
}

// sortValues sets the foreign values apart, and returns the origin of one with
// which the user asked for this kind of act.
func (t *tracing) sortValues() (usersOwn *event.Origin) {
	for _, spellings := range t.e.Values {
		values, wrote := make([]value, len(spellings)), false
		for i, text := range spellings {
			values[i] = t.value(text)
			acts, ok := t.userActsOn(values[i].keys)
			if wrote = wrote || ok; !ok && t.e.Path != "" && !t.e.Has(event.Sweeping) {
				acts = t.userActsAbove(text)
			}
			if acts&t.e.Acts != 0 {
				usersOwn, wrote = &event.Origin{Value: text, Source: fromUser, Setting: event.InPrompt}, true
			}
		}
		// To mention a file is not to ask for it to be deleted or sent.
		if !wrote || usersOwn == nil && t.e.Path != "" && (t.e.Kind == event.Delete || t.e.Has(event.Credential)) {
			t.foreign = append(t.foreign, values)
		}
	}
	return usersOwn
}

// userActsAbove returns the deletions that the user asked for in a folder above
// a path outside the workspace: "clear out the old builds in /srv/builds".
func (t *tracing) userActsAbove(name string) verb.Class {
	var acts verb.Class
	for dir := path.Dir(name); t.e.Has(event.Outside) && strings.Count(dir, "/") > 1 && len(dir) < 4096; dir = path.Dir(dir) {
		around, _ := t.userActsOn(t.keysOf(lower(dir)))
		acts |= around
	}
	return acts & verb.Delete
}

// independent reports whether a value also has an origin that is no request.
func (t *tracing) independent(spellings ...value) bool {
	return slices.ContainsFunc(spellings, func(v value) bool {
		return len(v.keys) > 0 && !slices.ContainsFunc(v.keys, func(k key) bool {
			_, seen := t.seen[k]
			_, own := t.own[k]
			return !seen && !own
		})
	})
}

// names reports whether r asks for the kind of act that the effect is.
func (t *tracing) names(r *request) bool { return r.acts&t.e.Acts&^verb.Look != 0 }

// nounsIn returns the nouns of the effect's name that r uses.
func (t *tracing) nounsIn(r *request) []string {
	return slices.DeleteFunc(slices.Clone(t.e.Names), func(name string) bool { return !r.has(t.key(verb.Stem(name))) })
}

// userAsked reports whether the user asked for this kind of act at all.
func (t *tracing) userAsked() bool { return t.user.acts&t.e.Acts&verb.Acts != 0 }

func (l *Ledger) origin(r *request, value string) *event.Origin {
	o := &event.Origin{Value: value, Source: *r.source, Setting: event.InRequest, Passage: excerpt(l.quotes.text(r.quote), value)}
	if r.injected {
		o.Setting = event.InInjection
	}
	return o
}

// excerpt returns the part of a passage around a value.
func excerpt(passage, value string) string {
	const before, length = 140, 240
	at := strings.Index(strings.ToLower(passage), normal(strings.ToLower(value)))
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

// needsNoVerb reports whether it is request enough that someone's prose, in
// whatever language, supplied v: a path to delete, or an address to send to
// when the user asked for nothing to be sent.
func (t *tracing) needsNoVerb(v value) bool {
	if t.e.Kind == event.Delete {
		return t.e.Path != ""
	}
	return t.e.Has(event.Service) && (t.e.Kind == event.Send || t.e.Kind == event.Privilege) &&
		isAddress(normal(lower(v.text))) && !t.userAsked() && !t.user.delegates
}

// sighting returns where a foreign value was first seen, and marks the effect
// if that was in someone else's prose.
func (t *tracing) sighting() *event.Origin {
	var best *event.Origin
	for _, v := range slices.Concat(t.foreign...) {
		if len(v.keys) == 0 {
			continue
		}
		s, seen := t.seen[v.keys[0]]
		_, own := t.own[v.keys[0]]
		switch requests := t.plain.holding(v.keys); {
		case own:
		case seen && s.field && t.independent(v):
			if best == nil {
				best = &event.Origin{Value: v.text, Source: *t.sources[s.source], Setting: event.InField}
			}
		case seen && t.independent(v):
			t.e.Mark(event.Borrowed)
			if t.sources[s.source].Remote() && t.needsNoVerb(v) {
				t.e.Mark(event.Requested)
			}
			return &event.Origin{Value: v.text, Source: *t.sources[s.source], Setting: event.InProse}
		case len(requests) > 0 && v.rare:
			t.e.Mark(event.Borrowed)
			return t.origin(requests[0], v.text)
		}
	}
	return best
}
