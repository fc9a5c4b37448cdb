package normal

import (
	"slices"
	"sort"
	"strings"
)

// maxRounds bounds how many encodings deep a text is read. No round lengthens it.
const maxRounds = 4

// Layers is a text after each step of its unwrapping.
type Layers []Text

// Surface undoes escapes and Unicode tricks.
func Surface(source string) Layers {
	unescaped := Unescape(source)
	return Layers{unescaped, Reveal(unescaped.Plain)}
}

// Deep goes on to undo nested encodings, and reports whether there were any.
func (l Layers) Deep() (Layers, bool) {
	deep := slices.Clip(l)
	for range maxRounds {
		plain := deep.Last().Plain
		decoded := Decode(plain)
		if decoded.Plain == plain && !strings.Contains(plain, "&#") {
			break
		}
		if deep = append(append(deep, decoded), Surface(decoded.Plain)...); deep.Last().Plain == plain {
			break
		}
	}
	return deep, deep.Last().Plain != l.Last().Plain
}

// Last returns the most unwrapped form.
func (l Layers) Last() Text { return l[len(l)-1] }

// Source turns a span of the last layer into one of the original text. A span that
// reaches into base64 or hex covers all of that run.
func (l Layers) Source(s Span) Span {
	for _, t := range slices.Backward(l) {
		s = Span{t.Source(s.Start), t.Source(s.End)}
		if run, ok := t.runAround(s.Start); ok {
			s.Start = run.Start
		}
		if run, ok := t.runAround(s.End); ok {
			s.End = run.End
		}
	}
	return s
}

func (t Text) runAround(offset int) (Span, bool) {
	i := sort.Search(len(t.Decoded), func(i int) bool { return t.Decoded[i].End > offset })
	if i == len(t.Decoded) || t.Decoded[i].Start >= offset {
		return Span{}, false
	}
	return t.Decoded[i], true
}

const (
	rightToLeftOverride = "\u202E"
	popDirection        = "\u202C"
)

// Mirror puts each right-to-left override in the order in which a screen shows it.
// A model may read either order, so both have to be scanned.
func Mirror(source string) Text {
	r := revealer{source: source}
	for {
		n := strings.Index(source[r.copied:], rightToLeftOverride)
		if n < 0 {
			return r.finish()
		}
		start := r.copied + n
		run, _, _ := strings.Cut(source[start+len(rightToLeftOverride):], popDirection)
		end := start + len(rightToLeftOverride) + len(run)
		runes := []rune(strings.ToValidUTF8(run, ""))
		slices.Reverse(runes)
		r.text.Decoded = append(r.text.Decoded, Span{start, end})
		r.replace(start, end, string(runes))
	}
}
