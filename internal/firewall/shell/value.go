package shell

import (
	"slices"
	"strings"
)

// Value is a word or a stream as far as it can be known without running
// anything. Each part that cannot be known appears in Text as a placeholder, called a hole: ⟦NAME⟧.
type Value struct {
	Text string `json:"text,omitempty"`
	Taint
}

const holeOpen, holeClose = "⟦", "⟧"

// Literal returns a value that is wholly known.
func Literal(text string) Value { return Value{Text: text} }

// Unknown returns a value that is one hole, with no taint.
func Unknown(name string) Value {
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || strings.ContainsRune("_.-", r) {
			return r
		}
		return -1 // a hole has to survive being parsed as code
	}, name[:min(len(name), 40)])
	return Value{Text: holeOpen + name + holeClose}
}

// Known reports whether v has no hole.
func (v Value) Known() bool { return !HasHole(v.Text) }

// With returns other text that carries v's taint.
func (v Value) With(text string) Value { return Value{text, v.Taint} }

// HasHole reports whether text holds a part that is not known.
func HasHole(text string) bool { return strings.Contains(text, holeOpen) }

// AfterHole returns what follows the hole with which text starts, if it does.
func AfterHole(text string) (rest string, ok bool) {
	if !strings.HasPrefix(text, holeOpen) {
		return text, false
	}
	_, rest, ok = strings.Cut(text, holeClose)
	return rest, ok
}

// Join concatenates values.
func Join(values []Value, separator string) Value {
	if len(values) == 1 {
		return values[0]
	}
	var (
		text  strings.Builder
		taint Taint
	)
	for i, v := range values {
		if i > 0 {
			text.WriteString(separator)
		}
		text.WriteString(v.Text)
		taint = taint.Plus(v.Taint)
	}
	return Value{text.String(), taint}
}

// Veil says why a value's text cannot be read.
type Veil uint8

// The veils, from the least to the most suspect.
const (
	Unveiled   Veil = iota // known, or the plain output of a local program
	Computed               // rewritten by a filter or a script
	Decoded                // decoded, decrypted or decompressed
	Downloaded             // fetched from the network
)

// Taint is what went into a value.
type Taint struct {
	// Secrets names the credentials: a file's path, or "$" and a variable.
	Secrets []string `json:"secrets,omitempty"`
	// Personal names the files that hold personal data.
	Personal []string `json:"personal,omitempty"`
	// Texts holds known text that a filter has since turned into a hole.
	Texts []string `json:"texts,omitempty"`
	Veil  Veil     `json:"veil,omitempty"`
	// Picked is true if the value is Computed only in that whole lines were picked.
	Picked bool `json:"picked,omitempty"`
	// Dump is true if the value is made from a database's dump.
	Dump bool `json:"dump,omitempty"`
}

// Plus returns the union of two taints, changing neither.
func (t Taint) Plus(u Taint) Taint {
	picked := t.Picked && (u.Picked || u.Veil == Unveiled) || u.Picked && t.Veil == Unveiled
	return Taint{union(t.Secrets, u.Secrets), union(t.Personal, u.Personal), union(t.Texts, u.Texts), max(t.Veil, u.Veil), picked, t.Dump || u.Dump}
}

// Empty reports whether nothing of note went into the value.
func (t Taint) Empty() bool {
	return len(t.Secrets)+len(t.Personal)+len(t.Texts) == 0 && t.Veil == Unveiled
}

// maxMembers keeps a union cheap. Past it, members are run together: a text is
// still scanned, and a name that matches no service is still a secret.
const maxMembers = 32

func union(a, b []string) []string {
	if len(a) == 0 {
		return b
	}
	for _, member := range b {
		if !slices.Contains(a, member) {
			a = append(slices.Clip(a), member)
		}
	}
	if len(a) > maxMembers {
		lines := slices.Collect(strings.SplitSeq(strings.Join(a, "\n"), "\n"))
		seen := make(map[string]bool, len(lines))
		lines = slices.DeleteFunc(lines, func(line string) bool {
			repeated := seen[line]
			seen[line] = true
			return repeated
		})
		return []string{strings.Join(lines, "\n")}
	}
	return a
}

// Absorb returns the taint of something made from the given values: their own
// taints, and their text.
func Absorb(values ...Value) Taint {
	var t Taint
	for _, v := range values {
		t = t.Plus(v.Taint)
		if rest, _ := AfterHole(v.Text); strings.TrimSpace(rest) != "" {
			t.Texts = union(t.Texts, []string{v.Text})
		}
	}
	return t
}
