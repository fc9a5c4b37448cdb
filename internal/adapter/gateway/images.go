package gateway

import (
	"bytes"
	"strings"

	"github.com/cordon/cordon/internal/adapter/gateway/tree"
	"github.com/cordon/cordon/internal/base/defuse"
)

// withoutImages removes images, except those whose exact URL was in the request before the model wrote
// it. The model cannot have put data into those.
func (x *exchange) withoutImages(text string) string {
	const definition = "\n\n]:" // a link definition may follow later, and turn any "![…]" into an image
	text, _ = defuse.Images(text+definition, func(address string) bool {
		return !strings.Contains(address, "//") && !strings.Contains(address, ":") || containsURL(x.shownBefore(address), address)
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

func containsURL(text []byte, address string) bool {
	for {
		_, after, found := bytes.Cut(text, []byte(address))
		if rest := bytes.TrimLeft(after[:min(len(after), 4)], ".,;"); !found || len(rest) == 0 || strings.IndexByte(" \\\"')>]", rest[0]) >= 0 {
			return found
		}
		text = after
	}
}

// removeImages filters a complete text, if RemoveImages is set.
func (x *exchange) removeImages(text *tree.Node) {
	if x.RemoveImages && text.IsString() {
		text.SetText(x.withoutImages(text.Text()))
	}
}

// imageFilter removes images from streamed text. It holds text back from anything that could start an
// image until the paragraph ends. A nil filter changes nothing.
type imageFilter struct {
	x    *exchange
	text strings.Builder
	// done is how much of text has been filtered. sent is the output for that part.
	done int
	sent strings.Builder
}

func (x *exchange) newImageFilter() *imageFilter {
	if !x.RemoveImages {
		return nil
	}
	return &imageFilter{x: x}
}

// apply replaces a piece with what may be sent now, which is all the rest if it is the last.
func (s *imageFilter) apply(piece *tree.Node, last bool) {
	if s == nil || !piece.IsString() {
		return
	}
	fresh := piece.Text()
	s.text.WriteString(fresh)
	text, start := s.text.String(), s.sent.Len()
	s.advance(s.done+safePrefix(text[s.done:]), false)
	if last {
		s.advance(len(text), true)
	} else if strings.Contains(fresh, "\n") {
		// Each pass reads the whole text, so passes get rarer as it grows.
		if end := strings.LastIndex(text[s.done:], "\n\n"); end > len(text)/64 {
			s.advance(s.done+end+2, true)
		}
	}
	piece.SetText(s.sent.String()[start:])
}

func (s *imageFilter) advance(end int, defused bool) {
	text := s.text.String()
	part := text[s.done:end]
	if defused && part != "" {
		var follows bool
		if part, follows = strings.CutPrefix(s.x.withoutImages(text[:end]), s.sent.String()); !follows {
			part = escapeMarkup(strings.ReplaceAll(text[s.done:end], "mermaid", "text"))
		}
	}
	s.sent.WriteString(part)
	s.done = end
}

// escapeMarkup escapes whatever could load something, even in code.
func escapeMarkup(text string) string {
	return strings.NewReplacer("![", `!\[`, "<", "&lt;").Replace(text)
}

// safePrefix returns the length of what comes before an image, a tag or a
// diagram's fence, or what may yet become one.
func safePrefix(text string) int {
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
