package dotenv

import "strings"

// A Span is a secret in a text of another format.
type Span struct {
	Start, End int
	// Label goes into the placeholder, which is the same for the same path, label and position among spans with that label.
	Label string
	// Format, if set, returns the text to write, which must contain the placeholder.
	Format func(placeholder string) string
}

// MaskSpans is [Mask] for any text. The spans that find returns must be in order and must not overlap.
// The result has a placeholder for each, which [Restore] ignores.
func MaskSpans(path string, content []byte, find func(text string) []Span) (*Masked, error) {
	text, err := decode(content)
	if err != nil {
		return nil, err
	}
	m, seen, done := &Masked{}, map[string]int{}, 0
	var out strings.Builder
	for _, s := range find(text) {
		seen[s.Label]++
		written := placeholder(path, s.Label, seen[s.Label])
		if m.placeholders = append(m.placeholders, written); s.Format != nil {
			written = s.Format(written)
		}
		out.WriteString(text[done:s.Start] + written)
		done = s.End
	}
	m.Content = encodeLike(content, out.String()+text[done:])
	return m, nil
}

// IsHarmless reports whether a rule shows that a variable's value is no secret.
func IsHarmless(name, value string) bool {
	return secretOfValue(name, withoutReferences(value)).isEmpty()
}
