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

// source finds where a block came from: the first text in the session, from the origin's source, that
// best matches the passage. With "whole" it gives more of that text.
func (c *console) source(r *request) (t traced, _ error) {
	block, err := c.entry(r)
	o := block.Decision.Origin
	if err != nil || o == nil {
		return t, err
	}
	best, size := absent, excerptSize
	if r.text("whole") != "" {
		size = wholeSize
	}
	for entry, err := range r.db.Log(r.Context(), store.Query{Session: block.Session, Exact: true, All: true, Before: block.ID + 1}) {
		if err != nil {
			return t, err
		}
		if sourceOf(entry.Event) != o.Source {
			continue
		}
		if at, match := locate(Text(entry.Event), *o); match > best {
			best, t.Source = match, new(stepOf(entry, size, at))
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
