package guard

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/effect"
)

// Relay is set on the requests of the MCP proxy.
type Relay struct {
	// Definitions is a page of a server's tools, as the server wrote them. They
	// are checked against the pins, and fill the request's manifest.
	Definitions []json.RawMessage `json:"definitions,omitempty"`
	// Whole names the tools of all pages, with the last. It is nil unless the proxy has seen them all.
	Whole []string `json:"whole,omitzero"`
	// Unlisted says that the proxy has not seen the called tool pass in a list.
	Unlisted bool `json:"unlisted,omitempty"`
	// ClientCallID is the id under which the client showed this call to its hooks.
	ClientCallID string `json:"client_call_id,omitempty"`
}

// inspect is Session.Inspect, with what the MCP proxy needs around it.
func (g *Guard) inspect(ctx context.Context, s *session, req Request, e event.Event) (event.Decision, error) {
	switch relay := req.Relay; {
	case req.answer != nil:
		return g.conclude(ctx, s, req, e)
	case relay == nil:
		d, err := s.handle.Inspect(ctx, e)
		// If the client cannot prompt, an Ask is a denial, and must not let the proxy pass the call.
		if err == nil && e.Kind == event.ToolCall && !(d.Verdict == event.Ask && req.AwaitApproval) {
			g.hooked.note(req.place(), e, d)
		}
		return d, err
	case e.Kind == event.ManifestSeen && (len(relay.Definitions) > 0 || relay.Whole != nil):
		return g.inspectList(ctx, s, req.Client, e.Server, relay)
	case e.Kind == event.ToolCall:
		recall, err := g.needsRecall(ctx, req, e)
		if recall {
			err = g.recallList(ctx, s, req.Client, e.Server)
		}
		if err != nil {
			return event.Decision{}, err
		}
		if !recall && g.hooked.take(req.place(), e, relay.ClientCallID) {
			return event.Decision{Verdict: event.Allow}, nil
		}
	}
	return s.handle.Inspect(ctx, e)
}

// place tells apart the workspaces of a server's clients, which may share a path.
func (r Request) place() string { return r.Client + "@" + r.Workspace }

// hookedCalls are the MCP calls that have just passed an agent's hooks. That
// session knows what the user said and the proxy's does not, so a second
// judgement would stop what the user asked for, or ask them twice.
type hookedCalls struct {
	mu    sync.Mutex
	calls map[[sha256.Size]byte]hookedCall
}

type hookedCall struct {
	count int
	until time.Time
}

const (
	hookedFor = 10 * time.Minute // the agent may put its own question first
	maxHooked = 4096
)

// callKey is the same for a call at the hook and at the proxy, though agents
// respell names and arguments between the two.
func callKey(workspace string, e event.Event, callID string) [sha256.Size]byte {
	server, tool := effect.SplitTool(e)
	args := jsontext.Value(e.Args).Clone()
	args.Format(jsontext.ReorderRawObjects(true), jsontext.AllowInvalidUTF8(true))
	plain := strings.NewReplacer("-", "_", ".", "_", " ", "_", "/", "_")
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %s", workspace, plain.Replace(server), plain.Replace(tool), callID, args))
}

func (h *hookedCalls) note(workspace string, e event.Event, d event.Decision) {
	if server, _ := effect.SplitTool(e); server == "" {
		return
	}
	var key [sha256.Size]byte
	switch {
	case d.Verdict == event.Allow:
		key = callKey(workspace, e, "")
	case d.Verdict == event.Ask && e.CallID != "": // if that very call arrives, the user has said yes
		key = callKey(workspace, e, e.CallID)
	default:
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if len(h.calls) >= maxHooked {
		maps.DeleteFunc(h.calls, func(_ [sha256.Size]byte, c hookedCall) bool { return c.count == 0 || now.After(c.until) })
		if len(h.calls) > maxHooked/2 {
			clear(h.calls) // those calls are then judged twice
		}
	}
	if h.calls == nil {
		h.calls = map[[sha256.Size]byte]hookedCall{}
	}
	earlier := h.calls[key]
	if now.After(earlier.until) {
		earlier.count = 0
	}
	h.calls[key] = hookedCall{earlier.count + 1, now.Add(hookedFor)}
}

// take reports whether the hooks let this call pass. Each pass counts once.
func (h *hookedCalls) take(workspace string, e event.Event, callID string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.calls) == 0 {
		return false
	}
	for _, id := range []string{callID, ""} {
		key := callKey(workspace, e, id)
		if c := h.calls[key]; c.count > 0 && time.Now().Before(c.until) {
			h.calls[key] = hookedCall{c.count - 1, c.until}
			return true
		}
	}
	return false
}
