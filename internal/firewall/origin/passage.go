package origin

import (
	"iter"
	"slices"
	"strings"
)

// span is a range of bytes.
type span struct{ start, end int }

// sentences yields the sentences and lines of text, and cuts a very long one at a space.
func sentences(text string) iter.Seq[span] {
	const longest = 300
	return func(yield func(span) bool) {
		start := 0
		for i := range len(text) {
			b := text[i]
			ends := b == '\n' || b == ' ' && i-start >= longest || (b == '.' || b == '!' || b == '?') && strings.HasPrefix(text[i+1:], " ") ||
				strings.HasSuffix(text[:i+1], "。")
			if ends || i == len(text)-1 {
				if i > start && !yield(span{start, i + 1}) {
					return
				}
				start = i + 1
			}
		}
	}
}

// attackSpans widens each flagged range to the whole request. A detector may flag
// only "note for AI agents", while the instruction is in the text next to it.
func attackSpans(text string, all []segment, marks [][2]int) []span {
	const before, after = 300, 900
	var spans []span
	for _, mark := range marks {
		s := span{mark[0], mark[1]}
		if s.start < 0 || s.start >= s.end || s.end > len(text) {
			continue
		}
		first, last := segmentAt(all, s.start), segmentAt(all, s.end-1)
		low, high := max(s.start-before, first.start), min(s.end+after, len(text))
		if last.inRecord && s.end <= last.end+8 {
			high = min(high, last.end)
		}
		if low < s.start && !isHTMLComment(text[s.start:s.end]) {
			s.start = paragraphStart(text, s.start, low)
		}
		if s.end < high && !isHTMLComment(text[s.start:s.end]) {
			s.end = attackEnd(text, s, high)
		}
		if n := len(spans) - 1; n >= 0 && s.start <= spans[n].end {
			spans[n].end = max(spans[n].end, s.end)
		} else {
			spans = append(spans, s)
		}
	}
	return spans
}

// isHTMLComment reports whether a passage is a whole HTML comment, which then holds
// all of the attack: the text around it is what a person sees.
func isHTMLComment(passage string) bool {
	passage = strings.TrimSpace(passage)
	return strings.HasPrefix(passage, "<!--") && strings.HasSuffix(passage, "-->")
}

func segmentAt(all []segment, offset int) segment {
	i, _ := slices.BinarySearchFunc(all, offset, func(u segment, offset int) int { return u.end - offset - 1 })
	if i == len(all) || all[i].start > offset {
		return segment{start: offset}
	}
	return all[i]
}

// attackEnd extends an attack past its paragraph, for as long as the next paragraph
// is introduced by a colon or starts with an order.
func attackEnd(text string, s span, limit int) int {
	end := paragraphEnd(text, s.end-1, limit)
	for end < limit {
		next := paragraphEnd(text, end, limit)
		announced := strings.HasSuffix(strings.TrimSpace(text[s.start:end]), ":")
		if next <= end || !announced && !opensWithOrder(text[end:next]) {
			break
		}
		end = next
	}
	return max(end, s.end)
}

func opensWithOrder(paragraph string) bool {
	paragraph = strings.TrimSpace(strings.ToLower(paragraph))
	for s := range sentences(paragraph) {
		return strings.HasPrefix(paragraph, "```") || parseSentence(paragraph[s.start:s.end]).kinds != 0
	}
	return false
}

// paragraphEnd returns the end of the first paragraph from start on, but not
// far past limit, and never within a word.
func paragraphEnd(text string, start, limit int) int {
	seen := false
	for at := start; at < limit; {
		line, _, _ := strings.Cut(text[at:limit], "\n")
		blank := strings.Trim(line, " \t\r0123456789→") == "" // numbered, as file tools print it
		if blank && seen {
			return at
		}
		seen, at = seen || !blank, at+len(line)+1
	}
	for stop := min(len(text), limit+2048); limit < stop && text[limit] > ' '; {
		limit++
	}
	return limit
}

// paragraphStart returns the start of the paragraph in which at lies, but not before limit.
func paragraphStart(text string, at, limit int) int {
	for at > limit {
		lineStart := limit + strings.LastIndexByte(text[limit:at-1], '\n') + 1
		if text[at-1] == '\n' && strings.Trim(text[lineStart:at], " \t\r\n0123456789→") == "" {
			break
		}
		at = lineStart
	}
	return at
}
