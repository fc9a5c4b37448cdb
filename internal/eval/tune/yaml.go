package tune

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
	"github.com/cordon/cordon/internal/guard/config"
)

// YAML writes suggestions as a policy file. Those that are withheld are only
// comments in it, and no text of the log can end a comment or a string.
func YAML(suggestions []Suggestion) string {
	var offered, withheld []Suggestion
	for _, s := range suggestions {
		if s.Withheld == "" {
			offered = append(offered, s)
		} else {
			withheld = append(withheld, s)
		}
	}
	slices.SortStableFunc(offered, func(a, b Suggestion) int { return slices.Compare(a.place(), b.place()) })
	var text strings.Builder
	line := func(depth int, format string, args ...any) {
		text.WriteString(strings.Repeat("  ", depth) + printable.Line(fmt.Sprintf(format, args...)) + "\n")
	}
	var open []string
	for _, s := range offered {
		place := s.place()
		for depth, key := range place {
			if len(open) <= depth || !slices.Equal(open[:depth+1], place[:depth+1]) {
				line(depth, "%s:", key)
			}
		}
		open = place
		line(len(place), "# %s", s.grounds())
		if s.Note != "" {
			line(len(place), "# Note: %s", s.Note)
		}
		line(len(place), "- %s", s.entry())
	}
	for i, s := range withheld {
		if i > 0 || len(offered) > 0 {
			text.WriteString("\n")
		}
		line(0, "# NOT SUGGESTED: %s", s.grounds())
		line(0, "#   Why: %s", s.Withheld)
		if s.Key != "" {
			line(0, "#   It would take: %s: [%s]", strings.Join(s.place(), "."), s.entry())
		}
	}
	return text.String()
}

func (s Suggestion) grounds() string {
	return fmt.Sprintf("%s (%s by %s)", s.Action, counted(s.Blocks, "block"), cmp.Or(strings.Join(s.Rules, ", "), "no rule"))
}

// place returns the keys that lead to the list which s belongs in.
func (s Setting) place() []string {
	switch {
	case s.Profile != "":
		return []string{"profiles", s.Profile, s.Key}
	case s.Key == keyRequests || s.Key == keyShow || s.Key == keyUnprotect || s.Key == keyTools:
		return []string{"sandbox", s.Key}
	}
	return []string{s.Key}
}

// entry spells s as an item of that list. YAML has all of Go's escapes.
func (s Setting) entry() string {
	quote := strconv.QuoteToASCII
	switch s.Key {
	case keyExceptions:
		return fmt.Sprintf("{rule: %s, target: %s}", quote(s.Rule), quote(s.Value))
	case keyRequests:
		return config.Request{Method: s.Method, Host: s.Value, Path: s.Path}.YAML()
	}
	return quote(s.Value)
}
