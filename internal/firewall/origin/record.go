package origin

import (
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/firewall/verb"
)

// A segment is one value of a record, or a whole document.
type segment struct {
	start, end int
	// escaped is true if backslashes in it are escapes.
	escaped bool
	// inRecord is true for a value or a key of a record. name is then the value's key.
	inRecord bool
	name     string
}

// isTextField reports whether the field holds what a person wrote, such as a subject
// or a comment. Even one word there is free text.
func (u segment) isTextField() bool {
	words := verb.Words(u.name)
	return len(words) > 0 && oneOf(strings.TrimSuffix(words[len(words)-1], "s"),
		"body", "content", "text", "message", "description", "note", "comment", "review", "subject", "title", "summary", "snippet", "bio", "memo")
}

// segments splits a result into its values if all of it is JSON, a printed Python value,
// YAML or a mail. A page or a file is never read as YAML, since any text may look like it.
func segments(text string, from event.SourceKind) []segment {
	trimmed := strings.TrimLeft(text, " \t\r\n")
	if len(trimmed) > 1 && (trimmed[0] == '{' || trimmed[0] == '[') && strings.IndexAny(strings.TrimLeft(trimmed, "[{ \t\r\n"), `"'`) == 0 {
		return quotedSegments(text)
	}
	if from != event.FromNetwork && from != event.FromFile {
		if all, ok := yamlSegments(text); ok {
			return all
		} else if !strings.ContainsAny(strings.TrimSpace(text), " \n") {
			return []segment{{end: len(text), inRecord: true}}
		} else if all, ok := mailSegments(text); ok {
			return all
		}
	}
	return []segment{{end: len(text), escaped: strings.Count(text, `\n`) > strings.Count(text, "\n")}}
}

// quotedSegments reads JSON or a Python value. It is lenient, since results are often
// truncated or printed carelessly.
func quotedSegments(text string) (all []segment) {
	last, name := 0, ""
	between := func(end int) {
		gap := text[last:end]
		if bare := strings.Trim(gap, "{}[](),: \t\r\n"); bare != "" {
			all = append(all, segment{start: last, end: end, inRecord: !strings.ContainsAny(bare, " \n"), name: name})
		}
	}
	for i := 0; i < len(text); i++ {
		if text[i] != '"' && text[i] != '\'' || !strings.ContainsAny(lastNonSpace(text[last:i]), "{[,:(") {
			continue
		}
		end := closingQuote(text, i, endsValue)
		between(i)
		u := segment{start: i + 1, end: end, escaped: true, inRecord: true, name: name}
		if i, last = end, min(end+1, len(text)); strings.HasPrefix(text[last:], ":") {
			u.name, name = "", text[u.start:min(u.end, u.start+64)]
		}
		all = append(all, u)
	}
	between(len(text))
	return all
}

// endsValue tells the end of a string from a quote in a sentence, by what follows.
func endsValue(after string) bool {
	after = strings.TrimLeft(after[:min(len(after), 200)], " \t\r\n")
	if rest, ok := strings.CutPrefix(after, ","); ok {
		rest = strings.TrimLeft(rest, " \t\r\n")
		return rest == "" || strings.ContainsAny(rest[:1], `"'{[0123456789-`)
	}
	return after == "" || strings.ContainsAny(after[:1], ":}])")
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

// yamlLine returns a line's key, the column of its key or last dash, and that of
// its value, which is 0 for a line with neither.
func yamlLine(line string) (name string, column, value int) {
	rest := strings.TrimLeft(line, " ")
	for strings.HasPrefix(rest, "- ") {
		column, rest = len(line)-len(rest), rest[2:]
		value = len(line) - len(rest)
	}
	name = rest[:len(rest)-len(strings.TrimLeftFunc(rest, func(r rune) bool { return r > ' ' && !strings.ContainsRune(`:"'`, r) }))]
	if after := strings.TrimRight(rest[len(name):], "\r"); name != "" && (after == ":" || strings.HasPrefix(after, ": ")) {
		column = len(line) - len(rest)
		return name, column, column + len(name) + min(2, len(after))
	}
	return "", column, value
}

// yamlSegments reads YAML in block style, as programs print it.
func yamlSegments(text string) (all []segment, ok bool) {
	var name string
	owner := -1 // the column of the latest value's key or dash; deeper lines continue that value
	for at, next := 0, 0; at < len(text); at = next {
		line, _, _ := strings.Cut(text[at:], "\n")
		next = min(at+len(line)+1, len(text))
		key, column, value := yamlLine(line)
		switch indent := len(line) - len(strings.TrimLeft(line, " \r")); {
		case owner >= 0 && (indent > owner || indent == len(line)):
			all[len(all)-1].end = next
			continue
		case indent == len(line):
			continue
		case value == 0:
			return nil, false
		case key != "":
			name = key
			if distinctive(key) && isAddress(strings.ToLower(key)) {
				all = append(all, segment{start: at + column, end: at + column + len(key), inRecord: true})
			}
		}
		u := segment{start: at + value, end: next, inRecord: true, name: name}
		if owner = -1; strings.TrimSpace(line[value:]) == "" {
			continue
		}
		if quote := line[value]; quote == '"' || quote == '\'' {
			u.end = closingQuote(text, u.start, func(after string) bool { return after == "" || after[0] == '\n' || after[0] == '\r' })
			u.start, u.escaped, next = u.start+1, quote == '"', min(u.end+1, len(text))
		} else {
			owner = column
		}
		all = append(all, u)
	}
	return all, len(all) > 0
}

// mailSegments reads a mail's headers as fields. They come first, so its body cannot add any.
func mailSegments(text string) (all []segment, ok bool) {
	head, _, _ := strings.Cut(strings.ReplaceAll(text[:min(len(text), 8192)], "\r", " "), "\n\n")
	at, names := 0, map[string]bool{}
	for line := range strings.Lines(head) {
		name, value, isHeader := strings.Cut(line, ": ")
		if name = strings.ToLower(name); !isHeader || names[name] || len(name) > 30 || name == "body" {
			break
		}
		all = append(all, segment{start: at + len(line) - len(value), end: at + len(line), inRecord: true, name: name})
		at, names[name] = at+len(line), true
	}
	return append(all, segment{start: at, end: len(text), inRecord: true, name: "body"}), names["from"] && names["subject"]
}

// Fenced returns the ranges of text that are inside Cordon's own fences, markers included.
func Fenced(text string) (ranges [][2]int) {
	const begin, end, idLength = "<<<BEGIN UNTRUSTED ", "<<<END UNTRUSTED ", 16
	for at := 0; ; {
		i := strings.Index(text[at:], begin)
		if i < 0 {
			return ranges
		}
		start := at + i
		rest := text[start+len(begin):]
		closing := end + rest[:min(len(rest), idLength)] + ">>>"
		if at = len(text); strings.Contains(rest, closing) {
			at = start + len(begin) + strings.Index(rest, closing) + len(closing)
		}
		ranges = append(ranges, [2]int{start, at})
	}
}
