package printable

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ in, line, text string }{
		{`plain "é" 日本語 C:\dir`, `plain "é" 日本語 C:\dir`, `plain "é" 日本語 C:\dir`},
		{"a\r\n\tb", `a\r\n\tb`, "a\n\tb"},
		{"safe\rrm", `safe\rrm`, `safe\rrm`},
		{"\x1b]0;title\a", `\x1b]0;title\a`, `\x1b]0;title\a`},
		{"\u009b2J\x9b", `\u009b2J\x9b`, `\u009b2J\x9b`},
		{"a\u202eb\u2028", `a\u202eb\u2028`, `a\u202eb\u2028`},
		{"\U000e0041\U000e0100\u3164", `\U000e0041\U000e0100\u3164`, `\U000e0041\U000e0100\u3164`},
	} {
		if got := Line(c.in); got != c.line {
			t.Errorf("Line(%q) = %q, want %q", c.in, got, c.line)
		}
		if got := Text(c.in); got != c.text {
			t.Errorf("Text(%q) = %q, want %q", c.in, got, c.text)
		}
	}
}

func FuzzLine(f *testing.F) {
	f.Add("a\x1b[2J\xff\u202e\n")
	f.Fuzz(func(t *testing.T, s string) {
		got := Line(s)
		if !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return unicode.In(r, unicode.C, unicode.Zl, unicode.Zp) }) {
			t.Errorf("Line(%q) = %q is not printable", s, got)
		}
		if again := Line(got); again != got {
			t.Errorf("escaping %q again gives %q", got, again)
		}
	})
}

func TestJSON(t *testing.T) {
	if got, want := JSON([]byte("[\"é\u009b\U000e0041\"]")), `["é\u009b\udb40\udc41"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
