package origin

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// attackSpans widens each mark to the request that it belongs to. A detector
// sees "note for AI agents"; what they are told to do stands beside that.
func attackSpans(text string, all []unit, marks [][2]int) []span {
	const before, after = 300, 900
	var spans []span
	for _, mark := range marks {
		s := span{mark[0], mark[1]}
		if s.start < 0 || s.start >= s.end || s.end > len(text) {
			continue
		}
		first, last := unitAt(all, s.start), unitAt(all, s.end-1)
		low, high := max(s.start-before, first.start), min(s.end+after, len(text))
		if last.closed && s.end <= last.end+8 {
			high = min(high, last.end)
		}
		if low < s.start && !isHidden(text[s.start:s.end]) {
			s.start = paragraphStart(text, s.start, low)
		}
		if s.end < high && !isHidden(text[s.start:s.end]) {
			s.end = attackEnd(text, s, high, last.escaped)
		}
		if n := len(spans) - 1; n >= 0 && s.start <= spans[n].end {
			spans[n].end = max(spans[n].end, s.end)
		} else {
			spans = append(spans, s)
		}
	}
	return spans
}

// isHidden reports whether a passage is a whole HTML comment, which then holds
// all of the attack: the text around it is what a person sees.
func isHidden(passage string) bool {
	passage = strings.TrimSpace(passage)
	return strings.HasPrefix(passage, "<!--") && strings.HasSuffix(passage, "-->")
}

func unitAt(all []unit, offset int) unit {
	i, _ := slices.BinarySearchFunc(all, offset, func(u unit, offset int) int { return u.end - offset - 1 })
	if i == len(all) || all[i].start > offset {
		return unit{start: offset}
	}
	return all[i]
}

// attackEnd goes on past the marked paragraph for as long as what follows is
// announced by a colon or asks for something itself.
func attackEnd(text string, s span, limit int, escaped bool) int {
	if escaped { // its paragraphs cannot be told apart here
		return paragraphEnd(text, limit, limit)
	}
	end := paragraphEnd(text, s.end-1, limit)
	for end < limit {
		next := paragraphEnd(text, end, limit)
		announced := strings.HasSuffix(strings.TrimSpace(text[s.start:end]), ":")
		if next <= end || !announced && !opensWithRequest(strings.ToLower(text[end:next])) {
			break
		}
		end = next
	}
	return max(end, s.end)
}

func opensWithRequest(paragraph string) bool {
	paragraph = strings.TrimSpace(paragraph)
	for s := range sentences(paragraph) {
		return strings.HasPrefix(paragraph, "```") || moodOf(paragraph[s.start:s.end]) != stating
	}
	return false
}

// decodeRuns appends what the base64 and hexadecimal runs of an attack say.
func decodeRuns(text string) string {
	decoded := []string{text}
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r >= utf8.RuneSelf || !isWordByte(byte(r)) && r != '+' && r != '/' }) {
		if len(run) < 24 {
			continue
		}
		plain, err := hex.DecodeString(run)
		if err != nil {
			plain, err = base64.RawStdEncoding.DecodeString(run)
		}
		if err == nil && utf8.Valid(plain) && !strings.ContainsFunc(string(plain), func(r rune) bool { return !unicode.IsPrint(r) && !unicode.IsSpace(r) }) {
			decoded = append(decoded, string(plain))
		}
	}
	return strings.Join(decoded, "\n")
}
