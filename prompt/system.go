package prompt

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cordon/cordon/internal/base/safefile"
)

// Frames renders system prompts. The zero value uses the built-in bodies and rules.
type Frames struct {
	// Body, if set, can override a role's body. An empty result keeps the default.
	Body func(Role) (string, error)
	// Rules adds roles, or adds to a built-in role's rule. It cannot take anything away.
	Rules map[Role]Text
}

// BodiesIn returns a [Frames.Body] that reads ROLE.md from a folder, if it is there.
func BodiesIn(folder fs.FS) func(Role) (string, error) {
	return func(r Role) (string, error) {
		if strings.ContainsAny(string(r), `/\`) {
			return "", fmt.Errorf("%q cannot name a file", r)
		}
		content, err := fs.ReadFile(folder, string(r)+".md")
		if errors.Is(err, fs.ErrNotExist) {
			return "", nil
		} else if err != nil {
			return "", err
		}
		return safefile.Text(content), nil
	}
}

// Tail returns the rule that ends a role's body.
func (f Frames) Tail(r Role) Text {
	lines := []string{generalRule}
	for _, rule := range []string{r.rule(), strings.TrimSpace(withoutCopies(f.Rules[r].text, generalRule))} {
		if rule != "" {
			lines = append(lines, rule)
		}
	}
	return Text{strings.Join(lines, "\n")}
}

// System returns a role's system prompt: its body, its tail, and then the blocks.
//
// The tail appears exactly once. A copy in the body or a block is taken
// out, however its lines are ended or wrapped, so a prompt that was stored whole
// can be used as a body, and no text of a body ever follows the tail.
func (f Frames) System(r Role, blocks ...Text) (Text, error) {
	body := ""
	if f.Body != nil {
		var err error
		if body, err = f.Body(r); err != nil {
			return Text{}, fmt.Errorf("the body of role %q: %w", r, err)
		}
	}
	if strings.TrimSpace(body) == "" {
		body = r.DefaultBody()
	}
	tail := f.Tail(r)
	// A body stored under another role, or before a rule was added, holds only the general rule.
	body = withoutCopies(withoutCopies(body, tail.text), generalRule)
	return Join(Text{body}, tail, Text{withoutCopies(Join(blocks...).text, tail.text)}), nil
}

// withoutCopies removes passage from text, whatever white space stands between
// its words, also where removing one copy brings the halves of another together.
func withoutCopies(text, passage string) string {
	want := []byte(strings.Join(strings.Fields(passage), ""))
	kept, squeezed := make([]byte, 0, len(text)), make([]byte, 0, len(text)) // the latter without white space
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		char := text[i : i+size]
		if kept, i = append(kept, char...), i+size; unicode.IsSpace(r) {
			continue
		}
		if squeezed = append(squeezed, char...); bytes.HasSuffix(squeezed, want) {
			squeezed = squeezed[:len(squeezed)-len(want)]
			for range want {
				kept = bytes.TrimRightFunc(kept, unicode.IsSpace)
				kept = kept[:max(0, len(kept)-1)]
			}
		}
	}
	return string(kept)
}
