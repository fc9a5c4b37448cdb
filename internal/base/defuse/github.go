package defuse

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

type gitHubPatterns struct{ entity, html, mention, closing *regexp.Regexp }

var gitHub = sync.OnceValue(func() gitHubPatterns {
	return gitHubPatterns{
		entity:  regexp.MustCompile(`&(#|[a-zA-Z0-9]+;)`),
		html:    regexp.MustCompile(`<(https?://[\w./?=%#:~+-]+>|[^\s<]|$)?`),
		mention: regexp.MustCompile(`@[\w\\]`),
		closing: regexp.MustCompile(`(?i)(close[sd]?|fix(?:e[sd])?|resolve[sd]?)([\s\p{Z}:*_~\\\[(<>]*)` +
			`(\\?#\d+|gh\\?-\d+|[\w.\\-]+(?:/[\w.\\-]+)?#\d+|(?:[^\]\n]{0,200}\]\()?https?://[^\s/]+/[^\s/]+/[^\s/]+/(?:issues|pull)/\d+)`),
	}
})

// Comment makes Markdown fit to post on GitHub. It has no image and no HTML,
// notifies nobody, and closes no issue but the one numbered own. A code block
// that was left open is closed.
func Comment(text string, own int) string {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	s := split(text, false)
	var b strings.Builder
	for _, p := range s.pieces {
		if p.code {
			b.WriteString(p.text)
		} else {
			b.WriteString(withoutHTML(withoutMentions(withoutEntities(withoutClosing(p.text, own)), "&#8203;")))
		}
	}
	if s.unclosed != "" {
		b.WriteString("\n" + s.unclosed)
	}
	text, _ = Images(b.String(), nil)
	return text
}

// Plain is Comment for a title or a commit message, where backticks protect nothing.
func Plain(text string, own int) string { return withoutMentions(withoutClosing(text, own), " ") }

// Code returns any text as one line of code, also in a table's cell.
func Code(text string) string {
	text = strings.NewReplacer("\n", " ", "\r", " ", "|", "¦", "`", "ˋ").Replace(text)
	return "` " + text + " `"
}

// Block returns any text as a block of code.
func Block(text string) string {
	fence := fenceFor(text, 3)
	return fence + "text\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

// Span returns one line as code that can be copied as it is. Unlike [Code], it is not for a table.
func Span(line string) string {
	fence := fenceFor(line, 1)
	if strings.Trim(line, "` ") != line || line == "" {
		line = " " + line + " "
	}
	return fence + line + fence
}

// fenceFor returns more backticks than stand together in text.
func fenceFor(text string, least int) string {
	longest, run := least-1, 0
	for _, c := range []byte(text) {
		if run++; c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	return strings.Repeat("`", longest+1)
}

// withoutEntities shows the entities that could spell an "@" or a keyword.
func withoutEntities(prose string) string {
	return replace(gitHub().entity, prose, func(m []string, _ int) string {
		if m[1] == "amp;" || m[1] == "lt;" || m[1] == "gt;" || m[1] == "quot;" {
			return m[0]
		}
		return "&amp;" + m[1]
	})
}

func withoutHTML(prose string) string {
	return replace(gitHub().html, prose, func(m []string, at int) string {
		if len(m[1]) > 1 && strings.HasSuffix(m[1], ">") || strings.HasPrefix(prose[at:], "< ") {
			return m[0]
		}
		return "&lt;" + m[1]
	})
}

func withoutMentions(prose, gap string) string {
	return replace(gitHub().mention, prose, func(m []string, at int) string {
		if endsInMailbox(prose[:at]) {
			return m[0]
		}
		return "@" + gap + m[0][1:]
	})
}

// endsInMailbox reports whether an "@" after text is that of an address. After a
// host it is not: the link may end there, and a mention begin.
func endsInMailbox(text string) bool {
	before := strings.TrimRightFunc(text, func(r rune) bool { return r < 0x80 && isAlphanumeric(byte(r)) || strings.ContainsRune(`._+-:\`, r) })
	name := text[len(before):]
	isHost := strings.HasSuffix(before, "@") || strings.HasSuffix(before, "//") || strings.Contains(strings.ToLower(name), "www.")
	return name != "" && isAlphanumeric(name[len(name)-1]) && !isHost
}

func withoutClosing(prose string, own int) string {
	return replace(gitHub().closing, prose, func(m []string, at int) string {
		if at > 0 && isAlphanumeric(prose[at-1]) || m[3] == "#"+strconv.Itoa(own) {
			return m[1] + m[2] + withoutClosing(m[3], own) // a link's text may hold another
		}
		return "refs" + m[2] + withoutClosing(m[3], own)
	})
}

func isAlphanumeric(c byte) bool { return c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' }
