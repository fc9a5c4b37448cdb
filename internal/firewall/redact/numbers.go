package redact

import (
	"slices"
	"strings"

	"github.com/cordon/cordon/internal/base/event"
	"github.com/cordon/cordon/internal/base/span"
)

const (
	longestDelimiter = 12 // a comma, a line break and an indent
	dumpLineDigits   = 32 // as xxd and hexdump -C print them
)

// number is the place of a run of hexadecimal digits.
type number struct{ start, end int }

// numberLists searches bytes that are written as numbers, whatever is between
// them: hexadecimal in groups of any size, or each in decimal, octal or binary.
func (d *decoder) numberLists(text string) (found []event.Finding) {
	var list []number
	r := decoding{source: text}
	for at := 0; ; {
		if at = nextDigit(text, at); at == len(text) {
			return found
		}
		list, at = readNumbers(text, at, list[:0])
		digits := 0
		for _, n := range list {
			digits += n.end - n.start
		}
		if len(list) < 2 || digits < 2*d.shortest {
			continue
		}
		for skip := range 2 {
			found = append(found, r.search(func() { r.readHex(list, skip) }, d.secretsIn)...)
		}
		if len(list) >= d.shortest {
			for _, base := range []int{16, 10, 8, 2} {
				found = append(found, r.search(func() { r.readCodes(list, base) }, d.secretsIn)...)
			}
		}
	}
}

// nextDigit returns the offset of the first digit from at on, or the length of text.
func nextDigit(text string, at int) int {
	return span.Skip(text, at, func(c byte) bool { return !span.IsDigit(c) })
}

// secretsIn leaves out personal data, which a column of ages would spell by chance.
func (d *decoder) secretsIn(plain []byte) []event.Finding {
	return slices.DeleteFunc(d.search(plain), func(f event.Finding) bool { return f.Kind != event.FoundSecret })
}

// readNumbers appends the list that starts at text[at], and returns where it ends.
func readNumbers(text string, at int, list []number) (_ []number, end int) {
	leftInLine := 0 // the digits up to a dump's column of text
	for more := true; more; at, more = nextNumber(text, end) {
		end = span.Skip(text, at, span.IsHex)
		digits := text[at:end]
		if isDumpOffset(digits) {
			leftInLine = dumpLineDigits
			continue
		}
		if span.At(text, end)|0x20 == 'x' && len(digits)%2 == 1 {
			digits = strings.TrimSuffix(digits, "0") // of the next number's 0x
		}
		if digits != "" {
			list = append(list, number{at, at + len(digits)})
		}
		if leftInLine -= len(digits); leftInLine == 0 && digits != "" && strings.HasPrefix(text[end:], "  ") {
			end = span.Skip(text, end, func(c byte) bool { return c != '\n' })
		}
	}
	return list, end
}

func isDumpOffset(digits string) bool {
	return (len(digits) == 7 || len(digits) == 8) && strings.HasPrefix(digits, "000") && strings.HasSuffix(digits, "0")
}

// nextNumber skips a delimiter, which has no more letters than "\n\x" has.
func nextNumber(text string, from int) (at int, found bool) {
	letters := 0
	for at = from; at < len(text) && at <= from+longestDelimiter && letters <= 2; at++ {
		if span.IsHex(text[at]) {
			return at, true
		} else if span.IsLetter(text[at]) {
			letters++
		}
	}
	return from, false
}

// readHex pairs the digits of list, after the first skip of them.
func (r *decoding) readHex(list []number, skip int) {
	high := -1 // where the first digit of a pair is
	for _, n := range list {
		for at := n.start + skip; at < n.end; at++ {
			if high < 0 {
				high = at
				continue
			}
			r.mark(high, high+1, 1) // apart, since a delimiter may stand inside the pair
			r.put(at, at+1, hexByte(r.source[high], r.source[at]))
			high = -1
		}
		skip = 0
	}
}

// readCodes takes each number of list for one character.
func (r *decoding) readCodes(list []number, base int) {
	for _, n := range list {
		digits := r.source[n.start:n.end]
		if base == 2 {
			digits = strings.TrimPrefix(digits, "0b")
		}
		r.put(n.start, n.end, asciiCode(digits, base))
	}
}

// asciiCode returns 0, which is no text, if digits are not such a code in base.
func asciiCode(digits string, base int) byte {
	code := 0
	for i := range len(digits) {
		digit := int(span.HexValue(digits[i]))
		if code = code*base + digit; digit >= base || code >= 0x80 {
			return 0
		}
	}
	return byte(code)
}
