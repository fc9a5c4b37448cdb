package span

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

// StartsWord reports whether no letter or digit comes just before offset i.
// The end of an escape, as in `\n` or "%20", does not count as one.
func StartsWord(text string, i int) bool {
	c := At(text, i-1)
	return !IsAlnum(c) ||
		At(text, i-2) == '\\' && (c == 'n' || c == 'r' || c == 't') ||
		At(text, i-3) == '%' && IsHex(text[i-2]) && IsHex(c)
}

// IsASCII reports whether c is an ASCII byte.
func IsASCII(c byte) bool { return c < 0x80 }

// NextRun returns the first offset from i on where n bytes of the class stand in
// a row, or the length of text.
func NextRun(text string, i, n int, in func(byte) bool) int {
	for i+n <= len(text) {
		// Check backwards: a byte outside the class rules out every start up to it.
		start := i + n
		for start > i && in(text[start-1]) {
			start--
		}
		if start == i {
			return i
		}
		i = start
	}
	return len(text)
}
