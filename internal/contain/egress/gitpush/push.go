package gitpush

import "github.com/cordon/cordon/internal/base/grant"

// Push is a push that has been judged. Its text may be hostile.
type Push struct {
	Repository string
	// Refused says why it may not be sent, or is empty. Grants would lift that.
	Refused string
	Grants  []grant.Grant

	commands
	guard *Guard
	url   string
	done  map[string]bool // under guard.mu
}

// Updates returns what the push asks for. The caller must not change it.
func (p *Push) Updates() []Update { return p.updates }

// Tips returns the ids to which it sets refs.
func (p *Push) Tips() (ids []string) {
	for _, u := range p.updates {
		if u.To != "" {
			ids = append(ids, string(u.To))
		}
	}
	return ids
}

// Reported records the server's response. Only updates that the server confirms count as this run's.
func (p *Push) Reported(report []byte) {
	g, done := p.guard, p.accepted(report)
	for _, u := range p.updates {
		if at := (remoteRef{p.url, u.Ref}); done[u.Ref] {
			g.note(at, refMove{g.original(at, u.From), u.To})
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	p.done = done
}

// Confirmed reports whether the server has said that it carried out u.
func (p *Push) Confirmed(u Update) bool {
	p.guard.mu.Lock()
	defer p.guard.mu.Unlock()
	return p.done[u.Ref]
}

func (g *Guard) note(at remoteRef, m refMove) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.moved[at] = m; m.current == "" {
		delete(g.moved, at)
	}
}
