package issue

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/detect/injection"
)

// briefingTexts returns the snapshot as the firewall reads it. The firewall takes the text around a
// marked passage for part of the attack, since it knows no structure. Here the structure is Markdown.
func (t Ticket) briefingTexts() (texts []string) {
	for _, p := range t.Snapshot.parts() {
		switch p.source {
		case "diff":
			texts = append(texts, p.text)
		case "body":
			report, notes := t.Boilerplate.editedNotes(p.text)
			texts = slices.Concat(texts, setApart(t.Boilerplate.withoutMarked(report)), notes)
		default:
			texts = append(texts, setApart(p.text)...)
		}
	}
	return texts
}

func marksIn(text string) []event.Finding { return injection.Find(text, injection.Options{}) }

func (s span) touches(marks []event.Finding) bool {
	return slices.ContainsFunc(marks, func(f event.Finding) bool { return f.Start < s.end && s.start < f.End })
}

// withoutMarked removes the template's passages that would be taken for an attack.
func (b Boilerplate) withoutMarked(body string) string {
	if len(b.Passages) == 0 {
		return body
	}
	marks, all := marksIn(body), passages(body)
	isComment := func(s span) bool { return strings.HasPrefix(s.of(body), "<!--") }
	// A template's comment may be what turns the reporter's hidden text into an order.
	hidesOwn := slices.ContainsFunc(all, func(s span) bool { return isComment(s) && !b.has(s.of(body)) })
	return without(body, slices.DeleteFunc(all, func(s span) bool { return !s.touches(marks) || !b.has(s.of(body)) || hidesOwn && isComment(s) }))
}

func without(text string, spans []span) string {
	var rest strings.Builder
	at := 0
	for _, s := range spans {
		rest.WriteString(text[at:s.start])
		at = s.end
	}
	return rest.String() + text[at:]
}

// asides matches the blocks that have a clear end: adjacent comments, a checklist, a quotation.
var asides = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s:<!--.*?-->(?:\s*<!--.*?-->)*)|(?m:(?:^ *[-*+] \[[ xX]\] .*\n?(?:^[ \t]+\S.*\n?)*)+|(?:^ *>.*\n?)+)`)
})

// endsInColon reports whether a block announces the text after it.
func endsInColon(block string) bool {
	return strings.HasSuffix(strings.TrimRight(block, "->*_ \t\r\n"), ":")
}

// setApart returns the text without its marked asides, and then each of those. What an aside names
// stays stopped, and the report beside it does not.
func setApart(text string) []string {
	var all, taken []span
	for _, at := range asides().FindAllStringIndex(text, -1) {
		all = append(all, span{at[0], at[1]})
	}
	holding := func(offset int) int {
		return slices.IndexFunc(all, func(s span) bool { return s.start <= offset && offset < s.end })
	}
	var apart []string
	for _, mark := range marksIn(text) {
		// A mark may run from one aside to another. One that starts or ends in the report stays there.
		first, last := holding(mark.Start), holding(mark.End-1)
		if first < 0 || last < first {
			continue
		}
		if n := len(taken); first == last && n > 0 && taken[n-1] == all[first] {
			continue
		}
		var blocks []string
		announces := false
		for _, s := range all[first : last+1] {
			blocks = append(blocks, s.of(text))
			announces = announces || endsInColon(s.of(text))
		}
		if joined := strings.Join(blocks, "\n"); !announces && len(marksIn(joined)) > 0 { // or it would lose its mark
			taken, apart = append(taken, all[first:last+1]...), append(apart, joined)
		}
	}
	return append([]string{without(text, slices.Compact(taken))}, apart...)
}
