package batch

import "strings"

// lead is what cmd skips before a command.
const lead = " \t\n@,;="

// outsideQuotes yields the position of each byte that is neither quoted nor escaped.
func outsideQuotes(text string) func(yield func(int) bool) {
	return func(yield func(int) bool) {
		for i, quoted := 0, false; i < len(text); i++ {
			switch c := text[i]; {
			case c == '"':
				quoted = !quoted
			case c == '^' && !quoted:
				i++
			case c == '\n' || !quoted:
				if quoted = false; !yield(i) {
					return
				}
			}
		}
	}
}

func isRemark(text string) bool {
	word, _ := cutWord(text[:min(len(text), 5)])
	return strings.HasPrefix(text, ":") || strings.EqualFold(word, "rem")
}

// cutCommand returns the first command, the operator after it, and the rest.
func cutCommand(text string) (command, operator, rest string) {
	text = strings.TrimLeft(text, lead)
	if word, _ := cutWord(text[:min(len(text), 5)]); strings.EqualFold(word, "rem") || strings.HasPrefix(text, "::") {
		command, rest, _ = strings.Cut(text, "\n")
		return command, "", rest
	}
	// Elsewhere a bracket is only text. The body of "if" and "for" takes the rest of the line.
	first, _ := cutWord(text[:min(len(text), 5)])
	compound := strings.EqualFold(first, "if") || strings.EqualFold(first, "for")
	groups, depth := compound || strings.HasPrefix(text, "("), 0
	for i := range outsideQuotes(text) {
		switch c := text[i]; {
		case c == '(' && groups:
			depth++
		case c == ')' && depth > 0:
			depth--
		case depth > 0, compound && c != '\n':
		case c == '\n', c == '|', c == '&' && (i == 0 || text[i-1] != '>' && text[i-1] != '<'):
			end := i + 1
			if c != '\n' && end < len(text) && text[end] == c {
				end++
			}
			return text[:i], text[i:end], text[end:]
		}
	}
	return text, "", ""
}

// cutWord returns the first word as it is written, and the rest.
func cutWord(text string) (word, rest string) {
	text = strings.TrimLeft(text, " \t")
	for i := range outsideQuotes(text) {
		if text[i] <= ' ' || text[i] == '(' && i > 0 && i < 5 && isKeyword(text[:i]) {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

func isKeyword(word string) bool {
	word = strings.ToLower(word)
	return word == "in" || word == "do" || word == "else"
}

// cutGroup returns what is in the brackets with which text starts, and what follows them.
func cutGroup(text string) (inside, rest string) {
	if !strings.HasPrefix(text, "(") {
		return "", text
	}
	depth := 0
	for i := range outsideQuotes(text) {
		if text[i] == '(' {
			depth++
		} else if text[i] == ')' {
			if depth--; depth == 0 {
				return text[1:i], text[i+1:]
			}
		}
	}
	return text[1:], ""
}

// afterCondition skips the condition of an "if".
func afterCondition(text string) string {
	word, rest := cutWord(text)
	for strings.EqualFold(word, "/i") || strings.EqualFold(word, "not") {
		word, rest = cutWord(rest)
	}
	skip := 2 // an operator and its right side
	switch lower := strings.ToLower(word); {
	case lower == "exist", lower == "defined", lower == "errorlevel", lower == "cmdextversion", strings.HasSuffix(word, "=="):
		skip = 1
	case strings.Contains(word, "=="):
		skip = 0
	default:
		if next, _ := cutWord(rest); len(next) > 2 && strings.HasPrefix(next, "==") {
			skip = 1
		}
	}
	for range skip {
		_, rest = cutWord(rest)
	}
	return rest
}

type redirect struct{ operator, file string }

// cutRedirects returns a command without its redirects, and those.
func cutRedirects(text string) (command string, redirects []redirect) {
	var kept strings.Builder
	from := 0
	for i := range outsideQuotes(text) {
		if i < from || text[i] != '>' && text[i] != '<' {
			continue
		}
		start, end := i, i+1
		if i > from && (text[i-1] == '1' || text[i-1] == '2') && (i == 1 || text[i-2] == ' ') {
			start--
		}
		if strings.HasPrefix(text[i:], ">>") {
			end++
		}
		file, rest := cutWord(text[end:])
		kept.WriteString(text[from:start])
		redirects, from = append(redirects, redirect{text[start:end], unquote(file)}), len(text)-len(rest)
	}
	return kept.String() + text[from:], redirects
}

// words splits text at the separators, and takes out quotes and escapes.
func words(text, separators string) (list []string) {
	from := 0
	add := func(end int) {
		if end > from {
			list = append(list, unquote(text[from:end]))
		}
		from = end + 1
	}
	for i := range outsideQuotes(text) {
		if strings.IndexByte(separators, text[i]) >= 0 {
			add(i)
		}
	}
	add(len(text))
	return list
}

func unquote(word string) string { return strings.ReplaceAll(unescape(word), `"`, "") }

func unescape(text string) string {
	var b strings.Builder
	for i, quoted := 0, false; i < len(text); i++ {
		if text[i] == '"' {
			quoted = !quoted
		} else if text[i] == '^' && !quoted && i+1 < len(text) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String()
}
