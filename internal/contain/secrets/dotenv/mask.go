package dotenv

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/cordon/cordon/internal/base/safefile"
)

// MaxSize is the size of the largest file that is worth reading as a .env file.
const MaxSize = 256 << 10

// ErrNotText is the error for content in which values cannot be told apart.
var ErrNotText = errors.New("not a text file")

// A Masked is a file whose secrets are replaced by placeholders.
type Masked struct {
	// Content differs from the file only in the placeholders.
	Content      []byte
	placeholders []string
	hidden       []hiddenValue
}

type hiddenValue struct {
	// masked is the entry as Content has it, and real as the file does.
	masked, real Entry
	written      string // the real value with its quotes
}

// HasSecrets reports whether anything was replaced.
func (m *Masked) HasSecrets() bool { return len(m.placeholders) > 0 }

// Placeholders returns those in Content.
func (m *Masked) Placeholders() []string { return m.placeholders }

// Mask replaces the secrets of the file at path. It leaves values that also appear in public: .env
// files that the sandbox can read anyway.
func Mask(path string, content []byte, public ...[]byte) (*Masked, error) {
	text, err := decode(content)
	if err != nil {
		return nil, err
	}
	entries := Parse(text)
	m, seen, done := &Masked{}, map[string]int{}, 0
	var out strings.Builder
	for i, p := range secretParts(entries, known(public)) {
		e := entries[i]
		if seen[e.label()]++; p.isEmpty() {
			continue
		}
		start, end := e.outer()
		replacement := placeholder(path, e.label(), seen[e.label()])
		m.placeholders = append(m.placeholders, replacement)
		h := hiddenValue{masked: e, real: e, written: text[start:end]}
		h.masked.Value = e.Value[:p.start] + replacement + e.Value[p.end:]
		out.WriteString(text[done:e.at] + h.masked.Value)
		m.hidden, done = append(m.hidden, h), e.at+len(e.Value)
	}
	m.Content = encodeLike(content, out.String()+text[done:])
	return m, nil
}

// label is the same for entries that may take one another's value.
func (e Entry) label() string {
	switch e.Kind {
	case Comment:
		return "#"
	case Malformed:
		return "?"
	}
	return e.Name
}

// secretParts judges each entry of a file. If the file has secrets, its comments are hidden too: one
// may mention a secret, and no program needs them.
func secretParts(entries []Entry, public map[[2]string]bool) []part {
	parts, hasSecrets := make([]part, len(entries)), false
	for i, e := range entries {
		if public[[2]string{e.label(), e.Value}] {
			continue
		}
		parts[i] = secretPart(e)
		// "PASSWORD= #word" is a password to some readers.
		if e.Kind == Comment && i > 0 && entries[i-1].Value == "" && e.at-entries[i-1].at == 1 {
			parts[i] = part{0, len(e.Value)}
		}
		hasSecrets = hasSecrets || !parts[i].isEmpty()
	}
	for i, e := range entries {
		if hasSecrets && e.Kind == Comment && len(runs(e.Value)) > 0 && !public[[2]string{e.label(), e.Value}] {
			parts[i] = part{0, len(e.Value)}
		}
	}
	return parts
}

// known returns the labels and values of files that a hostile program may have
// written. It takes only a few for each label, or a list of guesses would show
// which of them is right.
func known(files [][]byte) map[[2]string]bool {
	const mostValues, mostComments = 3, 500
	public := map[[2]string]bool{}
	for _, content := range files {
		count := map[string]int{}
		for _, e := range Parse(safefile.Text(content)) {
			if count[e.label()]++; count[e.label()] <= mostValues || e.Kind == Comment && count[e.label()] <= mostComments {
				public[[2]string{e.label(), e.Value}] = true
			}
		}
	}
	return public
}

// PlaceholderPrefix starts every placeholder.
const PlaceholderPrefix = "cordon-hidden-"

// A placeholder is safe in a URL and a shell, and long enough for checks that ask for 32 characters.
const placeholderDigits = 20

// placeholder does not depend on the value, and is the same in every run, so that build caches stay warm.
func placeholder(path, label string, occurrence int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%d", path, label, occurrence))
	return fmt.Sprintf("%s%x", PlaceholderPrefix, sum[:placeholderDigits/2])
}

// FindPlaceholders returns what looks like a placeholder in content of any kind.
func FindPlaceholders(content []byte) (found []string) {
	for _, encoding := range []struct {
		prefix string
		width  int
	}{{PlaceholderPrefix, 1}, {strings.Join(strings.Split(PlaceholderPrefix, ""), "\x00"), 2}} { // UTF-16 in either order
		length := (len(PlaceholderPrefix)+placeholderDigits)*encoding.width - (encoding.width - 1)
		for rest := content; ; rest = rest[len(encoding.prefix):] {
			i := bytes.Index(rest, []byte(encoding.prefix))
			if i < 0 || i+length > len(rest) {
				break
			}
			rest = rest[i:]
			found = append(found, strings.ReplaceAll(string(rest[:length]), "\x00", ""))
		}
	}
	return slices.DeleteFunc(found, func(text string) bool { return !only(text[len(PlaceholderPrefix):], hexes) })
}

// decode returns content as text that encodeLike turns back into the same bytes. So a UTF-8 byte order
// mark stays, and the parser skips it.
func decode(content []byte) (string, error) {
	text := string(content)
	if safefile.IsUTF16(content) {
		text = safefile.Text(content)
	}
	if strings.ContainsAny(text, "\x00"+reference) || !bytes.Equal(encodeLike(content, text), content) {
		return "", ErrNotText
	}
	return text, nil
}

func encodeLike(original []byte, text string) []byte {
	if !safefile.IsUTF16(original) {
		return []byte(text)
	}
	order := unicode.LittleEndian
	if original[0] == 0xfe {
		order = unicode.BigEndian
	}
	encoded, _ := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().Bytes([]byte("\ufeff" + text)) // bad bytes become U+FFFD
	return encoded
}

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
