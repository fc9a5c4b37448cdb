package redact

import (
	"sort"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/secret"
	"github.com/cordon/cordon/internal/base/span"
)

// decoding is the decoded form of part of a text, with a mapping back to the source.
type decoding struct {
	source string
	plain  []byte
	parts  []part // in order
	// skipsParts says that no parts are kept.
	skipsParts bool
}

// part says that plain[from:to] is written as source[start:end].
type part struct {
	from, to, start, end int
	verbatim             bool
}

// A decoding takes many times the memory of its source, so a long text is read in
// windows. They overlap by more than a secret is long, in any encoding.
const (
	window  = 256 << 10
	overlap = 32 << 10
)

// inWindows returns, in no order, what find finds in each window of text.
func inWindows(text string, find func(string) []event.Finding) (found []event.Finding) {
	for at := 0; at == 0 || at+overlap < len(text); at += window - overlap {
		for _, f := range find(text[at:min(at+window, len(text))]) {
			f.Start, f.End = f.Start+at, f.End+at
			found = append(found, f)
		}
	}
	return found
}

// search returns the findings in what read adds to r. Recording the mapping is costly
// and most decodings have no finding, so it is done only on a second run of read.
func (r *decoding) search(read func(), find func(plain []byte) []event.Finding) []event.Finding {
	r.plain, r.skipsParts = r.plain[:0], true
	read()
	found := find(r.plain)
	if len(found) == 0 {
		return nil
	}
	r.plain, r.parts, r.skipsParts = r.plain[:0], r.parts[:0], false
	read()
	return r.locate(found)
}

// keep adds source[start:end] unchanged.
func (r *decoding) keep(start, end int) {
	from := len(r.plain)
	r.plain = append(r.plain, r.source[start:end]...)
	if r.skipsParts {
		return
	}
	if last := len(r.parts) - 1; last >= 0 && r.parts[last].verbatim && r.parts[last].end == start {
		r.parts[last].to, r.parts[last].end = len(r.plain), end
	} else if start < end {
		r.parts = append(r.parts, part{from, len(r.plain), start, end, true})
	}
}

// put adds what source[start:end] stands for.
func (r *decoding) put(start, end int, plain ...byte) {
	r.mark(start, end, len(plain))
	r.plain = append(r.plain, plain...)
}

// mark notes that source[start:end] contributes to the next size bytes of plain.
func (r *decoding) mark(start, end, size int) {
	if !r.skipsParts {
		r.parts = append(r.parts, part{len(r.plain), len(r.plain) + size, start, end, false})
	}
}

// keepUnescaped adds source[start:end] with its escapes decoded. It leaves out each
// character that keeps refuses, given its index.
func (r *decoding) keepUnescaped(start, end int, keeps func(n int, c byte) bool) {
	for n, at := 0, start; at < end; n++ {
		if startsEscape(r.source[at]) {
			if plain, size := unescape(r.source[at:end]); size > 0 {
				if keeps(n, plain[0]) {
					r.put(at, at+size, []byte(plain)...)
				}
				at += size
				continue
			}
		}
		if keeps(n, r.source[at]) {
			r.keep(at, at+1)
		}
		at++
	}
}

// locate turns findings in plain into findings in the source. One becomes several
// where the encoded form holds something that a span must not cover.
func (r *decoding) locate(found []event.Finding) (located []event.Finding) {
	for _, f := range found {
		first := sort.Search(len(r.parts), func(i int) bool { return r.parts[i].to > f.Start })
		for i := first; i < len(r.parts) && r.parts[i].from < f.End; i++ {
			p, piece := r.parts[i], f
			if piece.Start, piece.End = p.start, p.end; p.verbatim {
				piece.Start, piece.End = p.start+max(0, f.Start-p.from), p.end-max(0, p.to-f.End)
			}
			if last := len(located) - 1; last >= 0 && r.continues(located[last], piece, i > first) {
				located[last].End = piece.End
			} else {
				located = append(located, piece)
			}
		}
	}
	return located
}

// continues reports whether one span may cover both a and b, which comes after it.
func (r *decoding) continues(a, b event.Finding, sameFinding bool) bool {
	gap := r.source[min(a.End, b.Start):b.Start]
	if sameFinding {
		return !strings.ContainsFunc(gap, func(c rune) bool { return !isFiller(c) })
	}
	// A password's symbols are harmless once escaped, so its pieces are joined.
	return b.Kind == event.FoundSecret && a.Rule == b.Rule && len(gap) == len("%26") && isPercentEscape(gap) &&
		secret.IsSymbol(hexByte(gap[1], gap[2]))
}

// isFiller reports whether c can be taken out from between a value's characters
// without hiding a quote, a command's end or a message in tag characters.
func isFiller(c rune) bool {
	return c < 0x80 && span.IsAlnum(byte(c)) || strings.ContainsRune(` ,:._-+=/%\`, c) || isInvisible(c) && !isTag(c)
}

func hexByte(high, low byte) byte { return span.HexValue(high)<<4 | span.HexValue(low) }
