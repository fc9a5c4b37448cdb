package gitpush

import "github.com/cordon/cordon/internal/base/grant"

// Push is a push that has been judged. Its text may be hostile.
type Push struct {
	Repository string
	// Refused says why it may not be sent, or is empty. Grants would let it.
	Refused string
	Grants  []grant.Grant

	orders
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

// Reported takes the server's answer. Until then an update is only a wish, and makes nothing the run's own.
func (p *Push) Reported(report []byte) {
	g, done := p.guard, p.accepted(report)
	for _, u := range p.updates {
		if at := (place{p.url, u.Ref}); done[u.Ref] {
			g.note(at, move{g.found(at, u.From), u.To})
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

func (g *Guard) note(at place, m move) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.moved[at] = m; m.put == "" {
		delete(g.moved, at)
	}
}
