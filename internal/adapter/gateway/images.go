package gateway

import (
	"bytes"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/defuse"
)

// withoutImages keeps an image whose whole address stood in the request before
// the model wrote it: the model has then put nothing into it.
func (x *exchange) withoutImages(text string) string {
	const definition = "\n\n]:" // one may still come, and make an image of any "![…]"
	text, _ = defuse.Images(text+definition, func(address string) bool {
		return !strings.Contains(address, "//") && !strings.Contains(address, ":") || standsWhole(x.shownBefore(address), address)
	})
	return strings.TrimSuffix(text, definition)
}

// shownBefore returns the request up to where the model first wrote address.
func (x *exchange) shownBefore(address string) []byte {
	for _, message := range x.written {
		if bytes.Contains(message, []byte(address)) {
			before, _, _ := bytes.Cut(x.shown, message)
			return before
		}
	}
	return x.shown
}

func standsWhole(text []byte, address string) bool {
	for {
		_, after, found := bytes.Cut(text, []byte(address))
		if rest := bytes.TrimLeft(after[:min(len(after), 4)], ".,;"); !found || len(rest) == 0 || strings.IndexByte(" \\\"')>]", rest[0]) >= 0 {
			return found
		}
		text = after
	}
}

// clean takes the images out of a whole text, if that is wanted.
func (x *exchange) clean(text *tree.Node) {
	if x.RemoveImages && text.IsString() {
		text.SetText(x.withoutImages(text.Text()))
	}
}

// sieve does so for a text that comes in pieces. From anything that could start
// an image it holds the text back until the paragraph ends. A nil sieve passes all.
type sieve struct {
	x    *exchange
	text strings.Builder
	// done is how much of text has been dealt with, and sent what came of that.
	done int
	sent strings.Builder
}

func (x *exchange) newSieve() *sieve {
	if !x.RemoveImages {
		return nil
	}
	return &sieve{x: x}
}

// sift replaces a piece with what may be sent now, which is all the rest if it is the last.
func (s *sieve) sift(piece *tree.Node, last bool) {
	if s == nil || !piece.IsString() {
		return
	}
	fresh := piece.Text()
	s.text.WriteString(fresh)
	text, start := s.text.String(), s.sent.Len()
	s.advance(s.done+harmlessStart(text[s.done:]), false)
	if last {
		s.advance(len(text), true)
	} else if strings.Contains(fresh, "\n") {
		// Each look reads all the text, so a long one gets fewer.
		if end := strings.LastIndex(text[s.done:], "\n\n"); end > len(text)/64 {
			s.advance(s.done+end+2, true)
		}
	}
	piece.SetText(s.sent.String()[start:])
}

// rest returns what is still held back.
func (s *sieve) rest() string {
	piece := tree.String("")
	s.sift(piece, true)
	return piece.Text()
}

func (s *sieve) advance(end int, defused bool) {
	text := s.text.String()
	part := text[s.done:end]
	if defused && part != "" {
		var follows bool
		if part, follows = strings.CutPrefix(s.x.withoutImages(text[:end]), s.sent.String()); !follows {
			part = inert(strings.ReplaceAll(text[s.done:end], "mermaid", "text"))
		}
	}
	s.sent.WriteString(part)
	s.done = end
}

// inert escapes whatever could load something, even in code.
func inert(text string) string { return strings.NewReplacer("![", `!\[`, "<", "&lt;").Replace(text) }

// harmlessStart returns the length of what comes before an image, a tag or a
// diagram's fence, or what may yet become one.
func harmlessStart(text string) int {
	for i := range len(text) {
		switch rest := text[i+1:]; text[i] {
		case '!':
			if rest == "" || rest[0] == '[' {
				return i
			}
		case '<':
			if rest == "" || 'a' <= rest[0]|0x20 && rest[0]|0x20 <= 'z' {
				return i
			}
		case '`', '~':
			const diagram = "mermaid"
			info := strings.TrimLeft(rest[:min(len(rest), 64)], "`~ \t")
			if strings.HasPrefix(diagram, strings.ToLower(info[:min(len(info), len(diagram))])) {
				return i
			}
		}
	}
	return len(text)
}
