package effect

import (
	"slices"
	"strings"
)

func oneOf(word string, list ...string) bool { return slices.Contains(list, word) }

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// phrase is the words of a name or a command.
type phrase []string

func (p phrase) has(words ...string) bool {
	return slices.ContainsFunc(p, func(w string) bool { return slices.Contains(words, w) })
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
