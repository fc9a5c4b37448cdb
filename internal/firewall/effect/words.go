package effect

import (
	"slices"
	"strings"
)

// Lists of words are plain strings, which cost nothing at start-up.

// listed reports whether word is in a list separated by white space.
func listed(list, word string) bool {
	for at := 0; word != ""; {
		i := strings.Index(list[at:], word)
		if i < 0 {
			break
		}
		start, end := at+i, at+i+len(word)
		if (start == 0 || list[start-1] <= ' ') && (end == len(list) || list[end] <= ' ') {
			return !strings.Contains(word, " ")
		}
		at = start + 1
	}
	return false
}

func containsAny(text, list string) bool {
	for word := range strings.FieldsSeq(list) {
		if strings.Contains(text, word) {
			return true
		}
	}
	return false
}

// phrase is the words of a name or a command.
type phrase []string

func (p phrase) has(list string) bool {
	return slices.ContainsFunc(p, func(w string) bool { return listed(list, w) })
}
