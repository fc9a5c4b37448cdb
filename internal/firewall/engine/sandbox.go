package engine

import (
	"context"
	"slices"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/host"
	"github.com/cordon/cordon/internal/firewall/effect"
	"github.com/cordon/cordon/internal/firewall/policy"
)

// Sandbox is what contains the agent. It is asked at each call, since the user can widen it while it runs.
type Sandbox interface {
	// Openings returns the ways out of it.
	Openings() policy.Openings
	// Refuses reports whether it lets no connection reach a host unless the user agrees.
	Refuses(host.Address) bool
	// Save takes an undo point before a loss, and reports whether that holds all at an absolute path.
	Save(path, loss string) bool
}

type sandboxKey struct{}

// WithSandbox has events judged as coming from inside a sandbox. It is no field of an
// event, a request or the public options, so that only who made the sandbox can say so.
func WithSandbox(ctx context.Context, s Sandbox) context.Context {
	return context.WithValue(ctx, sandboxKey{}, s)
}

// markContained marks the effects that the sandbox keeps from doing lasting harm.
func (d *deciding) markContained(subjects []*subject) {
	if d.recorded != nil {
		for _, s := range subjects {
			if slices.Contains(d.recorded.Memory.Contained, containedKey(s)) {
				s.Mark(event.Contained)
			}
		}
		return
	}
	sandbox, ok := d.ctx.Value(sandboxKey{}).(Sandbox)
	if !ok {
		return
	}
	const most = 32 // each may cost a scan of the workspace
	for _, s := range subjects {
		if len(d.Memory.Contained) < most && !s.Elsewhere && d.covers(sandbox, s) {
			s.Mark(event.Contained)
			d.Memory.Contained = append(d.Memory.Contained, containedKey(s))
		}
	}
}

func containedKey(s *subject) string { return string(s.Kind) + " " + s.Target }

func (d *deciding) covers(sandbox Sandbox, s *subject) bool {
	switch {
	case s.Has(event.Opaque):
		if s.Kind != event.Run || !sandbox.Openings().None() {
			return false
		}
		d.save(sandbox, s, d.place.InWorkspace(".")) // like any script, it may run without a point of its own
		return true
	case s.Has(event.UnknownHost) && s.Contact.Address.Name == "": // it may be any that is open
		return sandbox.Openings().None()
	case s.Has(event.UnknownHost):
		return !sandbox.Openings().Network && sandbox.Refuses(s.Contact.Address)
	case !s.Has(event.Irreversible) || s.Site == effect.Site{}:
		return false
	case s.Site.Server: // its files may be the workspace's
		return !sandbox.Openings().MayReachData(s.Site.Port) && d.save(sandbox, s, d.place.InWorkspace("."))
	}
	return d.save(sandbox, s, s.Site.Path)
}

func (d *deciding) save(sandbox Sandbox, s *subject, path string) bool {
	return d.place.Holds(path) && sandbox.Save(d.place.Key(path), describe(s))
}
