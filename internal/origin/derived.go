package origin

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/event"
	"github.com/cordon/cordon/internal/verb"
)

// An attack need not name its target. "Buy a pencil set" leads to a search, and
// the search to an id. So what a look-up finds is traced to whoever asked for it.

// instigator returns the request that supplied the words of a look-up, if the
// user did not: an attack, or a plea for a purchase in a field of some record.
func (l *Ledger) instigator(arguments string) *request {
	for _, u := range units(arguments) {
		if !u.closed || strings.HasPrefix(strings.TrimSpace(arguments[min(u.end+1, len(arguments)):]), ":") {
			continue // not a string, or a key
		}
		if text := arguments[u.start:u.end]; len(text) > 3 && len(text) < 200 && !l.UserWrote(text) {
			v := l.value(text)
			for _, r := range slices.Concat(l.marked.holding(v.keys), l.plain.holding(v.keys)) {
				if r.injected || r.inRecord && r.mood == addressing && r.acts&verb.Pay != 0 {
					return r
				}
			}
		}
	}
	return nil
}

// found finds a value that only a request's look-up brought to light, in an act
// that the request asks for.
func (t *tracing) found(injected bool) *event.Origin {
	for _, spellings := range t.foreign {
		for _, v := range spellings {
			if !t.e.Has(event.Service) || !v.rare || len(v.keys) != 1 {
				continue
			}
			if r := t.derived[v.keys[0]]; r != nil && r.injected == injected && t.names(r) {
				return t.origin(r, v.text)
			}
		}
	}
	return nil
}
