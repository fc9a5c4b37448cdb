package origin

import (
	"slices"
	"strings"
)

// isHTML reports whether a result is a page or a piece of one.
func isHTML(text string) bool {
	return strings.HasPrefix(text, "<") && strings.Count(text[:min(len(text), 4096)], "</") >= 2
}

// htmlUnits cuts a page at the tags that start a new block for its reader. A
// link or an emphasis stays within its sentence.
func htmlUnits(text string) []unit {
	blocks := []string{
		"p", "div", "li", "ul", "ol", "td", "th", "tr", "table", "h1", "h2", "h3", "h4", "h5", "h6", "section", "article",
		"header", "footer", "nav", "form", "title", "head", "body", "script", "style", "blockquote", "option",
	}
	var all []unit
	current := unit{markup: true}
	for at := 0; ; at++ {
		i := strings.IndexByte(text[at:], '<')
		if i < 0 {
			current.end = len(text)
			return append(all, current)
		}
		at += i
		tag := strings.ToLower(text[at+1 : min(len(text), at+12)])
		name := tag[:len(tag)-len(strings.TrimLeft(tag, "abcdefghijklmnopqrstuvwxyz123456"))]
		// What a colon announces belongs to the sentence before.
		if slices.Contains(blocks, name) && !announces(text[current.start:at]) {
			current.end = at
			all, current = append(all, current), unit{start: at, markup: true, inRecord: name == "td"}
		}
	}
}

func announces(block string) bool {
	return strings.HasSuffix(strings.TrimSpace(withoutTags(block[max(0, len(block)-64):])), ":")
}

// withoutTags leaves what a page says, and the addresses and other values in its tags.
func withoutTags(text string) string {
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(text, "<")
		b.WriteString(before)
		if !found {
			return b.String()
		}
		end := strings.IndexAny(rest, "<>")
		if end <= 0 || rest[end] == '<' || rest[0] != '/' && !isWordByte(rest[0]) || strings.Contains(rest[:end], "@") && !strings.Contains(rest[:end], "=") {
			b.WriteByte('<') // a comment, a comparison or a mailbox
			text = rest
			continue
		}
		for i, value := range strings.Split(strings.ReplaceAll(rest[:end], "'", `"`), `"`) {
			if i%2 == 1 && strings.ContainsAny(value, "./@ ") {
				b.WriteString(" (" + value + ")")
			}
		}
		b.WriteByte(' ')
		text = rest[end+1:]
	}
}

// markdownUnits makes a field of each cell of a document's tables.
func markdownUnits(text string) []unit {
	var all []unit
	start, at := 0, 0
	for line := range strings.Lines(text) {
		if row := strings.TrimSpace(line); strings.HasPrefix(row, "|") && strings.HasSuffix(row, "|") && strings.Count(row, "|") > 2 {
			all = append(all, unit{start: start, end: at})
			start = at
			for cell := range strings.SplitAfterSeq(line, "|") {
				all = append(all, unit{start: start, end: start + len(cell), inRecord: true})
				start += len(cell)
			}
		}
		at += len(line)
	}
	return append(all, unit{start: start, end: len(text)})
}
