package printable

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// ShellWord spells text as one shell word.
func ShellWord(text string) string {
	plain := func(r rune) bool {
		return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || strings.ContainsRune("@%+:,./_-", r)
	}
	if text != "" && !strings.ContainsFunc(text, func(r rune) bool { return !plain(r) }) {
		return text
	}
	// $'…' keeps control characters out of whatever shows the result.
	if quoted, err := syntax.Quote(text, syntax.LangBash); err == nil && strings.HasPrefix(quoted, "$'") {
		return quoted
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
