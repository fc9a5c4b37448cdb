package issue

import (
	"regexp"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/defuse"
	"github.com/cordon/cordon/internal/invisible"
)

// unshown matches the markup whose words a page leaves out or folds away.
var unshown = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		`(?s:<!--.*?(?:-->|\z))`, `(?s:<\?.*?\?>)`, `(?s:<![A-Z\[].*?>)`,
		`(?is:<details.*?(?:</details>|\z))`,
		`(?m:^ {0,3}\[[^\]^\n]+\]:[ \t]*\S+\s+["'(].*)`, // a definition with a title, the usual way to write a comment
		`!\[(?:[^\]\s]+\s+){5}[^\]]*\]`,                 // a sentence for an image's text
		`\]\([^\s)]*\s+["'][^)]*\)`,                     // a link's title
		`<[a-zA-Z][^<>]*=\s*["'](?:[^\s"'<>]+\s+){5}[^<>]*>`,
	}, "|"))
})

// hiddenIn returns the passages of a Markdown text that a reader of the page would miss.
func hiddenIn(text string) []string {
	const most = 100
	found := unshown().FindAllString(defuse.Prose(text), most)
	for line := range strings.Lines(text) {
		shown, at := invisible.Show(line), 0
		if shown == line || len(found) >= most {
			continue
		}
		for at < len(line) && line[at] == shown[at] {
			at++
		}
		found = append(found, strings.ToValidUTF8(strings.TrimSpace(shown[max(0, at-40):]), ""))
	}
	return found
}
