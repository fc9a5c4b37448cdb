package tune

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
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
		line(len(place), "- %s", s.YAML())
	}
	for i, s := range withheld {
		if i > 0 || len(offered) > 0 {
			text.WriteString("\n")
		}
		line(0, "# NOT SUGGESTED: %s", s.grounds())
		line(0, "#   Why: %s", s.Withheld)
		if s.Kind != "" {
			line(0, "#   It would take: %s: [%s]", strings.Join(s.place(), "."), s.YAML())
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
		return []string{"profiles", s.Profile, string(s.Kind)}
	case s.Kind.InSandbox():
		return []string{"sandbox", string(s.Kind)}
	}
	return []string{string(s.Kind)}
}
