package guard

import (
	"context"
	"slices"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/grant"
	"github.com/cordon/cordon/internal/firewall/effect"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard/pin"
)

// inspectList judges a page of a server's tools against its pins, and updates those.
func (g *Guard) inspectList(ctx context.Context, s *session, client, server string, page *Relay) (event.Decision, error) {
	pins, err := g.Store.Pins(ctx, pin.Owned(server, client))
	if err != nil {
		return event.Decision{}, err
	}
	list, err := pin.Compare(server, page.Definitions, pins, redact.New(g.Key))
	if err != nil {
		return event.Decision{}, err
	}
	d, err := s.handle.Inspect(ctx, list.Manifest)
	if err != nil {
		return d, err
	}
	err = g.Store.SavePins(ctx, list.Settle(d, client, time.Now().UTC()))
	if err == nil && page.Whole != nil {
		err = g.Store.SetUnlisted(ctx, pin.Owned(server, client), pin.Dropped(pins, page.Whole, redact.New(g.Key)))
	}
	return d, err
}

// needsRecall reports whether the pins may know better than the session of the tool that a relayed call names.
func (g *Guard) needsRecall(ctx context.Context, req Request, call event.Event) (bool, error) {
	if req.Relay.Unlisted {
		return true, nil
	}
	_, tool := effect.SplitTool(call)
	return g.Store.IsWithheld(ctx, pin.Owned(call.Server, req.Client), g.redact(tool)) // as when the user took its acceptance back
}

// recallList shows a session a server's tools as the pins have them now. A client
// may call from a list that it cached, and the user may have approved a tool since.
func (g *Guard) recallList(ctx context.Context, s *session, client, server string) error {
	pins, err := g.Store.Pins(ctx, pin.Owned(server, client))
	if err != nil || len(pins) == 0 {
		return err
	}
	list, err := pin.Compare(server, pin.Latest(pins), pins, redact.New(g.Key))
	if err == nil {
		_, err = s.handle.Inspect(ctx, list.Manifest)
	}
	return err
}

// Exemptions implements [pin.Exemptions] with the lasting entries of Grants.
type Exemptions struct {
	Grants  Grants
	service *Service
}

// Exemptions returns those that g's sessions follow.
func (g *Guard) Exemptions() Exemptions {
	if g.Service == nil {
		return Exemptions{Grants: Grants{Dirs: g.Dirs}}
	}
	return Exemptions{Grants{Dirs: g.Service.Dirs, Shared: g.Service.Shared}, g.Service}
}

// Set implements [pin.Exemptions].
func (e Exemptions) Set(ctx context.Context, exemption grant.Grant, holds bool) error {
	always := grant.Extent{Scope: grant.Always}
	all, err := e.Grants.List(ctx, always)
	if err != nil || slices.Contains(all, exemption) == holds {
		return err
	}
	change := e.Grants.Revoke
	if holds {
		change = e.Grants.Allow
	}
	if _, err = change(ctx, always, exemption); err == nil && e.service != nil {
		e.service.Refresh(ctx) // if this fails, the next one brings the change
	}
	return err
}
