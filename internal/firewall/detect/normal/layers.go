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
	source := l.Last().Plain
	if partEnd(source, 0) == len(source) {
		return l.unwrap()
	}
	r := rewriter{source: source}
	for start, end := 0, 0; start < len(source); start = end {
		end = partEnd(source, start)
		layers, differs := Layers{{Plain: source[start:end]}}.unwrap()
		if !differs {
			continue
		}
		last := layers.Last()
		r.replace(start, end, last.Plain)
		at := r.out.Len() - len(last.Plain)
		r.text.parts = append(r.text.parts, part{Span{at, r.out.Len()}, Span{start, end}, layers})
		for _, s := range last.Smuggled {
			r.text.Smuggled = append(r.text.Smuggled, Span{at + s.Start, at + s.End})
		}
	}
	return append(slices.Clip(l), r.finish()), r.copied > 0
}

// A long text is unwrapped in parts, so that one encoded word does not have all of it read again.
type part struct {
	plain, source Span
	layers        Layers
}

const minPartSize = 8 << 10

// partEnd cuts at a blank line, which no encoding spans.
func partEnd(text string, start int) int {
	from := min(len(text), start+minPartSize)
	if n := strings.Index(text[from:], "\n\n"); n >= 0 {
		return from + n + len("\n\n")
	}
	return len(text)
}

func (l Layers) unwrap() (Layers, bool) {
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
		s = Span{t.around(s.Start).Start, t.around(s.End).End}
	}
	return s
}

// around returns the place in the source of an offset in Plain, or the run that it was decoded from.
func (t Text) around(offset int) Span {
	i := sort.Search(len(t.parts), func(i int) bool { return t.parts[i].plain.End > offset })
	if i < len(t.parts) && t.parts[i].plain.Start <= offset {
		p := t.parts[i]
		s := p.layers.Source(Span{offset - p.plain.Start, offset - p.plain.Start})
		return Span{p.source.Start + s.Start, p.source.Start + s.End}
	}
	offset = t.Source(offset)
	i = sort.Search(len(t.Decoded), func(i int) bool { return t.Decoded[i].End > offset })
	if i < len(t.Decoded) && t.Decoded[i].Start < offset {
		return t.Decoded[i]
	}
	return Span{offset, offset}
}

// Conceals reports whether some of the text was in base64, hex or tag characters, or reversed.
func (l Layers) Conceals() bool {
	return slices.ContainsFunc(l, func(t Text) bool {
		return len(t.Decoded)+len(t.Smuggled) > 0 || slices.ContainsFunc(t.parts, func(p part) bool { return p.layers.Conceals() })
	})
}

const (
	rightToLeftOverride = "\u202E"
	popDirection        = "\u202C"
)

// Mirror puts each right-to-left override in the order in which a screen shows it.
// A model may read either order, so both have to be scanned.
func Mirror(source string) Text {
	r := rewriter{source: source}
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
