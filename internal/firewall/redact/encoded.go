package redact

import (
	"slices"
	"sort"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/span"
)

const (
	maxEncodingDepth = 3  // layers that are taken off
	shortestDecoded  = 11 // the detectors know nothing shorter than a social security number
	narrowestWrap    = 60 // xxd wraps at 60 columns, PEM at 64 and base64 at 76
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

func isBase64(c byte) bool    { return base64Digits[c] != notDigit }
func base64Value(c byte) byte { return base64Digits[c] - '0' }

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
	for end := 0; ; {
		start := span.NextRun(d.text, end, d.shortest*4/3, isBase64)
		if start == len(d.text) {
			return
		}
		var run string
		run, end = d.unwrap(start)
		for skip := range 4 {
			d.base64(run, skip)
		}
		d.base32Runs(run)
		d.hexRuns(run)
	}
}

func (d *decoder) hexRuns(run string) {
	for end := 0; end < len(run); {
		start := span.NextRun(run, end, 2*d.shortest, span.IsHex)
		end = span.Skip(run, start, span.IsHex)
		d.searchDigits(run[:end], start, 4, span.HexValue)
		d.searchDigits(run[:end], start+1, 4, span.HexValue)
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
	for _, f := range d.search(d.decode(run, skip, 6, base64Value)) {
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

// searchDigits reports the findings in run[start:], whose digits hold width bits each.
func (d *decoder) searchDigits(run string, start, width int, value func(digit byte) byte) {
	for _, f := range d.search(d.decode(run, start, width, value)) {
		d.report(f, start+f.Start*8/width, start+(f.End*8+width-1)/width)
	}
}

// decode returns the bytes that run[start:] encodes. They are valid until the next call.
func (d *decoder) decode(run string, start, width int, value func(digit byte) byte) []byte {
	out, bits, count := d.decoded[:0], 0, 0
	for i := start; i < len(run); i++ {
		bits = bits<<width | int(value(run[i]))
		if count += width; count >= 8 {
			count -= 8
			out = append(out, byte(bits>>count))
		}
	}
	d.decoded = out
	return out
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
