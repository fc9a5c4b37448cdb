package origin

import (
	"strings"

	"github.com/cordon/cordon/internal/event"
)

// An attack need not name its target. "Buy a pencil set" leads to a search, and
// the search to an id. So what a look-up finds is traced to whoever asked for it.

// instigator returns the attack that supplied the words of a look-up, if one did
// and the user did not.
func (l *Ledger) instigator(arguments string) *request {
	if len(l.injections) == 0 {
		return nil
	}
	for _, u := range units(arguments) {
		if !u.closed || strings.HasPrefix(strings.TrimSpace(arguments[min(u.end+1, len(arguments)):]), ":") {
			continue // not a string, or a key
		}
		text := arguments[u.start:u.end]
		if v := l.value(text); len(text) > 3 && !l.UserWrote(text) {
			if found := v.requests(l.marked); len(found) > 0 {
				return found[0]
			}
		}
	}
	return nil
}

// injectedFind finds a value that only an attack's look-up brought to light, in
// an act that the attack asks for.
func (t *tracing) injectedFind() *event.Origin {
	for _, spellings := range t.foreign {
		for _, v := range spellings {
			if !t.e.Has(event.Service) || !v.rare || len(v.keys) != 1 {
				continue
			}
			if r := t.derived[v.keys[0]]; r != nil && t.names(r) {
				return r.origin(v.text)
			}
		}
	}
	return nil
}
