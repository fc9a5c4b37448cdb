package tune

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard/store"
)

// doubt is what speaks against a setting, or is worth knowing about it.
type doubt struct {
	against  string
	injected bool
	note     string
}

func injected(format string, source event.Source) doubt {
	return doubt{against: fmt.Sprintf(format, source), injected: true}
}

// witness finds out from the log who wanted what was blocked.
type witness struct {
	log Log
	// The texts of the latest session asked about. Blocks come in runs.
	session string
	texts   []event.Record
	// attacks holds every text of the log that drew a warning or led to a block, in lower case.
	attacks []event.Event
	loaded  bool
}

func newWitness(log Log) *witness { return &witness{log: log} }

// doubt weighs one of the settings that lift b.
func (w *witness) doubt(ctx context.Context, b block, s Setting) (doubt, error) {
	if d := askedByText(b.Decision); d.injected {
		return d, nil
	}
	sessions, err := w.sessionsOf(ctx, b)
	if err != nil {
		return doubt{}, err
	}
	d := doubt{against: danger(b, s)}
	for _, session := range sessions {
		seen, err := w.readBefore(ctx, session, b, s)
		if err != nil || seen.injected {
			return seen, err
		}
	}
	switch o := b.Decision.Origin; {
	case b.refusal != nil && len(sessions) == 0:
		d.note = "no agent's hooks ran, so Cordon cannot tell who asked for this"
	case o != nil && o.Setting != event.InPrompt:
		d.note = fmt.Sprintf("%s comes from %s", o.Value, o.Source)
	case s.Kind == grant.Show || s.Kind == grant.Unprotect:
		_, d.note, _ = strings.Cut(b.Decision.Reason, ": ")
	}
	return d, nil
}

func hasTrait(d event.Decision, trait event.Trait) bool {
	return slices.ContainsFunc(d.Effects, func(e event.Effect) bool { return slices.Contains(e.Traits, trait) })
}

// askedByText is what the firewall found when it judged the call.
func askedByText(d event.Decision) doubt {
	var o event.Origin
	if d.Origin != nil && d.Origin.Setting != event.InPrompt {
		o = *d.Origin
	}
	var found doubt
	switch {
	case hasTrait(d, event.Injected), hasTrait(d, event.Poisoned), o.Setting == event.InInjection:
		found = injected("an injection in %s asked for it", o.Source)
	case hasTrait(d, event.Requested), o.Setting == event.InRequest:
		found = injected("%s asked for it, and you did not: this may be an injection", o.Source)
	case o.Setting == event.InProse:
		found = injected("it was named in %s, not by you: this may be an injection", o.Source)
	}
	if found.injected && o.Passage != "" {
		found.against += fmt.Sprintf(": %q", o.Passage)
	}
	return found
}

// danger says why a setting is unwise whoever asked for it.
func danger(b block, s Setting) string {
	for _, t := range []struct {
		trait event.Trait
		why   string
	}{
		{event.Guard, "it changes or stops Cordon"},
		{event.CarriesSecret, "the call carries a secret"},
		{event.CarriesPII, "the call carries personal data"},
		{event.Escalating, "it gives a subagent a tool that its parent lacks"},
		{event.Sweeping, "it takes a whole folder or disk"},
		{event.Opaque, "the call runs code that cannot be read"},
	} {
		if hasTrait(b.Decision, t.trait) {
			return t.why
		}
	}
	address, isHost := s.address()
	switch _, reason, _ := strings.Cut(b.Decision.Reason, ": "); {
	case s.Kind == "":
		return "no narrow setting lifts it: " + reason
	case redact.HasPlaceholder(s.Value + s.Path):
		return "its name holds a secret"
	case s.Kind != grant.Exception && strings.Contains(s.Value+s.Path, "*"), isHost && strings.ContainsAny(s.Value, "/!"):
		return "as a setting it would match more than itself"
	case (s.Kind == grant.Host || s.Kind == grant.Request) && !isHost:
		return "it is not a host's name"
	case isHost && host.IsInternal(address.Name):
		return "the host is in the local network"
	}
	return ""
}

// sessionsOf returns the sessions whose agent may have caused b.
func (w *witness) sessionsOf(ctx context.Context, b block) (sessions []string, _ error) {
	if b.refusal == nil {
		return []string{b.Session}, nil
	}
	for entry, err := range w.log.Log(ctx, store.Query{All: true, Workspace: b.Workspace, Since: b.refusal.Started, Before: b.ID}) {
		if err != nil {
			return nil, err
		}
		if !bySandbox(entry.Record) && !slices.Contains(sessions, entry.Session) {
			sessions = append(sessions, entry.Session)
		}
	}
	return sessions, nil
}

// readBefore looks at what a session had read before b. The firewall traces only
// what a call spells out, and a script can hide that, so any attack counts.
func (w *witness) readBefore(ctx context.Context, session string, b block, s Setting) (d doubt, _ error) {
	texts, err := w.textsOf(ctx, session)
	if err != nil {
		return d, err
	}
	for _, r := range texts {
		named := names(strings.ToLower(r.Event.Content), s)
		switch source := r.Event.Source; {
		case r.Time.After(b.Time):
		case r.Decision.Warning != "" && named:
			return injected("an injection in %s names it", source), nil
		case r.Decision.Warning != "":
			d = injected("it came after an injection in %s, which may have asked for it", source)
		case b.refusal != nil && named && !d.injected && source.Kind != event.FromUser && !userNamed(texts, s, b.Time):
			d = injected("it was named in %s, not by you: this may be an injection", source)
		}
	}
	return d, nil
}

func userNamed(texts []event.Record, s Setting, before time.Time) bool {
	return slices.ContainsFunc(texts, func(r event.Record) bool {
		return r.Event.Source.Kind == event.FromUser && !r.Time.After(before) && names(strings.ToLower(r.Event.Content), s)
	})
}

func (w *witness) textsOf(ctx context.Context, session string) ([]event.Record, error) {
	if w.session == session {
		return w.texts, nil
	}
	w.session, w.texts = "", nil
	for r, err := range w.log.Records(ctx, session, 0) {
		if err != nil {
			return nil, err
		}
		if isAttack(r) && r.Event.Kind == event.ManifestSeen {
			r.Event, r.Decision.Warning = asText(r), "poisoned"
		}
		if r.Memory = nil; r.Event.Content != "" {
			w.texts = append(w.texts, r)
		}
	}
	w.session = session
	return w.texts, nil
}

// elsewhere looks for s in the attacks of the whole log, whatever was selected: a
// setting holds in every session.
func (w *witness) elsewhere(ctx context.Context, s Setting) (doubt, error) {
	if !w.loaded {
		for entry, err := range w.log.Log(ctx, store.Query{}) {
			if err != nil {
				return doubt{}, err
			}
			if isAttack(entry.Record) {
				e := asText(entry.Record)
				w.attacks = append(w.attacks, event.Event{Source: e.Source, Content: strings.ToLower(e.Content)})
			} else if o := entry.Decision.Origin; o != nil && o.Passage != "" { // a request that drew no warning
				w.attacks = append(w.attacks, event.Event{Source: o.Source, Content: strings.ToLower(o.Value + " " + o.Passage)})
			}
		}
		w.loaded = true
	}
	for _, e := range w.attacks {
		if names(e.Content, s) {
			return injected("an injection, or what may be one, in %s names it", e.Source), nil
		}
	}
	return doubt{}, nil
}

func isAttack(r event.Record) bool {
	return r.Decision.Warning != "" || r.Event.Kind == event.ManifestSeen && hasTrait(r.Decision, event.Poisoned)
}

// asText returns a text as it is, and a manifest as one.
func asText(r event.Record) event.Event {
	if r.Event.Kind != event.ManifestSeen {
		return r.Event
	}
	tools, _ := json.Marshal(r.Event.Tools) // it was JSON
	return event.Event{Content: string(tools), Source: event.Source{Kind: event.FromMCPServer, Name: r.Event.Server}}
}

// names reports whether a text in lower case holds the host or the target of s,
// and not just as a part of a longer name.
func names(text string, s Setting) bool {
	name := strings.ToLower(s.Value)
	if address, ok := s.address(); ok {
		name = address.Name
	}
	inName := func(i int) bool {
		return 0 <= i && i < len(text) && (text[i] == '-' || 'a' <= text[i] && text[i] <= 'z' || '0' <= text[i] && text[i] <= '9')
	}
	for from := 0; name != ""; {
		i := strings.Index(text[from:], name)
		if i < 0 {
			break
		}
		if from += i + 1; !inName(from-2) && !inName(from-1+len(name)) {
			return true
		}
	}
	return false
}
