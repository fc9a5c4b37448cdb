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

// HexValue returns what a hexadecimal digit stands for.
func HexValue(c byte) byte { return c&15 + c>>6*9 }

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

// highBits has the bit of each of eight bytes that no ASCII has.
const highBits = 0x8080808080808080

// SkipASCII returns the first offset from i on whose byte is beyond ASCII.
func SkipASCII(text string, i int) int {
	if At(text, i) >= 0x80 || i >= len(text) {
		return i
	}
	rest := text[i:]
	for len(rest) >= 32 && (Eight(rest)|Eight(rest[8:])|Eight(rest[16:])|Eight(rest[24:]))&highBits == 0 {
		rest = rest[32:]
	}
	for ; len(rest) >= 8; rest = rest[8:] {
		if found := Eight(rest) & highBits; found != 0 {
			return len(text) - len(rest) + bits.TrailingZeros64(found)>>3
		}
	}
	return Skip(text, len(text)-len(rest), func(c byte) bool { return c < 0x80 })
}

// Eight returns the first eight bytes of text, the first of them lowest.
func Eight(text string) uint64 { return binary.LittleEndian.Uint64([]byte(text[:8])) }
