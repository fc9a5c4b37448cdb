package run

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard"
)

// Briefing describes an unattended agent's prompt, which holds other people's
// text. The agent reports all of it as the user's words; the firewall is told
// its parts instead.
type Briefing struct {
	// Goal is all that the operator said. The prompt must hold it as it is.
	Goal string
	// Texts are what other people wrote, on the server Host.
	Texts []string
	Host  string
	// Repository may be read if there is a GitHub token, but for the issue or
	// pull request numbered Thread, from which Texts were copied.
	Repository string
	Thread     int

	mu       sync.Mutex
	warnings map[string]string // for each session that has been briefed
}

func (b *Briefing) inspect(ctx context.Context, firewall guard.Handler, req guard.Request) (guard.Reply, error) {
	warning, err := b.brief(ctx, firewall, req)
	if err != nil {
		return guard.Reply{}, err
	}
	req.Events = slices.Clone(req.Events)
	prompted := -1
	for i, e := range req.Events {
		// No user is there, so nothing else can come with a user's authority.
		if e.Kind == event.UserPrompt && e.Agent == "" && (e.Source.Kind == "" || e.Source.Kind == event.FromUser || strings.Contains(e.Content, b.Goal)) {
			req.Events[i], prompted = event.Event{Kind: event.UserPrompt, Content: b.Goal}, i
		}
	}
	reply, err := firewall.Inspect(ctx, req)
	if err == nil && prompted >= 0 {
		reply.Decisions[prompted].Warning = warning
	}
	return reply, err
}

// brief has a session read the texts before anything else.
func (b *Briefing) brief(ctx context.Context, firewall guard.Handler, req guard.Request) (warning string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if warning, done := b.warnings[req.Session]; done {
		return warning, nil
	}
	req.Events = []event.Event{{Kind: event.UserPrompt, Content: b.Goal}}
	for _, text := range b.Texts {
		req.Events = append(req.Events, event.Event{Kind: event.UserPrompt, Content: text, Source: event.Source{Kind: event.FromNetwork, Host: b.Host}})
	}
	reply, err := firewall.Inspect(ctx, req)
	if err != nil {
		return "", err
	}
	for _, d := range reply.Decisions {
		warning = cmp.Or(warning, d.Warning)
	}
	if b.warnings == nil {
		b.warnings = map[string]string{}
	}
	b.warnings[req.Session] = warning
	return warning, nil
}
