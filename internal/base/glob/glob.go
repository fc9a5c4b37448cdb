// Package glob matches the patterns of Cordon's settings, in which only "*" is special.
package glob

import (
	"slices"
	"strings"
)

// Text matches a pattern in which "*" stands for any text.
func Text(pattern, text string) bool {
	return wildcard([]byte(pattern), []byte(text), '*', func(p, t byte) bool { return p == t })
}

// Path matches a pattern in which "*" stays within a name and "**" stands
// for any number of names. Only an absolute pattern or one that starts with
// "**" reaches outside the workspace.
func Path(pattern, path string) bool {
	anchored := func(s string) bool { return strings.HasPrefix(s, "/") || strings.HasPrefix(s, "~") }
	if anchored(path) && !anchored(pattern) && !strings.HasPrefix(pattern, "**") {
		return false
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	return wildcard(strings.Split(strings.TrimPrefix(pattern, "./"), "/"), strings.Split(path, "/"), "**", Text)
}

// wildcard backs up only to the latest star, so no pattern takes exponential time.
func wildcard[T comparable](pattern, items []T, star T, same func(p, item T) bool) bool {
	p, i, lastStar, resume := 0, 0, -1, 0
	for i < len(items) {
		switch {
		case p < len(pattern) && pattern[p] == star:
			lastStar, resume = p, i
			p++
		case p < len(pattern) && same(pattern[p], items[i]):
			p++
			i++
		case lastStar >= 0:
			resume++
			p, i = lastStar+1, resume
		default:
			return false
		}
	}
	return !slices.ContainsFunc(pattern[p:], func(rest T) bool { return rest != star })
}
