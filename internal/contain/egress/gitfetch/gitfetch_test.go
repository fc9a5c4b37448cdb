package gitfetch

import (
	"slices"
	"strings"
	"testing"
)

func FuzzNothingOfTheClientsGoesOut(f *testing.F) {
	id, other := strings.Repeat("a", 40), strings.Repeat("b", 40)
	f.Add(packets("command=fetch", "agent=loot", "server-option=loot") + delimiter + packets("want "+id, "have "+other, "filter sparse:oid=loot", "done") + flush)
	f.Add(packets("command=ls-refs") + delimiter + packets("ref-prefix HEAD", "ref-prefix loot") + flush)
	f.Add(packets("want "+id+" thin-pack agent=loot", "deepen 1") + flush + packets("have "+other, "done"))
	f.Add(packets("want "+id, "shallow "+other) + flush)
	words := slices.Concat(options, strings.Fields("command=fetch command=ls-refs want shallow deepen done ref-prefix HEAD refs/heads/ refs/tags/ 2147483647 "+id))
	f.Fuzz(func(t *testing.T, body string) {
		q, _ := Clean(body, func(s string) bool { return s == id })
		lines, ok := split(q.Body)
		for _, word := range strings.Fields(strings.Join(lines, " ")) {
			ok = ok && (slices.Contains(words, word) || len(word) <= 4 && strings.Trim(word, "0123456789") == "")
		}
		if !ok {
			t.Errorf("%q became %q", body, q.Body)
		}
	})
}
