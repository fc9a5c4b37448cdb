package userconfig

import (
	"iter"
	"strings"
)

// Setting is one key of an INI file.
type Setting struct{ Section, Key, Value string }

// INI reads the files of npm, pip and go. With continued, an indented
// line adds to the value before it, and a colon may stand for "=".
func INI(text string, continued bool) (settings []Setting) {
	section, separators, indent := "", "=", 0
	if continued {
		separators = "=:"
	}
	for raw := range Lines(text) {
		line := strings.TrimSpace(raw)
		depth := len(raw) - len(strings.TrimLeft(raw, " \t"))
		switch i := strings.IndexAny(line, separators); {
		case line == "" || line[0] == '#' || line[0] == ';':
		case line[0] == '[':
			section, indent = strings.Trim(line, "[]"), len(text)
		case continued && depth > indent && len(settings) > 0:
			last := &settings[len(settings)-1]
			last.Value = strings.TrimSpace(last.Value + " " + line)
		case i > 0:
			settings, indent = append(settings, Setting{section, strings.TrimSpace(line[:i]), strings.TrimSpace(line[i+1:])}), depth
		}
	}
	return settings
}

// Lines splits text at line feeds and at lone carriage returns. Otherwise a token after one would pass
// as part of the value before it.
func Lines(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' })
}

// NPM reads an .npmrc, without the quotes around its values.
func NPM(text string) []Setting {
	settings := INI(text, false)
	for i, s := range settings {
		settings[i].Value = strings.Trim(s.Value, `"'`)
	}
	return settings
}
