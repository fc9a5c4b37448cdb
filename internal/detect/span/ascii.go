package span

import (
	"encoding/binary"
	"math/bits"
)

// IsDigit reports whether c is an ASCII digit.
func IsDigit(c byte) bool { return c-'0' < 10 }

// IsUpper reports whether c is an ASCII capital.
func IsUpper(c byte) bool { return c-'A' < 26 }

// IsLower reports whether c is a small ASCII letter.
func IsLower(c byte) bool { return c-'a' < 26 }

// IsLetter reports whether c is an ASCII letter.
func IsLetter(c byte) bool { return IsLower(c | 0x20) }

// IsAlnum reports whether c is an ASCII letter or digit.
func IsAlnum(c byte) bool { return IsLetter(c) || IsDigit(c) }

// IsHex reports whether c is a hexadecimal digit.
func IsHex(c byte) bool { return IsDigit(c) || (c|0x20)-'a' < 6 }

// At returns text[i], or 0 if i is out of range.
func At(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

// Skip returns the first offset from i on whose byte is not in the class.
func Skip(text string, i int, in func(byte) bool) int {
	for i < len(text) && in(text[i]) {
		i++
	}
	return i
}

// All reports whether every byte of s is in the class.
func All(s string, in func(byte) bool) bool { return Skip(s, 0, in) == len(s) }

// Any reports whether some byte of s is in the class.
func Any(s string, in func(byte) bool) bool {
	for i := range len(s) {
		if in(s[i]) {
			return true
		}
	}
	return false
}

// StartsWord reports whether no letter or digit stands just before offset i.
// The end of an escape, as in `\n` or "%20", does not count as one.
func StartsWord(text string, i int) bool {
	c := At(text, i-1)
	return !IsAlnum(c) ||
		At(text, i-2) == '\\' && (c == 'n' || c == 'r' || c == 't') ||
		At(text, i-3) == '%' && IsHex(text[i-2]) && IsHex(c)
}

// Each of these has one bit in every byte of a word of eight.
const (
	lowBits  = 0x0101010101010101
	highBits = 0x80 * lowBits
)

// SkipASCII returns the first offset from i on whose byte is beyond ASCII.
func SkipASCII(text string, i int) int {
	for i+8 <= len(text) && binary.LittleEndian.Uint64([]byte(text[i:i+8]))&highBits == 0 {
		i += 8
	}
	return Skip(text, i, func(c byte) bool { return c < 0x80 })
}

// SkipOutside returns the first offset from i on whose byte is from first to last,
// which must be ASCII. It reads eight bytes at a time.
func SkipOutside(text string, i int, first, last byte) int {
	for ; i+8 <= len(text); i += 8 {
		if found := between(binary.LittleEndian.Uint64([]byte(text[i:i+8])), first, last); found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	return Skip(text, i, func(c byte) bool { return c < first || c > last })
}

// between sets the high bit of each of eight bytes that is from first to last. A
// sum carries into that bit where a byte is at least the bound.
func between(eight uint64, first, last byte) uint64 {
	low := eight &^ highBits
	return (low + uint64(0x80-first)*lowBits) &^ (low + uint64(0x7F-last)*lowBits) &^ eight & highBits
}

// Fold copies text to dst with its ASCII capitals made small, so that offsets do not move.
func Fold(dst []byte, text string) []byte {
	dst = dst[:len(text)]
	i := 0
	for ; i+8 <= len(text); i += 8 {
		eight := binary.LittleEndian.Uint64([]byte(text[i : i+8]))
		binary.LittleEndian.PutUint64(dst[i:], eight|between(eight, 'A', 'Z')>>2)
	}
	for ; i < len(text); i++ {
		if dst[i] = text[i]; IsUpper(text[i]) {
			dst[i] |= 0x20
		}
	}
	return dst
}
