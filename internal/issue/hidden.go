package issue

import (
	"regexp"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/defuse"
	"github.com/cordon/cordon/internal/base/invisible"
)

// maxPassages limits the passages reported for one text.
const maxPassages = 100

type hidingPatterns struct{ unrendered, fenceInfo, footnote, collapsed *regexp.Regexp }

var hiding = sync.OnceValue(func() hidingPatterns {
	// A sentence is five words. Numbers do not count, or the date in a screenshot's name would match.
	sentence := func(stop string) string {
		return strings.ReplaceAll(`(?:[^\sSTOP]*\pL[^\sSTOP]*[ \t]+(?:[^\pL\sSTOP]+[ \t]+)*){5}`, "STOP", stop)
	}
	const lineStart = `^[ \t>*+-]*`
	return hidingPatterns{
		unrendered: regexp.MustCompile(strings.Join([]string{
			`(?s:<!--.*?(?:-->|\z))`, `(?s:<\?.*?\?>)`, `(?s:<![A-Z\[].*?>)`,
			// A link's definition can hold a comment as its title, its target or its label.
			`(?m:` + lineStart + `\[[^\]^\n]+\]:\s*(?:\S+\s+["'(].*|<[^>\n]* [^>\n]*>))`,
			`(?m:` + lineStart + `\[` + sentence(`\]^`) + `[^\]]*\]:[ \t]*\S+[ \t\r]*$)`,
			`!\[[^\]]*?` + sentence(`\]`) + `[^\]]*\]`, // an image's text
			`\]\([^\s)]*\s+["'][^)]*\)`,                // a link's title
			`<[a-zA-Z][^<>]*=\s*["'][^"'<>]*?` + sentence(`"'<>`) + `[^<>]*>`,
		}, "|")),
		fenceInfo: regexp.MustCompile("(?m)" + lineStart + "(?:```+|~~~+)[ \t]*" + sentence("`") + "[^`\n]*$"),
		footnote:  regexp.MustCompile(`(?m)` + lineStart + `(\[\^[^\]\s]+\]):.*`),
		collapsed: regexp.MustCompile(`(?is)<details.*?(?:</details>|\z)`),
	}
})

// collapsedIn returns the passages of a Markdown text that a reader must click to see.
func collapsedIn(text string) []string {
	return hiding().collapsed.FindAllString(defuse.Prose(text), maxPassages)
}

// hiddenIn returns the passages of a Markdown text that its page does not show.
func hiddenIn(text string) []string {
	prose := defuse.Prose(text)
	found := append(hiding().unrendered.FindAllString(prose, maxPassages), hiding().fenceInfo.FindAllString(text, maxPassages)...)
	for _, m := range hiding().footnote.FindAllStringSubmatch(prose, maxPassages) {
		if strings.Count(prose, m[1]) == 1 { // a footnote is shown only if something refers to it
			found = append(found, m[0])
		}
	}
	for line := range strings.Lines(text) {
		shown, at := invisible.Show(line), 0
		if shown == line || len(found) >= maxPassages {
			continue
		}
		for at < len(line) && line[at] == shown[at] {
			at++
		}
		found = append(found, strings.ToValidUTF8(strings.TrimSpace(shown[max(0, at-40):]), ""))
	}
	return found
}
