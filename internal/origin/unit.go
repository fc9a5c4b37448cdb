package origin

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// unit is one value of a structured result, or the whole of a plain one.
type unit struct {
	start, end int
	// closed is true if quotes end the value, so that nothing after it can be
	// the same author's.
	closed bool
	// escaped is true if backslashes in it are escapes.
	escaped bool
	// inRecord is true if it is a field of a record, not a document.
	inRecord bool
	// markup is true if it is HTML.
	markup bool
}

// units cuts a result by its structure: JSON, a printed Python value, YAML, HTML
// or Markdown.
// It is forgiving, since results are often cut short or printed carelessly.
func units(text string) []unit {
	trimmed := strings.TrimLeft(text, " \t\r\n")
	if len(trimmed) > 1 && (trimmed[0] == '{' || trimmed[0] == '[') && strings.IndexAny(strings.TrimLeft(trimmed, "[{ \t\r\n"), `"'`) == 0 {
		return quotedUnits(text)
	}
	if first, _, _ := strings.Cut(trimmed, "\n"); valueAt(first) > 0 {
		return yamlUnits(text)
	}
	if isHTML(trimmed) {
		return htmlUnits(text)
	}
	if strings.Contains(text, "|\n|") {
		return markdownUnits(text)
	}
	return []unit{{end: len(text), escaped: strings.Count(text, `\n`) > strings.Count(text, "\n")}}
}

func quotedUnits(text string) []unit {
	var all []unit
	last := 0
	for i := 0; i < len(text); i++ {
		if text[i] != '"' && text[i] != '\'' || !strings.ContainsAny(lastNonSpace(text[last:i]), "{[,:(") {
			continue
		}
		end := closingQuote(text, i, func(after string) bool {
			after = strings.TrimLeft(after[:min(len(after), 200)], " \t\r\n")
			if rest, ok := strings.CutPrefix(after, ","); ok { // not the comma of a sentence
				rest = strings.TrimLeft(rest, " \t\r\n")
				return rest == "" || strings.ContainsAny(rest[:1], `"'{[0123456789-`)
			}
			return after == "" || strings.ContainsAny(after[:1], ":}])")
		})
		all = append(all, unit{start: last, end: i}, unit{start: i + 1, end: end, closed: true, escaped: true, inRecord: true})
		i, last = end, min(end+1, len(text))
	}
	return append(all, unit{start: last, end: len(text)})
}

func lastNonSpace(text string) string {
	text = strings.TrimRight(text, " \t\r\n")
	return text[max(len(text)-1, 0):]
}

// closingQuote returns where the string that opens at text[open] ends.
func closingQuote(text string, open int, closes func(after string) bool) int {
	for i := open + 1; i < len(text); i++ {
		if text[i] == '\\' || text[i] == '\'' && strings.HasPrefix(text[i:], "''") && i > open+1 {
			i++
		} else if text[i] == text[open] && closes(text[i+1:]) {
			return i
		}
	}
	return len(text)
}

// valueAt returns where the value of a YAML line starts, or 0 for other lines.
func valueAt(line string) int {
	rest := strings.TrimLeft(line, " ")
	item := strings.HasPrefix(rest, "- ")
	rest = strings.TrimPrefix(rest, "- ")
	name := len(rest) - len(strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz0123456789_"))
	if after := strings.TrimRight(rest[name:], "\r\n"); name > 0 && (after == ":" || strings.HasPrefix(after, ": ")) {
		return len(line) - len(rest) + name + min(2, len(after))
	}
	if item {
		return len(line) - len(rest)
	}
	return 0
}

func yamlUnits(text string) []unit {
	all := []unit{{}}
	for at := 0; at < len(text); {
		line, _, _ := strings.Cut(text[at:], "\n")
		next := min(at+len(line)+1, len(text))
		last := &all[len(all)-1]
		switch value := at + valueAt(line); {
		case value > at && value < at+len(line) && (text[value] == '"' || text[value] == '\''):
			end := closingQuote(text, value, func(after string) bool { return after == "" || after[0] == '\n' || after[0] == '\r' })
			all = append(all, unit{start: value + 1, end: end, closed: true, escaped: text[value] == '"', inRecord: true})
			next = min(end+1, len(text))
		case value > at:
			all = append(all, unit{start: value, end: next, inRecord: true})
		case last.closed:
			all = append(all, unit{start: at, end: next})
		default:
			last.end = next
		}
		at = next
	}
	return all
}

// unescape reads the escapes of JSON, Python and YAML strings.
func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(text, `\`)
		b.WriteString(before)
		if !found || rest == "" {
			return b.String()
		}
		switch text = rest[1:]; rest[0] {
		case 'n':
			b.WriteByte('\n')
		case 't', 'r':
			b.WriteByte(' ')
		case '\n': // YAML's folded line
			text = strings.TrimLeft(text, " ")
		case 'u':
			var c rune
			if c, text = cutCodePoint(text); c >= 0 {
				b.WriteRune(c)
			}
		default:
			b.WriteByte(rest[0])
		}
	}
}

// cutCodePoint reads what follows \u, with the second half of a surrogate pair.
// It gives -1 if that is no number.
func cutCodePoint(text string) (c rune, rest string) {
	cut := func(text string) (rune, string) {
		n := min(4, len(text))
		if code, err := strconv.ParseUint(text[:n], 16, 16); err == nil {
			return rune(code), text[n:]
		}
		return -1, text
	}
	c, rest = cut(text)
	if next, ok := strings.CutPrefix(rest, `\u`); ok {
		low, after := cut(next)
		if pair := utf16.DecodeRune(c, low); pair != unicode.ReplacementChar {
			return pair, after
		}
	}
	return c, rest
}
