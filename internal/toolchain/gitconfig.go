package toolchain

import "strings"

// gitEntry is one key of git's configuration. Section and key are in lower case.
type gitEntry struct{ section, subsection, key, value string }

func (e gitEntry) String() string {
	quote := func(s string) string {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(s) + `"`
	}
	header := e.section
	if e.subsection != "" {
		header += " " + quote(e.subsection)
	}
	return "[" + header + "]\n\t" + e.key + " = " + quote(e.value) + "\n"
}

// parseGitConfig reads entries up to the first mistake.
func parseGitConfig(text string) (entries []gitEntry) {
	var at gitEntry
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for {
		text = strings.TrimLeft(text, " \t\n")
		switch {
		case text == "":
			return entries
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			at.section, text = gitName(text[1:], ".")
			at.section, at.subsection, _ = strings.Cut(at.section, ".")
			if rest, ok := strings.CutPrefix(strings.TrimLeft(text, " \t"), `"`); ok {
				at.subsection, text = gitSubsection(rest)
			}
			var closed bool
			if text, closed = strings.CutPrefix(text, "]"); !closed {
				return entries
			}
		default:
			if at.key, text = gitName(text, ""); at.key == "" {
				return entries
			}
			at.value = "true"
			if rest, ok := strings.CutPrefix(strings.TrimLeft(text, " \t"), "="); ok {
				at.value, text = gitValue(rest)
			}
			entries = append(entries, at)
		}
	}
}

func gitName(text, also string) (name, rest string) {
	rest = strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"+also)
	return strings.ToLower(text[:len(text)-len(rest)]), rest
}

func gitSubsection(text string) (name, rest string) {
	var b strings.Builder
	for i := 0; i < len(text) && text[i] != '\n'; i++ {
		if text[i] == '"' {
			return b.String(), text[i+1:]
		} else if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		b.WriteByte(text[i])
	}
	return "", ""
}

func gitValue(text string) (value, rest string) {
	var b []byte
	quoted, end := false, 0 // end is b's length without trailing blanks
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '\n', !quoted && (c == '#' || c == ';'):
			return string(b[:end]), text[i:]
		case !quoted && (c == ' ' || c == '\t'):
			if len(b) > 0 {
				b = append(b, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\' && i+1 < len(text):
			i++
			if n := strings.IndexByte("ntb", text[i]); n >= 0 {
				b = append(b, "\n\t\b"[n])
			} else if text[i] != '\n' {
				b = append(b, text[i])
			}
		default:
			b = append(b, c)
		}
		end = len(b)
	}
	return string(b[:end]), ""
}
