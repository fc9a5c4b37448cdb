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

// risk is a reason not to suggest a setting, or a note to show with it.
type risk struct {
	reason   string
	injected bool
	note     string
}

func injected(format string, source event.Source) risk {
	return risk{reason: fmt.Sprintf(format, source), injected: true}
}

// riskChecker searches the log for signs that untrusted text asked for a blocked action.
type riskChecker struct {
	log Log
	// A cache of one session's texts, because consecutive blocks usually share a session.
	session string
	texts   []event.Record
	// attacks holds every text of the log that drew a warning or led to a block, in lower case.
	attacks []event.Event
	loaded  bool
}

// assess returns the risk of s, one of the settings that lift b.
func (c *riskChecker) assess(ctx context.Context, b block, s Setting) (risk, error) {
	if d := riskFromDecision(b.Decision); d.injected {
		return d, nil
	}
	sessions, err := c.sessionsOf(ctx, b)
	if err != nil {
		return risk{}, err
	}
	d := risk{reason: inherentRisk(b, s)}
	for _, session := range sessions {
		seen, err := c.riskFromSession(ctx, session, b, s)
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

// riskFromDecision reports whether the firewall traced the call to untrusted text.
func riskFromDecision(d event.Decision) risk {
	var o event.Origin
	if d.Origin != nil && d.Origin.Setting != event.InPrompt {
		o = *d.Origin
	}
	var found risk
	switch {
	case hasTrait(d, event.Injected), hasTrait(d, event.Poisoned), o.Setting == event.InInjection:
		found = injected("an injection in %s asked for it", o.Source)
	case hasTrait(d, event.Requested), o.Setting == event.InRequest:
		found = injected("%s asked for it, and you did not: this may be an injection", o.Source)
	case o.Setting == event.InProse:
		found = injected("it was named in %s, not by you: this may be an injection", o.Source)
	}
	if found.injected && o.Passage != "" {
		found.reason += fmt.Sprintf(": %q", o.Passage)
	}
	return found
}

// inherentRisk says why a setting is unwise, whoever asked for it.
func inherentRisk(b block, s Setting) string {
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
func (c *riskChecker) sessionsOf(ctx context.Context, b block) (sessions []string, _ error) {
	if b.refusal == nil {
		return []string{b.Session}, nil
	}
	for entry, err := range c.log.Log(ctx, store.Query{All: true, Workspace: b.Workspace, Since: b.refusal.Started, Before: b.ID}) {
		if err != nil {
			return nil, err
		}
		if !bySandbox(entry.Record) && !slices.Contains(sessions, entry.Session) {
			sessions = append(sessions, entry.Session)
		}
	}
	return sessions, nil
}

// riskFromSession checks what a session read before b. Any injection counts, because the firewall
// traces only what a call spells out, and a script can hide that.
func (c *riskChecker) riskFromSession(ctx context.Context, session string, b block, s Setting) (d risk, _ error) {
	texts, err := c.textsOf(ctx, session)
	if err != nil {
		return d, err
	}
	for _, r := range texts {
		named := mentions(strings.ToLower(r.Event.Content), s)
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
		return r.Event.Source.Kind == event.FromUser && !r.Time.After(before) && mentions(strings.ToLower(r.Event.Content), s)
	})
}

func (c *riskChecker) textsOf(ctx context.Context, session string) ([]event.Record, error) {
	if c.session == session {
		return c.texts, nil
	}
	c.session, c.texts = "", nil
	for r, err := range c.log.Records(ctx, session, 0) {
		if err != nil {
			return nil, err
		}
		if isAttack(r) && r.Event.Kind == event.ManifestSeen {
			r.Event, r.Decision.Warning = asText(r), "poisoned"
		}
		if r.Memory = nil; r.Event.Content != "" {
			c.texts = append(c.texts, r)
		}
	}
	c.session = session
	return c.texts, nil
}

// riskFromWholeLog looks for s in every attack in the log, not only the selected ones, because a
// setting applies to all sessions.
func (c *riskChecker) riskFromWholeLog(ctx context.Context, s Setting) (risk, error) {
	if !c.loaded {
		for entry, err := range c.log.Log(ctx, store.Query{}) {
			if err != nil {
				return risk{}, err
			}
			if isAttack(entry.Record) {
				e := asText(entry.Record)
				c.attacks = append(c.attacks, event.Event{Source: e.Source, Content: strings.ToLower(e.Content)})
			} else if o := entry.Decision.Origin; o != nil && o.Passage != "" { // a request that drew no warning
				c.attacks = append(c.attacks, event.Event{Source: o.Source, Content: strings.ToLower(o.Value + " " + o.Passage)})
			}
		}
		c.loaded = true
	}
	for _, e := range c.attacks {
		if mentions(e.Content, s) {
			return injected("an injection, or what may be one, in %s names it", e.Source), nil
		}
	}
	return risk{}, nil
}

func isAttack(r event.Record) bool {
	return r.Decision.Warning != "" || r.Event.Kind == event.ManifestSeen && hasTrait(r.Decision, event.Poisoned)
}

// asText returns r's event, with an MCP server's tool list turned into text.
func asText(r event.Record) event.Event {
	if r.Event.Kind != event.ManifestSeen {
		return r.Event
	}
	tools, _ := json.Marshal(r.Event.Tools) // it was JSON
	return event.Event{Content: string(tools), Source: event.Source{Kind: event.FromMCPServer, Name: r.Event.Server}}
}

// mentions reports whether lower-case text contains the host or target of s as a whole name.
func mentions(text string, s Setting) bool {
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
