package redact

import (
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/span"
)

const (
	deepestEncoding = 3  // layers that are taken off
	shortestDecoded = 11 // the detectors know nothing shorter than a social security number
	narrowestWrap   = 60 // xxd wraps at 60 columns, PEM at 64 and base64 at 76
)

// Each byte's value as a digit, or '.' for none; values are offset by '0'.
// Base64's two alphabets are read alike.
const (
	notDigit     = '.'
	base64Digits = "" +
		"...........................................n.n.odefghijklm......" +
		".0123456789:;<=>?@ABCDEFGHI....o.JKLMNOPQRSTUVWXYZ[\\]^_`abc....." +
		"................................................................" +
		"................................................................"
)

func isBase64(c byte) bool { return base64Digits[c] != notDigit }

// encoded returns, in no order, the findings inside encoded parts of text. A span
// covers only the digits that encode the value: if it covered all around them, a
// planted secret could hide a host, a path or an encoded instruction.
func (r *Redactor) encoded(text string, depth int) []event.Finding {
	if depth == 0 {
		return nil
	}
	d := decoder{Redactor: r, text: text, depth: depth - 1, shortest: shortestDecoded}
	if r.memory != nil {
		d.shortest = min(d.shortest, r.memory.lengths[0])
	}
	d.digitRuns()
	return append(d.found, inWindows(text, func(part string) []event.Finding {
		return slices.Concat(d.numberLists(part), d.escapedWords(part), d.withoutInvisible(part))
	})...)
}

// decoder is the state of one search for encoded values.
type decoder struct {
	*Redactor
	text     string
	depth    int
	shortest int // the least decoded length worth a search
	found    []event.Finding

	lines   []line // of the current run
	decoded []byte
}

// line places one line of a wrapped run in the text and in the run's digits.
type line struct{ inText, inRun int }

// digitRuns visits each run of base64 digits, and the base32 and hexadecimal runs in it.
func (d *decoder) digitRuns() {
	for end, digits := 0, base64Bytes(); ; {
		start := digits.NextRun(d.text, end, d.shortest*4/3)
		if start == len(d.text) {
			return
		}
		var run string
		run, end = d.unwrap(start)
		may := encodings{base64: 0b1111, base32: true, hex: true}
		if len(d.lines) == 1 {
			may = d.mayEncode(start, end)
		}
		for skip := range 4 {
			if may.base64&(1<<skip) != 0 {
				d.base64(run, skip)
			}
		}
		if may.base32 {
			d.base32Runs(run)
		}
		if may.hex {
			d.hexRuns(run)
		}
	}
}

var base64Bytes = sync.OnceValue(func() *span.Classes { return span.NewClasses(isBase64) })

// encodings says which readings of a run could hold text.
type encodings struct {
	base64      uint64 // a bit for each alignment
	base32, hex bool
}

// The first three of four digits of base64 each hold the top bits of a byte, which
// tell text from other data.
var textDigits = sync.OnceValue(func() *span.Classes {
	value := func(c byte) byte { return base64Digits[c] - '0' }
	return span.NewClasses(
		func(c byte) bool { return isBase64(c) && (isText(value(c)<<2) || isText(value(c)<<2|1)) },
		func(c byte) bool { return isBase64(c) && value(c)&15 < 8 && value(c)&15 != 1 },
		func(c byte) bool { return isBase64(c) && value(c)&3 < 2 },
	)
})

var otherDigits = sync.OnceValue(func() *span.Classes {
	return span.NewClasses(span.IsHex, func(c byte) bool { return isBase32(c, 'A') }, func(c byte) bool { return isBase32(c, 'a') })
})

// mayEncode spares nearly all names and paths their decoding.
func (d *decoder) mayEncode(start, end int) (may encodings) {
	const stride = span.Block - 2*shortestDecoded - 2 // whole groups, and the blocks overlap by what is looked for
	for at := start; at < end; at += stride {
		first, second, third, _ := textDigits().Masks(d.text, at)
		inRun := uint64(1)<<(end-at) - 1
		group, starts := first&(second>>1)&(third&inRun>>2), inRun
		for i := range (d.shortest - 2) / 3 { // the whole groups in any text of that length
			starts &= group >> (4 * i)
		}
		for half := span.Block / 2; half >= 4; half /= 2 {
			starts |= starts >> half
		}
		may.base64 |= starts
		if end-at >= base32Length(d.shortest) {
			hex, upper, lower, _ := otherDigits().Masks(d.text, at)
			hex, upper, lower = hex&inRun, upper&inRun, lower&inRun
			may.hex = may.hex || span.Runs(hex, 2*d.shortest) != 0
			may.base32 = may.base32 || span.Runs(upper, base32Length(d.shortest))|span.Runs(lower, base32Length(d.shortest)) != 0
		}
	}
	return may
}

func (d *decoder) hexRuns(run string) {
	for at := 0; at < len(run); at++ {
		end := span.Skip(run, at, span.IsHex)
		if end-at >= 2*d.shortest {
			d.hex(run[:end], at)
			d.hex(run[:end], at+1)
		}
		at = end
	}
}

// unwrap returns the digits of the run at start, without line breaks, and its end.
func (d *decoder) unwrap(start int) (run string, end int) {
	d.lines = d.lines[:0]
	var joined strings.Builder
	for {
		end = span.Skip(d.text, start, isBase64)
		d.lines = append(d.lines, line{start, joined.Len()})
		next := end + lineBreakLength(d.text[end:])
		isLast := end-start < narrowestWrap || next == end || !isBase64(span.At(d.text, next))
		if isLast && len(d.lines) == 1 {
			return d.text[start:end], end
		}
		joined.WriteString(d.text[start:end])
		if isLast {
			return joined.String(), end
		}
		start = next
	}
}

func lineBreakLength(text string) int {
	for _, lineBreak := range []string{"\n", "\r\n", `\n`, `\r\n`} {
		if strings.HasPrefix(text, lineBreak) {
			return len(lineBreak)
		}
	}
	return 0
}

// base64 decodes run from skip on. Every alignment is tried, because the digits
// may follow a path or a prefix that is written in the same alphabet.
func (d *decoder) base64(run string, skip int) {
	out, bits, count := d.decoded[:0], uint(0), uint(0)
	for i := skip; i < len(run); i++ {
		bits = bits<<6 | uint(base64Digits[run[i]]-'0')
		if count += 6; count >= 8 {
			count -= 8
			out = append(out, byte(bits>>(count&7)))
		}
	}
	d.decoded = out
	for _, f := range d.search(d.decoded) {
		end := skip + (f.End*4+2)/3
		if len(run)-end <= 2 {
			end = len(run) // the line break that echo adds
		}
		d.report(f, skip+f.Start*4/3, end)
		if last := &d.found[len(d.found)-1]; end == len(run) {
			last.End = span.Skip(d.text[:min(len(d.text), last.End+2)], last.End, func(c byte) bool { return c == '=' })
		}
	}
}

func (d *decoder) hex(run string, start int) {
	d.decoded = d.decoded[:0]
	for i := start; i+1 < len(run); i += 2 {
		d.decoded = append(d.decoded, hexByte(run[i], run[i+1]))
	}
	for _, f := range d.search(d.decoded) {
		d.report(f, start+2*f.Start, start+2*f.End)
	}
}

// search returns the findings in the stretches of data that are text.
func (d *decoder) search(data []byte) []event.Finding {
	var found []event.Finding
	for i := 0; i+d.shortest <= len(data); {
		start := i + d.shortest
		for start > i && isText(data[start-1]) {
			start--
		}
		if start > i {
			i = start
			continue
		}
		for i += d.shortest; i < len(data) && isText(data[i]); {
			i++
		}
		for _, f := range d.find(string(data[start:i]), d.depth) {
			f.Start, f.End = f.Start+start, f.End+start
			found = append(found, f)
		}
	}
	return found
}

func isText(c byte) bool { return c-' ' < 95 || c == '\n' || c == '\t' || c == '\r' }

// report adds a finding for each line that holds digits start to end of the run.
func (d *decoder) report(f event.Finding, start, end int) {
	i := sort.Search(len(d.lines), func(i int) bool { return d.lines[i].inRun > start }) - 1
	for ; start < end; i++ {
		stop := end
		if i+1 < len(d.lines) {
			stop = min(end, d.lines[i+1].inRun)
		}
		shift := d.lines[i].inText - d.lines[i].inRun
		f.Start, f.End, start = start+shift, stop+shift, stop
		d.found = append(d.found, f)
	}
}
