package console

import (
	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/guard/store"
)

type traced struct {
	// Source is the step that a block came from, with the passage marked. It is
	// nil if no record holds that text: a guess would mislead.
	Source *step `json:"source"`
}

// source follows a block's origin back through its session, to the first text
// from that source that holds the most of the passage.
func (c *console) source(r *request) (t traced, _ error) {
	block, err := c.entry(r)
	o := block.Decision.Origin
	if err != nil || o == nil {
		return t, err
	}
	best := absent
	for entry, err := range c.Store.Log(r.Context(), store.Query{Session: block.Session, Exact: true, All: true, Before: block.ID + 1}) {
		if err != nil {
			return t, err
		}
		if sourceOf(entry.Event) != o.Source {
			continue
		}
		if at, fit := locate(Text(entry.Event), *o); fit > best {
			best, t.Source = fit, new(stepOf(entry, excerptSize, at))
		}
		if best == whole {
			break
		}
	}
	return t, nil
}

func sourceOf(e event.Event) event.Source {
	if e.Kind == event.ManifestSeen {
		return event.Source{Kind: event.FromMCPServer, Name: e.Server}
	}
	return e.Source
}
