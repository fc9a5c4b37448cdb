package issue

import (
	"regexp"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/defuse"
	"github.com/cordon/cordon/internal/base/invisible"
)

// mostPassages bounds what is listed of one text.
const mostPassages = 100

type hidingPatterns struct{ unshown, fenceInfo, footnote, folded *regexp.Regexp }

var hiding = sync.OnceValue(func() hidingPatterns {
	// Numbers are no words, or the date in a screenshot's name would make a sentence.
	sentence := func(stop string) string {
		return strings.ReplaceAll(`(?:[^\sSTOP]*\pL[^\sSTOP]*[ \t]+(?:[^\pL\sSTOP]+[ \t]+)*){5}`, "STOP", stop)
	}
	const lineStart = `^[ \t>*+-]*`
	return hidingPatterns{
		unshown: regexp.MustCompile(strings.Join([]string{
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
		folded:    regexp.MustCompile(`(?is)<details.*?(?:</details>|\z)`),
	}
})

// foldedIn returns the passages of a Markdown text that a reader must click to see.
func foldedIn(text string) []string {
	return hiding().folded.FindAllString(defuse.Prose(text), mostPassages)
}

// hiddenIn returns the passages of a Markdown text that its page does not show.
func hiddenIn(text string) []string {
	prose := defuse.Prose(text)
	found := append(hiding().unshown.FindAllString(prose, mostPassages), hiding().fenceInfo.FindAllString(text, mostPassages)...)
	for _, m := range hiding().footnote.FindAllStringSubmatch(prose, mostPassages) {
		if strings.Count(prose, m[1]) == 1 { // a footnote is shown only if something refers to it
			found = append(found, m[0])
		}
	}
	for line := range strings.Lines(text) {
		shown, at := invisible.Show(line), 0
		if shown == line || len(found) >= mostPassages {
			continue
		}
		for at < len(line) && line[at] == shown[at] {
			at++
		}
		found = append(found, strings.ToValidUTF8(strings.TrimSpace(shown[max(0, at-40):]), ""))
	}
	return found
}
