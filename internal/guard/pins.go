package guard

import (
	"context"
	"encoding/json"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard/pin"
)

// inspectList judges a page of a server's tools against its pins, and updates those.
func (g *Guard) inspectList(ctx context.Context, s *session, client, server string, definitions []json.RawMessage) (event.Decision, error) {
	pins, err := g.Store.Pins(ctx, pin.Owned(server, client))
	if err != nil {
		return event.Decision{}, err
	}
	list, err := pin.Compare(server, definitions, pins, redact.New(g.Key))
	if err != nil {
		return event.Decision{}, err
	}
	d, err := s.handle.Inspect(ctx, list.Manifest)
	if err != nil {
		return d, err
	}
	if changed := list.Settle(d, client, time.Now().UTC()); len(changed) > 0 {
		err = g.Store.SavePins(ctx, changed)
	}
	return d, err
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
