package console

import (
	"slices"
	"unicode/utf8"
)

const (
	// excerptSize is how much of a text a timeline carries, and wholeSize how
	// much a reader gets who asks for more.
	excerptSize = 2 << 10
	wholeSize   = 1 << 20
	// maxMarks bounds the work on a text that is one attack after another.
	maxMarks = 1000
)

// mark says why a part of a text is highlighted.
type mark string

const (
	flagged mark = "flagged" // the scanner took it for an attack
	cited   mark = "cited"   // a block traces back to it
)

// segment is a piece of a text, or the size of a piece that is left out. Texts are
// cut here because offsets count bytes, which a browser's strings do not.
type segment struct {
	Text    string `json:"text,omitempty"`
	Mark    mark   `json:"mark,omitempty"`
	Omitted int    `json:"omitted,omitempty"`
}

// excerpt cuts about size bytes out of text: around the citation if that is not
// empty, else around the first of flags, else from the start.
func excerpt(text string, size int, flags []span, citation span) []segment {
	flags = flags[:min(len(flags), maxMarks)]
	focus := citation
	if focus == (span{}) && len(flags) > 0 {
		focus = flags[0]
	}
	start := max(0, min(focus.start-size/4, len(text)-size))
	window := span{runeStart(text, start), runeStart(text, start+size)}

	cuts := []int{window.start, window.end}
	for _, s := range append([]span{citation}, flags...) {
		for _, at := range []int{s.start, s.end} {
			cuts = append(cuts, runeStart(text, min(max(at, window.start), window.end)))
		}
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)

	segments := []segment{{Omitted: window.start}}
	for i, at := range cuts[:len(cuts)-1] {
		holds := func(s span) bool { return s.start <= at && at < s.end }
		r := segment{Text: text[at:cuts[i+1]]}
		if holds(citation) {
			r.Mark = cited
		} else if slices.ContainsFunc(flags, holds) {
			r.Mark = flagged
		}
		if last := &segments[len(segments)-1]; last.Text != "" && last.Mark == r.Mark {
			last.Text += r.Text
		} else {
			segments = append(segments, r)
		}
	}
	segments = append(segments, segment{Omitted: len(text) - window.end})
	return slices.DeleteFunc(segments, func(r segment) bool { return r == segment{} })
}

// runeStart moves an offset back into text, and to the start of a character.
func runeStart(text string, at int) int {
	if at >= len(text) {
		return len(text)
	}
	for at > 0 && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
