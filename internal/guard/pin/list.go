package pin

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/redact"
	"github.com/cordon/cordon/internal/guard/store"
)

// maxTools is how many tools of one server can be pinned.
const maxTools = 5000

// List is one page of a server's tools, compared with the server's pins.
type List struct {
	// Manifest is the event by which the firewall judges the page.
	Manifest event.Event

	pins   map[string]store.Pin
	offers []offer
}

// offer is a definition as it would be stored.
type offer struct {
	tool       string
	definition json.RawMessage
}

// Compare checks definitions against the pins of server.
func Compare(server string, definitions []json.RawMessage, pins []store.Pin, redactor *redact.Redactor) (*List, error) {
	l := &List{Manifest: event.Event{Kind: event.ManifestSeen, Server: server, Screen: new(event.Screen)}, pins: map[string]store.Pin{}}
	expected := map[string]json.RawMessage{}
	for _, p := range pins {
		l.pins[p.Tool], expected[p.Tool] = p, p.Pinned
	}
	for i, definition := range definitions {
		tool, pinned, err := read(definition)
		if err != nil {
			return nil, err
		}
		o := offer{redactor.Text(tool.Name), redactor.JSON(pinned)}
		if len(expected[o.tool]) == 0 {
			expected[o.tool] = o.definition // which a second tool of this name must then equal
		} else if !same(expected[o.tool], o.definition) {
			l.Manifest.Screen.Changed = append(l.Manifest.Screen.Changed, i)
		}
		if len(expected) > maxTools || i >= maxTools {
			return nil, fmt.Errorf(`%s has listed more than %d tools; "cordon pins forget" drops those of the past`, server, maxTools)
		}
		l.Manifest.Tools, l.offers = append(l.Manifest.Tools, tool), append(l.offers, o)
	}
	return l, nil
}

// Latest returns each tool as its server last offered it.
func Latest(pins []store.Pin) (definitions []json.RawMessage) {
	for _, p := range pins {
		if definition := latest(p); len(definition) > 0 {
			definitions = append(definitions, definition)
		}
	}
	return definitions
}

// Dropped names the tools of pins that were in their server's last list, and are not in whole.
func Dropped(pins []store.Pin, whole []string, redactor *redact.Redactor) (tools []string) {
	listed := map[string]bool{}
	for _, name := range whole {
		listed[redactor.Text(name)] = true
	}
	for _, p := range pins {
		if !p.Unlisted && !listed[p.Tool] {
			tools = append(tools, p.Tool)
		}
	}
	return tools
}

// Settle returns the pins that change, given the decision on Manifest: a tool
// that passed is pinned, and one that was stopped is on offer, with the rule as Why.
// They belong to client, which is empty outside a server.
func (l *List) Settle(d event.Decision, client string, now time.Time) (changed []store.Pin) {
	stopped := map[int]string{}
	for _, s := range d.Stopped {
		stopped[s.Index] = s.Rule
	}
	next := map[string]store.Pin{}
	var order []string
	for i, o := range l.offers {
		p, seen := next[o.tool]
		if !seen {
			p = store.Pin{Server: Owned(l.Manifest.Server, client), Tool: o.tool, Client: client, Pinned: l.pins[o.tool].Pinned, Time: now}
			order = append(order, o.tool)
		}
		if rule, ok := stopped[i]; ok {
			p.Offered, p.Why = o.definition, rule
		} else {
			p.Pinned = o.definition
		}
		next[o.tool] = p
	}
	for _, tool := range order {
		old, p := l.pins[tool], next[tool]
		if old.Unlisted || !same(old.Pinned, p.Pinned) || !same(old.Offered, p.Offered) || Withheld(p) && old.Why != p.Why {
			changed = append(changed, p)
		}
	}
	return changed
}
