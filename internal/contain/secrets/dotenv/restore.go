package dotenv

import (
	"maps"
	"strings"
)

// Restore puts real values into content, which a hostile program may have
// written from masked files. A value goes only where the same variable has
// exactly the masked value, so a password never follows a changed host, and only
// if [Mask] would hide it there again. It returns nil if nothing goes back.
func Restore(content []byte, from []*Masked) []byte {
	text, err := decode(content)
	if err != nil {
		return nil
	}
	byValue := map[[2]string]hiddenValue{}
	for _, m := range from {
		for _, h := range m.hidden {
			byValue[[2]string{h.masked.label(), h.masked.Value}] = h
		}
	}
	entries, values := Parse(text), map[int]hiddenValue{}
	for i, e := range entries {
		// A comment cannot hold more than a line.
		if h, ok := byValue[[2]string{e.label(), e.Value}]; ok && (e.Kind == Assignment || !strings.ContainsAny(h.written, "\r\n")) {
			values[i] = h
		}
	}
	// The second try leaves out the values that Mask would not have hidden again.
	for range 2 {
		restored, tried := withValues(text, entries, values), len(values)
		after := Parse(restored)
		if tried == 0 || len(after) != len(entries) { // a value's quote closed one that the program had left open
			return nil
		}
		parts := secretParts(after, nil)
		maps.DeleteFunc(values, func(i int, h hiddenValue) bool {
			return after[i].label() != h.real.label() || after[i].Value != h.real.Value || parts[i].isEmpty()
		})
		if len(values) == tried {
			return encodeLike(content, restored)
		}
	}
	return nil
}

func withValues(text string, entries []Entry, values map[int]hiddenValue) string {
	var out strings.Builder
	done := 0
	for i, e := range entries {
		if h, ok := values[i]; ok {
			start, end := e.outer()
			out.WriteString(text[done:start] + h.written)
			done = end
		}
	}
	return out.String() + text[done:]
}
