package tune

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/printable"
)

// YAML formats suggestions as a policy file. Withheld ones appear only as comments. Text from the log
// cannot break out of a comment or a string.
func YAML(suggestions []Suggestion) string {
	var offered, withheld []Suggestion
	for _, s := range suggestions {
		if s.Withheld == "" {
			offered = append(offered, s)
		} else {
			withheld = append(withheld, s)
		}
	}
	slices.SortStableFunc(offered, func(a, b Suggestion) int { return slices.Compare(a.keyPath(), b.keyPath()) })
	var text strings.Builder
	line := func(depth int, format string, args ...any) {
		text.WriteString(strings.Repeat("  ", depth) + printable.Line(fmt.Sprintf(format, args...)) + "\n")
	}
	var open []string
	for _, s := range offered {
		keyPath := s.keyPath()
		for depth, key := range keyPath {
			if len(open) <= depth || !slices.Equal(open[:depth+1], keyPath[:depth+1]) {
				line(depth, "%s:", key)
			}
		}
		open = keyPath
		line(len(keyPath), "# %s", s.summary())
		if s.Note != "" {
			line(len(keyPath), "# Note: %s", s.Note)
		}
		line(len(keyPath), "- %s", s.YAML())
	}
	for i, s := range withheld {
		if i > 0 || len(offered) > 0 {
			text.WriteString("\n")
		}
		line(0, "# NOT SUGGESTED: %s", s.summary())
		line(0, "#   Why: %s", s.Withheld)
		if s.Kind != "" {
			line(0, "#   It would take: %s: [%s]", strings.Join(s.keyPath(), "."), s.YAML())
		}
	}
	return text.String()
}

func (s Suggestion) summary() string {
	return fmt.Sprintf("%s (%s by %s)", s.Action, counted(s.Blocks, "block"), cmp.Or(strings.Join(s.Rules, ", "), "no rule"))
}

// keyPath returns the keys that lead to the list which s belongs in.
func (s Setting) keyPath() []string {
	switch {
	case s.Profile != "":
		return []string{"profiles", s.Profile, string(s.Kind)}
	case s.Kind.InSandbox():
		return []string{"sandbox", string(s.Kind)}
	}
	return []string{string(s.Kind)}
}
